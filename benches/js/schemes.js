// Other schemes beside their providers' own packages.
import assert from "node:assert/strict";
import { webcrypto } from "node:crypto";
import * as octokit from "@octokit/webhooks-methods";
import { verifyKey } from "discord-interactions";
import { Signer, Verifier } from "hookseal";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import twilio from "twilio";
import { awaited, compare, ours, peer, print } from "./harness.js";
import whatsapp from "./node_modules/whatsapp/build/utils.js";
import { pool, request, SECRET } from "./requests.js";

const url = "https://bot.example.test/sms";
const fields = Object.fromEntries(
  Array.from({ length: 20 }, (_, n) => [`Field${n}`, `${Math.random()} ${Math.random()}`]),
);
const form = request(new Signer("twilio", SECRET), `${new URLSearchParams(fields)}`, { url });

const privateKey = "5a".repeat(32);
const [publicKey] = new Signer("discord", privateKey).publicKeys();
const imported = await webcrypto.subtle.importKey(
  "raw",
  Buffer.from(publicKey, "hex"),
  "Ed25519",
  false,
  ["verify"],
);
const webhook = new Webhook(SECRET);

const SCHEMES = {
  probara: peer("standardwebhooks", ({ body, headers }) =>
    webhook.verify(body, headers, { jsonParse: false }),
  ),
  stripe: peer("stripe", ({ text, headers }) =>
    Stripe.webhooks.signature.verifyHeader(text, headers["stripe-signature"], SECRET, 300),
  ),
  github: awaited(
    peer("octokit", async ({ text, headers }) =>
      assert(await octokit.verify(SECRET, text, headers["x-hub-signature-256"])),
    ),
  ),
  meta: peer("whatsapp", ({ body, headers }) =>
    assert(whatsapp.generateXHub256Sig(body, SECRET) === headers["x-hub-signature-256"].slice(7)),
  ),
  twilio: {
    ...peer("twilio", ({ headers }) =>
      assert(twilio.validateRequest(SECRET, headers["x-twilio-signature"], url, fields)),
    ),
    requests: () => form,
  },
  discord: {
    ...awaited(
      peer("discord-interactions", async ({ body, headers }) =>
        assert(
          await verifyKey(
            body,
            headers["x-signature-ed25519"],
            headers["x-signature-timestamp"],
            imported,
          ),
        ),
      ),
    ),
    requests: pool("discord", 1024, { secrets: privateKey }),
    key: publicKey,
  },
};

for (const [
  scheme,
  { run, key = SECRET, requests = pool(scheme, 1024), ...theirs },
] of Object.entries(SCHEMES)) {
  const [verifier, options] = [
    new Verifier(scheme, key),
    scheme === "twilio" ? { url } : undefined,
  ];
  const subjects = [
    ours((n) => verifier.verify(requests(n).body, requests(n).headers, options)),
    { ...theirs, run: (n) => run(requests(n)) },
  ];
  print(await compare({ interface: "node", case: `${scheme} 1 KiB` }, subjects));
}
