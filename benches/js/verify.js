// The addon beside Node's SDKs and hand-written code.
import assert from "node:assert/strict";
import { createHmac, createSecretKey } from "node:crypto";
import { Signer, Verifier } from "hookseal";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { isGenuine, KEY, parse } from "./by-hand.js";
import { compare, floor, ours, peer, print } from "./harness.js";
import { pool, SECRET, SIZES } from "./requests.js";

const HEADER = "x-daval-signature";
const { webhooks } = Stripe;
const verifier = new Verifier("daval", SECRET);
const webhook = new Webhook(SECRET);
const show = async (name, ...subjects) =>
  print(await compare({ interface: "node", case: name }, subjects));

const verifying = (requests, by = verifier) =>
  ours((n) => by.verify(requests(n).body, requests(n).headers));
const byHand = (requests, keys) =>
  peer("node:crypto by hand", (n) =>
    assert(isGenuine(requests(n).body, requests(n).headers[HEADER], keys)),
  );
const stripe = (requests) =>
  peer("stripe", (n) =>
    webhooks.signature.verifyHeader(requests(n).text, requests(n).headers[HEADER], SECRET, 300),
  );

for (const [label, size] of Object.entries({
  ...SIZES,
  "200 B": 200,
  "3 KB": 3000,
  "70 KB": 70_000,
  "4 MiB": 4 << 20,
})) {
  const [daval, standard] = [pool("daval", size), pool("standard", size)];
  await show(
    `daval ${label}`,
    verifying(daval),
    stripe(daval),
    peer("standardwebhooks", (n) =>
      webhook.verify(standard(n).body, standard(n).headers, { jsonParse: false }),
    ),
    byHand(daval),
    floor("bare HMAC", (n) => createHmac("sha256", KEY).update(daval(n).body).digest()),
  );
}

for (const label of ["1 KiB", "16 KiB"]) {
  const daval = pool("daval", SIZES[label]);
  const parsing = [
    peer(
      "stripe",
      (n) => webhooks.constructEvent(daval(n).body, daval(n).headers[HEADER], SECRET).id,
    ),
    peer("node:crypto by hand", (n) => parse(daval(n).body, daval(n).headers).id),
  ];
  const { run } = verifying(daval);
  await show(
    `daval ${label} + id`,
    ours((n) => run(n).id),
    ...parsing,
  );
  await show(
    `daval ${label} + json()`,
    ours((n) => run(n).json()),
    ...parsing,
  );
}

const daval = pool("daval", 1024);

const forged = pool("daval", 1024, { secrets: "whsec_forger" });
const refusing = ({ run, ...subject }) => ({
  ...subject,
  run(n) {
    try {
      run(n);
    } catch {
      return;
    }
    assert.fail("a forgery was accepted");
  },
});
const throwing = peer("node:crypto by hand", (n) => parse(forged(n).body, forged(n).headers));
await show("daval 1 KiB, rejected", ...[verifying(forged), stripe(forged), throwing].map(refusing));

// The worst case of a rotation: only the second secret and the second signature match.
const rotating = pool("daval", 1024, { secrets: ["whsec_next", SECRET] });
const keys = [createSecretKey("whsec_previous", "utf8"), KEY];
await show(
  "daval 1 KiB, two secrets",
  verifying(rotating, new Verifier("daval", ["whsec_previous", SECRET])),
  byHand(rotating, keys),
);

const CONTAINERS = {
  Fetch: [(headers) => new Headers(headers), (headers) => headers.get(HEADER)],
  Map: [(headers) => new Map(Object.entries(headers)), (headers) => headers.get(HEADER)],
  paired: [Object.entries, (headers) => headers.find(([name]) => name.toLowerCase() === HEADER)[1]],
  raw: [
    (headers) => Object.entries(headers).flat(),
    (headers) => headers[headers.findIndex((name) => name.toLowerCase() === HEADER) + 1],
  ],
};
for (const [name, [make, read]] of Object.entries(CONTAINERS)) {
  const requests = pool("daval", 1024, {
    change: (each) => ({ ...each, headers: make(each.headers) }),
  });
  const theirs = peer("node:crypto by hand", (n) =>
    assert(isGenuine(requests(n).body, read(requests(n).headers))),
  );
  await show(`daval 1 KiB, ${name} headers`, verifying(requests), theirs);
}

await show(
  "daval 1 KiB, body as text",
  ours((n) => verifier.verify(daval(n).text, daval(n).headers)),
  stripe(daval),
);

await show(
  "daval 1 KiB, verifier per request",
  ours((n) => new Verifier("daval", SECRET).verify(daval(n).body, daval(n).headers)),
  stripe(daval),
  byHand(daval, [SECRET]),
);

const signer = new Signer("daval", SECRET);
await show(
  "daval 1 KiB, sign",
  ours((n) => signer.sign(daval(n).body)),
  peer("stripe", (n) =>
    webhooks.generateTestHeaderString({ payload: daval(n).text, secret: SECRET }),
  ),
  peer("standardwebhooks", (n) => webhook.sign("msg_1", new Date(), daval(n).text)),
);
