// One framework with a route for each subject of http.js.
// usage: server.js express|fastify
import { once } from "node:events";
import express from "express";
import Fastify from "fastify";
import { fastifyPlugin, Inbox, nodeHandler, Receiver } from "hookseal";
import { parse, STORES, storeUrl } from "./by-hand.js";
import { diskFolder } from "./load.js";
import { SECRET } from "./requests.js";

function withExpress() {
  const app = express();
  const raw = express.raw({ type: "*/*" });
  const routes = new Map();
  // One look-up, so that no subject pays for its place in a list of routes.
  app.post("/*path", (request, response, next) => routes.get(request.url)(request, response, next));
  return {
    mount: (path, endpoint) => routes.set(path, nodeHandler(endpoint)),
    route: (path, handle) =>
      routes.set(path, (request, response) =>
        raw(request, response, async () => {
          await handle(request.body, request.headers);
          response.end();
        }),
      ),
    async listen() {
      const server = app.listen(0, "127.0.0.1");
      await once(server, "listening");
      return server;
    },
  };
}

function withFastify() {
  const app = Fastify();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_, body, done) =>
    done(null, body),
  );
  return {
    mount: (prefix, endpoint) => app.register(fastifyPlugin(endpoint), { prefix }),
    route: (path, handle) =>
      app.post(path, async ({ body, headers }, reply) => {
        await handle(body, headers);
        return reply.send();
      }),
    listen: () => app.listen({ port: 0, host: "127.0.0.1" }).then(() => app.server),
  };
}

const app = { express: withExpress, fastify: withFastify }[process.argv[2]]();
const folder = diskFolder();
app.route("/nothing", () => {});
for (const [name, open] of Object.entries(STORES)) {
  const [theirs, options] = [
    await open(folder),
    { store: storeUrl(name, folder), namespace: "http" },
  ];
  app.mount(
    `/ours/Receiver/${name}`,
    new Receiver("daval", SECRET, options).on("*", (event) => event.json()),
  );
  app.route(`/peer/Receiver/${name}`, async (body, headers) => {
    const { id } = parse(body, headers);
    if (await theirs.claim(id)) await theirs.complete(id);
  });
  app.mount(`/ours/Inbox/${name}`, new Inbox("daval", SECRET, options));
  app.route(`/peer/Inbox/${name}`, (body, headers) => theirs.accept(parse(body, headers).id, body));
}
process.on("disconnect", () => process.exit());
process.send((await app.listen()).address().port);
