import { answer, type NodeRequest, type NodeStream } from "./node.js";
import { type AdapterOptions, bodyTimeoutMs, type Mountable } from "./reading.js";

interface Fastify {
  removeAllContentTypeParsers(): unknown;
  addContentTypeParser(
    type: string,
    parser: (
      request: unknown,
      payload: NodeStream,
      done: (error: null, body: unknown) => void,
    ) => void,
  ): unknown;
  all(
    path: string,
    handler: (request: { raw: NodeRequest; body?: NodeStream }, reply: FastifyReply) => unknown,
  ): unknown;
}

interface FastifyReply {
  code(status: number): this;
  headers(headers: Record<string, string>): this;
  send(body?: Uint8Array): this;
}

/** A plugin to register under a `prefix`. The application's other routes keep their parsers. */
export function fastifyPlugin(
  endpoint: Mountable,
  options: AdapterOptions = {},
): (instance: object) => Promise<void> {
  const timeoutMs = bodyTimeoutMs(options);
  return async (instance) => {
    const app = instance as Fastify;
    app.removeAllContentTypeParsers();
    app.addContentTypeParser("*", (_request, payload, done) => done(null, payload));
    app.all("/", async ({ raw, body: payload }, reply) => {
      // A hook may have put a parsed body in the stream's place.
      const stream = typeof payload?.on === "function" ? payload : raw;
      const { status, headers, body } = await answer(endpoint, raw, stream, timeoutMs);
      return reply
        .code(status)
        .headers(headers)
        .send(body.length ? body : undefined);
    });
  };
}
