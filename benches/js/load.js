// Rates of new events under a fixed number of callers.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Signer } from "hookseal";
import { interleave } from "./harness.js";
import { payload, request, SECRET } from "./requests.js";

const signer = new Signer("daval", SECRET);

export const newRequests = (count) =>
  Array.from({ length: count }, () => request(signer, payload(1024)));

/** A folder on the checkout's disk, since a temporary one may be in memory, where syncing is free. */
export function diskFolder() {
  const target = fileURLToPath(new URL("../../target/", import.meta.url));
  mkdirSync(target, { recursive: true });
  const folder = mkdtempSync(`${target}bench-`);
  process.once("exit", () => rmSync(folder, { recursive: true }));
  return folder;
}

export async function perSecond({ run, prepare = (each) => each }, callers, count) {
  const requests = newRequests(count).map(prepare);
  const start = performance.now();
  const caller = async (_, number) => {
    while (requests.length) await run(requests.pop(), number);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (count * 1000) / (performance.now() - start);
}

export async function compareRates(labels, subjects, callers, roundMs) {
  const counts = new Map();
  for (const subject of subjects) {
    await perSecond(subject, callers, callers * 2);
    const rate = await perSecond(subject, callers, 100 + callers * 8);
    counts.set(subject, Math.max(callers * 4, Math.ceil((rate * roundMs) / 1000)));
  }
  return interleave({ unit: "per_s", ...labels }, subjects, (subject) =>
    perSecond(subject, callers, counts.get(subject)),
  );
}
