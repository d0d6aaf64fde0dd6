// The bot on node:http: `DAVAL_SECRET=… META_APP_SECRET=… node server.js`.
import { createServer } from "node:http";
import { nodeHandler } from "hookseal";
import { daval, messagesSent, whatsapp } from "./bot.js";

const hooks = new Map([
  ["/hooks/daval", nodeHandler(daval)],
  ["/hooks/whatsapp", nodeHandler(whatsapp)],
]);

const server = createServer((request, response) => {
  const [path] = request.url.split("?");
  if (hooks.has(path)) return hooks.get(path)(request, response);
  // For `hookseal check --effects-url`.
  const [, id] = path.match(/^\/effects\/(.+)/) ?? [];
  if (id) response.end(String(messagesSent.get(id) ?? 0));
  else response.writeHead(404).end();
});

server.listen(process.env.PORT ?? 8000, "127.0.0.1", () => {
  console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` }));
});

// Until SIGINT or SIGTERM, after which the running handlers finish.
await Promise.all([daval.run(), whatsapp.run()]);
server.close();
