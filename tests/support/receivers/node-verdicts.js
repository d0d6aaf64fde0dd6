// Reads a JSON list of requests, and prints the verdict that the named entry point gives each.
import { readFileSync } from "node:fs";

const { HooksealError, Verifier } = await import(process.argv[2]);

function verdict({ scheme, secrets, body, headers, now, url }) {
  try {
    const verifier = new Verifier(scheme, secrets);
    const event = verifier.verify(Uint8Array.from(body), headers, { now, url: url ?? undefined });
    return ["ok", event.id, event.type, event.timestamp, event.secretIndex];
  } catch (error) {
    if (!(error instanceof HooksealError)) throw error;
    console.error(error.message);
    return [error.code];
  }
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(verdict)));
