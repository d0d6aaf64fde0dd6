import { Signer } from "hookseal";

export const SECRET = "whsec_YmVuY2htYXJrcy1vbmx5LTAxMjM0NTY3ODlhYmNkZWY=";
export const SIZES = { "256 B": 256, "1 KiB": 1024, "16 KiB": 16_384, "256 KiB": 262_144 };

const NAMES = ["Tornillo hexagonal", "Válvula de presión", "Cañería de cobre", "Llave inglesa"];
const below = (bound) => Math.floor(Math.random() * bound);
const encode = (text) => new TextEncoder().encode(text);

/** A new random event of `size` bytes, with accents and nesting. */
export function payload(size) {
  const id = `evt_${below(2 ** 50).toString(36)}${below(2 ** 50).toString(36)}`;
  const quotation = { code: `COT-${below(1e6)}`, items: [], notes: "" };
  const event = {
    id,
    type: "quotation.approved",
    createdAt: new Date().toISOString(),
    data: { quotation },
  };
  let left = size - JSON.stringify(event).length;
  while (left > 160) {
    const item = {
      sku: `SKU-${below(1e5)}`,
      name: NAMES[below(4)],
      quantity: below(90),
      price: { unit: below(1e6) / 100, tax: { rate: 0.19 } },
    };
    left -= encode(JSON.stringify(item)).length + (quotation.items.push(item) > 1);
  }
  quotation.notes = "x".repeat(left);
  return JSON.stringify(event);
}

/** What a request through a proxy carries beside its signature. */
const USUAL = {
  host: "bot.example.test",
  "user-agent": "Webhooks/1.0",
  accept: "*/*",
  "accept-encoding": "gzip",
  "content-type": "application/json",
  "x-forwarded-for": "192.0.2.1",
  "x-forwarded-proto": "https",
};

/** Signs a body, and names the headers as Node does. Peers that want text are given it for free. */
export function request(signer, text, options) {
  const body = encode(text);
  const signed = Object.entries(signer.sign(body, options));
  // A server's strings are flat, where one that was built in pieces may not be.
  const pairs = JSON.parse(
    JSON.stringify(signed.map(([name, value]) => [name.toLowerCase(), value])),
  );
  return { text, body, headers: Object.fromEntries([...Object.entries(USUAL), ...pairs]) };
}

/** A function from a call's index to one of several different requests. */
export function pool(scheme, size, { secrets = SECRET, change = (each) => each } = {}) {
  const signer = new Signer(scheme, secrets);
  const requests = Array.from({ length: size > 100_000 ? 2 : 16 }, () =>
    change(request(signer, payload(size))),
  );
  return (index) => requests[index & (requests.length - 1)];
}
