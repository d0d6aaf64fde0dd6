// From signed WhatsApp request to finished handler, beside other queues. Prints the report's rows.
// usage, through tests/support/servers.py: main.js [--scale FACTOR] [--rounds COUNT] [PATTERN...]
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { print } from "../js/harness.js";
import { CASES, scaled } from "./cases.js";
import { withDelay } from "./proxy.js";
import { withCleanStore } from "./stores.js";

/** Several times what the slowest side needs at full size, so that only a hang reaches it. */
const HEAT_LIMIT_SECONDS = 120;

const HEATS = { node: "heat.js", python: "python/heat.py" };

const { values: options, positionals: patterns } = parseArgs({
  options: { scale: { type: "string", default: "1" }, rounds: { type: "string", default: "3" } },
  allowPositionals: true,
});
const [scale, rounds] = [Number(options.scale), Number(options.rounds)];
assert(scale > 0, "--scale must be a positive number");
assert(Number.isInteger(rounds) && rounds > 0, "--rounds must be a positive whole number");
const title = ({ language, name }) => `${language}, ${name}`;
const chosen = CASES.filter((work) => patterns.every((pattern) => title(work).match(pattern)));
assert(chosen.length, `no row matches. The rows are:\n${CASES.map(title).join("\n")}`);

for (const work of chosen) {
  try {
    print(await race(scaled(work, scale)));
  } catch (error) {
    console.error(`FAILED: ${title(work)}: ${error.message}`);
    process.exitCode = 1;
  }
}

/** Lets the sides take turns, and gives a row for each. */
async function race(work) {
  const heats = new Map(["hookseal", ...work.peers].map((side) => [side, []]));
  for (let round = 1; round <= rounds; round++) {
    for (const [side, results] of heats) {
      console.error(`${title(work)}: ${side}, round ${round} of ${rounds}`);
      const run = (url) => heat(side, work, url);
      const runFromAfar = (url) => withDelay(url, work.roundTripMs, run);
      results.push(await withCleanStore(work.store, work.roundTripMs ? runFromAfar : run));
    }
  }
  const row = (subject, role, results, figure) => ({
    suite: "race",
    interface: work.language,
    case: work.name,
    subject,
    role,
    unit: figure === "stepLatency" ? "ms" : "per_s",
    samples: results.map((result) => result[figure]),
  });
  const rows = [...heats].map(([side, results]) =>
    row(side, side === "hookseal" ? "ours" : "peer", results, work.figure),
  );
  if (work.roundTripMs) {
    rows.push(row("acknowledged", "floor", heats.get("hookseal"), "acknowledged"));
  }
  return rows;
}

/** One side's run, in a new process so that it inherits no other's heap, timers or connections. */
async function heat(side, work, url) {
  const limitSeconds = Math.ceil(HEAT_LIMIT_SECONDS * Math.max(1, scale));
  const program = fileURLToPath(new URL(HEATS[work.language], import.meta.url));
  const child = spawn(work.language, [program, JSON.stringify({ side, work, url })], {
    // No variable may retune a side, or point it at another host.
    env: { PATH: process.env.PATH },
    // Standard output is for rows, so whatever a side logs goes to standard error. Nothing is sent
    // on standard input: it closes when this process dies, which tells the heat to end too.
    stdio: ["pipe", 2, 2, "pipe"],
    timeout: limitSeconds * 1000,
    killSignal: "SIGKILL",
  });
  const [result, [code]] = await Promise.all([text(child.stdio[3]), once(child, "close")]);
  assert(!child.killed, `${side} did not finish within ${limitSeconds} s`);
  assert(code === 0 && result, `${side} stopped before it had a result`);
  return JSON.parse(result);
}
