// One side's run of one case. main.js starts it, and reads its figures from descriptor 3.
//
// A side is a module in sides/. Its `open(url, work, handle)` starts workers that call
// `handle(message, step)`. It gives `accept(request)`, which checks the signature and resolves once
// the message is stored durably, and `close()`, which waits for the workers.
import assert from "node:assert/strict";
import { writeSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Ledger } from "./ledger.js";
import { newChats } from "./whatsapp.js";

const CALLERS = 32;
/** The share of a case's messages that is first sent untimed, to compile code and to connect. */
const WARM_UP_SHARE = 0.15;

// main.js holds the other end of standard input, so it ends only if main.js has died.
process.stdin.on("end", () => process.exit(1));
process.stdin.resume().unref();

const { side, work, url } = JSON.parse(process.argv[2]);

// Everything is signed first, so that the timed part follows the warm-up with no pause.
const chats = newChats(work.chats, work.turns);
const warmUpChats = newChats(Math.ceil(work.chats * WARM_UP_SHARE), work.turns);
const ledger = new Ledger([...warmUpChats, ...chats], work.ordered, fail);
const stepTimes = [];
let callMs = 0;

const { open } = await import(`./sides/${side.toLowerCase()}.js`);
const queue = await open(url, work, (message, step) => handle(message, step).catch(fail));
await send(warmUpChats);
await ledger.handled(warmUpChats.length * work.turns);
stepTimes.length = 0;
callMs = work.callMs;

const count = work.chats * work.turns;
const start = performance.now();
const perSecond = () => (count * 1000) / (performance.now() - start);
await send(chats);
const acknowledged = perSecond();
await ledger.handled(ledger.expected);
const messages = perSecond();

// A message that runs a second time while the workers stop still fails the run.
await queue.close();
const stepLatency = stepTimes.sort((a, b) => a - b)[stepTimes.length >> 1];
writeSync(3, JSON.stringify({ acknowledged, messages, steps: messages * work.steps, stepLatency }));
process.exit();

/** The same handler for every side. */
async function handle(message, step) {
  ledger.start(message.id);
  for (let number = 0; number < work.steps; number++) await timeStep(step, number, message.id);
  // Even the shortest handler yields once, or two of one chat could never be seen to overlap.
  await (callMs ? sleep(callMs) : nextTurn());
  ledger.finish(message.id);
}

async function timeStep(step, number, id) {
  let calls = 0;
  const before = performance.now();
  const result = await step(`step ${number}`, async () => ({ id, number, call: ++calls }));
  stepTimes.push(performance.now() - before);
  assert(calls === 1 && result.id === id && result.number === number, "a step went wrong");
}

/** A chat belongs to one caller, so its messages are acknowledged in the order of their turns. */
async function send(chats) {
  const callers = work.alone ? 1 : CALLERS;
  const call = async (_, caller) => {
    const own = chats.filter((_, number) => number % callers === caller).flat();
    if (!work.together) own.sort((a, b) => a.turn - b.turn);
    for (const { request } of own) {
      const finished = ledger.finished;
      await queue.accept(request);
      if (work.alone) await ledger.handled(finished + 1);
    }
  };
  await Promise.all(Array.from({ length: callers }, call));
}

/** Ends the process, since a queue would catch an error in its handler and try again. */
function fail(reason) {
  console.error(`${side}:`, reason);
  process.exit(1);
}
