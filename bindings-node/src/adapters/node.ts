import type { HttpReply } from "../receiving/endpoint.js";
import { after } from "../receiving/timer.js";
import {
  type AdapterOptions,
  bodyTimeoutMs,
  Collector,
  type Mountable,
  passTo,
  replyToUnread,
  type Unread,
} from "./reading.js";

/** As much of a Node stream as reading a body needs. */
export interface NodeStream {
  readonly readableDidRead: boolean;
  readonly readableEnded: boolean;
  readonly destroyed: boolean;
  on(event: string, listener: (chunk: unknown) => void): unknown;
  off(event: string, listener: (chunk: unknown) => void): unknown;
  resume(): unknown;
}

/** An `IncomingMessage`, with whatever a framework has added. */
export interface NodeRequest extends NodeStream {
  method?: string | undefined;
  url?: string | undefined;
  originalUrl?: string;
  httpVersionMajor: number;
  headers: Record<string, string | string[] | undefined>;
  socket: object | null;
  body?: unknown;
  rawBody?: unknown;
}

interface NodeResponse {
  statusCode: number;
  readonly headersSent: boolean;
  setHeader(name: string, value: string): unknown;
  end(body: Uint8Array | string): unknown;
}

/** A request listener for node:http, and a route handler for Express. Mount it before any parser. */
export function nodeHandler<Request extends NodeRequest = NodeRequest>(
  endpoint: Mountable,
  options: AdapterOptions<Request> = {},
): (request: Request, response: NodeResponse) => Promise<void> {
  const answer = answering(endpoint, options);
  return async (request, response) => {
    const { status, headers, body } = await answer(request, request, bodyOf(request));
    // A timeout middleware may have answered meanwhile.
    if (response.headersSent) return;
    response.statusCode = status;
    for (const name in headers) response.setHeader(name, headers[name] as string);
    response.end(body.length ? body : "");
  };
}

/**
 * The stream that holds the body, which is usually the request. Vercel reads the body first, and
 * replaces the request's `on` with one that listens to a copy. Calling that `on` returns the copy.
 */
function bodyOf(request: NodeRequest): NodeStream {
  const isReplaced = request.readableEnded && Object.hasOwn(request, "on");
  return (isReplaced && (request.on("end", () => {}) as NodeStream | undefined)) || request;
}

/**
 * Gives a function that reads a request's body from `stream` and finds the reply. Its `outer` is the
 * framework's own request, which only the `tenant` function gets.
 */
export function answering<Outer>(
  endpoint: Mountable,
  options: AdapterOptions<Outer>,
): (outer: Outer, request: NodeRequest, stream: NodeStream) => Promise<HttpReply> {
  const [timeoutMs, pass] = [bodyTimeoutMs(options), passTo(endpoint, options)];
  return async (outer, request, stream) => {
    const { method, headers } = request;
    let body: Uint8Array | Unread;
    if (stream.readableDidRead || stream.readableEnded) {
      // express.raw() leaves the bytes in `body`; Nest and Cloud Functions keep them in `rawBody`.
      const kept = [request.rawBody, request.body].find(ArrayBuffer.isView);
      body = (kept as Uint8Array | undefined) ?? "body_not_raw";
    } else if (Number(headers["content-length"]) > endpoint.maxBodyBytes) {
      body = "body_too_large";
    } else {
      body = stream.destroyed ? "broken" : await read(stream, endpoint.maxBodyBytes, timeoutMs);
    }
    if (typeof body !== "string")
      return pass(outer, body, headers, { method, url: urlOf(request) });
    const reply = replyToUnread(endpoint, body);
    // Otherwise Node would read the rest of the body, however long, to reuse the connection.
    if (request.httpVersionMajor === 1) reply.headers.connection = "close";
    return reply;
  };
}

function read(stream: NodeStream, limit: number, timeoutMs: number): Promise<Uint8Array | Unread> {
  return new Promise((resolve) => {
    const collector = new Collector(limit);
    const timer = after(timeoutMs, () => end("timed_out"));
    const onData = (chunk: unknown) => {
      if (typeof chunk === "string") end("body_not_raw");
      else if (!collector.add(chunk as Uint8Array)) end("body_too_large");
    };
    const onBreak = () => end("broken");
    const end = (result: Uint8Array | Unread) => {
      clearTimeout(timer);
      stream.off("data", onData);
      stream.off("close", onBreak);
      resolve(result);
    };
    stream.on("data", onData);
    stream.on("end", () => end(collector.bytes()));
    stream.on("error", onBreak);
    stream.on("close", onBreak);
    stream.resume();
  });
}

function urlOf({ headers, socket, originalUrl, url = "/" }: NodeRequest): string {
  const host = headers.host ?? headers[":authority"];
  const protocol = socket && "encrypted" in socket ? "https" : "http";
  return (host ? `${protocol}://${host}` : "") + (originalUrl ?? url);
}
