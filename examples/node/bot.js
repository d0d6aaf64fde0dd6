// A WhatsApp bot that tells clients what became of their quotations, and answers when they ask.
// Daval's webhooks say what changed; Meta's bring the clients' messages. server.js serves it.
import { Inbox } from "hookseal";

const { DAVAL_SECRET, META_APP_SECRET, META_VERIFY_TOKEN, HOOKSEAL_STORE } = process.env;
const options = { store: HOOKSEAL_STORE ?? "sqlite:hooks.db", namespace: "bot" };

export const daval = new Inbox("daval", DAVAL_SECRET, options);
export const whatsapp = new Inbox("meta", META_APP_SECRET, {
  ...options,
  verifyToken: META_VERIFY_TOKEN,
});

// A real bot keeps these in its own database.
const quotations = new Map();
export const messagesSent = new Map();

/** A real bot calls WhatsApp's API here. If that throws, the inbox tries again later. */
async function sendMessage(event, to, text) {
  messagesSent.set(event.id, (messagesSent.get(event.id) ?? 0) + 1);
  console.log(JSON.stringify({ to, text }));
}

daval.on(["quotation.approved", "quotation.rejected"], async (event) => {
  const { status, quotation } = event.json().data;
  // Events can arrive out of order, so an older one must not overwrite a newer one.
  if (!(quotations.get(quotation.code)?.asOf > event.createdAt)) {
    quotations.set(quotation.code, { status, asOf: event.createdAt });
  }
  await sendMessage(event, quotation.clientId, `Quotation ${quotation.code} was ${status}.`);
});

whatsapp.on("message.text", async (event) => {
  // Meta's batches arrive here already split, one message to an event.
  const [message] = event.json().entry[0].changes[0].value.messages;
  const code = message.text.body.trim().toUpperCase();
  const found = quotations.get(code);
  const text = found ? `Quotation ${code} is ${found.status}.` : "Send me a quotation's code.";
  await sendMessage(event, message.from, text);
});
