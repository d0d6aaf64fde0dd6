// The wasm engine beside what else runs in every runtime.
import { Verifier } from "hookseal/wasm";
import { Webhook } from "standardwebhooks";
import { awaited, compare, ours, peer } from "./harness.js";
import { pool, SECRET, SIZES } from "./requests.js";

async function webCrypto() {
  const encoder = new TextEncoder();
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", encoder.encode(SECRET), algorithm, false, [
    "verify",
  ]);
  return async ({ body, headers }) => {
    const [, time, hex] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(headers["x-daval-signature"]);
    const tag = new Uint8Array(32).map((_, at) =>
      Number.parseInt(hex.slice(at * 2, at * 2 + 2), 16),
    );
    const signed = new Uint8Array(time.length + 1 + body.length);
    signed.set(body, encoder.encodeInto(`${time}.`, signed).written);
    const isFresh = Math.abs(Date.now() / 1000 - time) <= 300;
    if (!isFresh || !(await crypto.subtle.verify("HMAC", key, tag, signed)))
      throw new Error("refused");
  };
}

export async function rows(name, roundMs) {
  const [verifier, webhook, byHand] = [
    new Verifier("daval", SECRET),
    new Webhook(SECRET),
    await webCrypto(),
  ];
  const all = [];
  for (const [label, size] of Object.entries(SIZES)) {
    const [daval, standard] = [pool("daval", size), pool("standard", size)];
    const subjects = [
      ours((n) => verifier.verify(daval(n).body, daval(n).headers)),
      peer("standardwebhooks", (n) =>
        webhook.verify(standard(n).body, standard(n).headers, { jsonParse: false }),
      ),
      awaited(peer("WebCrypto by hand", (n) => byHand(daval(n)))),
    ];
    all.push(...(await compare({ interface: name, case: `daval ${label}` }, subjects, roundMs)));
  }
  return all;
}
