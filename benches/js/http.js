// Whole requests from 16 connections to a server in another process.
// usage: http.js express|fastify
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { CLIENTS } from "./by-hand.js";
import { floor, ours, peer, print } from "./harness.js";
import { compareRates, perSecond } from "./load.js";

const CALLERS = 16;
const framework = process.argv[2];
const server = fork(new URL("server.js", import.meta.url), [framework]);
const [port] = await once(server, "message");
const sockets = Array.from({ length: CALLERS }, () =>
  connect({ port, host: "127.0.0.1", noDelay: true }),
);

/** Bytes that are ready to send, so that the client takes little of the machine. */
function to(path, subject) {
  const prepare = ({ body, headers }) => {
    const lines = Object.entries({ ...headers, "content-length": body.length }).map(
      ([name, value]) => `${name}: ${value}\r\n`,
    );
    return Buffer.concat([Buffer.from(`POST ${path} HTTP/1.1\r\n${lines.join("")}\r\n`), body]);
  };
  return { ...subject, prepare };
}

async function send(bytes, caller) {
  sockets[caller].write(bytes);
  const answer = await new Promise((resolve) => sockets[caller].once("data", resolve));
  assert(answer.latin1Slice(9, 12) === "200");
}

const nothing = to("/nothing", floor("empty route", send));
for (const path of ["/nothing", "/ours/Receiver/memory", "/peer/Receiver/memory"]) {
  await perSecond(to(path, nothing), CALLERS, 3000);
}
for (const kind of ["Receiver", "Inbox"]) {
  for (const [store, client] of Object.entries(CLIENTS)) {
    if (kind === "Inbox" && store === "memory") continue;
    const subjects = [
      to(`/ours/${kind}/${store}`, ours(send)),
      to(`/peer/${kind}/${store}`, peer(`${client} by hand`, send)),
      nothing,
    ];
    print(
      await compareRates(
        { suite: "http", interface: "node", case: `${framework}, ${kind} on ${store}` },
        subjects,
        CALLERS,
        100,
      ),
    );
  }
}
for (const socket of sockets) socket.destroy();
server.disconnect();
