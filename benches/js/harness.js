// Timing that works in Node, Chromium and workerd.

export const ROUNDS = 5;

/** Nanoseconds for one call of `run`, which is given each index in turn and may be async. */
async function time({ run, isAsync }, calls) {
  const start = performance.now();
  if (isAsync) for (let n = 0; n < calls; n++) await run(n);
  else for (let n = 0; n < calls; n++) run(n);
  return ((performance.now() - start) * 1e6) / calls;
}

/** Warms a subject up, and finds how many calls fill a round. */
async function callsPerRound(subject, roundMs) {
  for (let calls = 1; ; calls *= 2) {
    const each = await time(subject, calls);
    if (each * calls >= roundMs * 1e6) return Math.ceil((roundMs * 1e6) / each);
  }
}

/** Takes one sample of each subject in turn, for several rounds, and gives a row for each. */
export async function interleave(labels, subjects, sample) {
  const rows = subjects.map(({ subject, role }) => ({ ...labels, subject, role, samples: [] }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, subject] of subjects.entries())
      rows[index].samples.push(await sample(subject));
  }
  return rows;
}

export async function compare(labels, subjects, roundMs = 20) {
  const calls = new Map();
  for (const subject of subjects) calls.set(subject, await callsPerRound(subject, roundMs));
  return interleave({ suite: "verify", unit: "ns", ...labels }, subjects, (subject) =>
    time(subject, calls.get(subject)),
  );
}

export function print(rows) {
  for (const row of rows) console.log(JSON.stringify(row));
}

export const ours = (run, subject = "hookseal") => ({ subject, role: "ours", run });
export const peer = (subject, run) => ({ subject, role: "peer", run });
export const floor = (subject, run) => ({ subject, role: "floor", run });
export const awaited = (subject) => ({ ...subject, isAsync: true });
