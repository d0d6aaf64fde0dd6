// Requests to try, signed when they are asked for so that their time is fresh.
import { Signer } from "hookseal/wasm";

export const EXAMPLE_SCHEME = "daval";
export const EXAMPLE_SECRET = "whsec_ZXhhbXBsZS1vbmx5LW5vdC1hLXJlYWwtc2VjcmV0";

const EVENT = {
  id: "7d9f1c52-3b6e-4a80-9c41-5e2f8a6b0d13",
  type: "quotation.approved",
  data: { quotation: { code: "COT-1042", total: 1250000 } },
};
const BODY = JSON.stringify(EVENT);

/** @type {Record<string, () => string>} */
export const EXAMPLES = {
  Genuine: () => request({}),
  "Parsed too early": () => request({ arrived: JSON.stringify(EVENT, null, 2) }),
  "Tampered with": () => request({ arrived: BODY.replace("1250000", "1") }),
  Replayed: () => request({ ageSeconds: 3600 }),
  "Another provider's": () => request({ scheme: "probara" }),
};

/** @param {{ scheme?: string, ageSeconds?: number, arrived?: string }} mishap */
function request({ scheme = EXAMPLE_SCHEME, ageSeconds = 0, arrived = BODY }) {
  const timestamp = Date.now() / 1000 - ageSeconds;
  const headers = new Signer(scheme, EXAMPLE_SECRET).sign(BODY, { id: EVENT.id, timestamp });
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return ["POST /webhooks HTTP/1.1", ...lines, "", arrived].join("\n");
}
