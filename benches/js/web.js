// The wasm engine beside what else runs in every runtime.
import { createHMAC, createSHA256 } from "hash-wasm";
import { Verifier } from "hookseal/wasm";
import { Webhook } from "standardwebhooks";
import { awaited, compare, floor, ours, peer } from "./harness.js";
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
  const [verifier, probara, webhook, byHand] = [
    new Verifier("daval", SECRET),
    new Verifier("probara", SECRET),
    new Webhook(SECRET),
    await webCrypto(),
  ];
  // workerd compiles no module at run time, which is how hash-wasm loads its own.
  const keyed = name === "wasm-workerd" ? undefined : await createHMAC(createSHA256(), SECRET);
  const all = [];
  for (const [label, size] of Object.entries(SIZES)) {
    const [daval, standard] = [pool("daval", size), pool("probara", size)];
    const sdk = peer("standardwebhooks", (n) =>
      webhook.verify(standard(n).body, standard(n).headers, { jsonParse: false }),
    );
    const bare = floor("bare HMAC in wasm", (n) =>
      keyed.init().update(daval(n).body).digest("binary"),
    );
    const floors = keyed ? [bare] : [];
    const subjects = [
      ours((n) => verifier.verify(daval(n).body, daval(n).headers)),
      sdk,
      awaited(peer("WebCrypto by hand", (n) => byHand(daval(n)))),
      ...floors,
    ];
    all.push(...(await compare({ interface: name, case: `daval ${label}` }, subjects, roundMs)));
    if (size !== 1024) continue;
    const ourProbara = ours((n) => probara.verify(standard(n).body, standard(n).headers));
    const labels = { interface: name, case: `probara ${label}` };
    all.push(...(await compare(labels, [ourProbara, sdk, ...floors], roundMs)));
  }
  return all;
}
