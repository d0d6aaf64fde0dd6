// Tracks the inboxes whose workers run in this process, to let their handlers finish at a signal,
// and to stop those that a development server has replaced.

export interface Workers {
  /** The inbox's scheme, namespace and store. A memory store is not shared, so it has none. */
  place: string | undefined;
  patterns: string[];
  stop(): Promise<unknown>;
}

interface Registry {
  running: Set<Workers>;
  drain(signal: NodeJS.Signals): Promise<void>;
}

// Bundlers for edge runtimes, where no inbox runs, object to the global `process` by its bare name.
const { process } = globalThis;
const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** It is kept on `globalThis`, because a development server evaluates this module at each edit. */
function registry(): Registry {
  const shared = globalThis as { [key: symbol]: Registry | undefined };
  const key = Symbol.for("hookseal.workers");
  shared[key] ??= { running: new Set(), drain };
  return shared[key];
}

export function register(workers: Workers): void {
  const { running, drain } = registry();
  for (const older of running) if (replaces(workers, older) && isInDevelopment()) older.stop();
  running.add(workers);
  // Some libraries end the process at a signal only if theirs is its sole listener. Ours runs first
  // and only once, so it is gone by the time that they count.
  for (const signal of SIGNALS) process.off(signal, drain).prependOnceListener(signal, drain);
}

export function unregister(workers: Workers): void {
  const { running, drain } = registry();
  running.delete(workers);
  if (running.size === 0) for (const signal of SIGNALS) process.off(signal, drain);
}

/** Whether `newer` is the same inbox after an edit, so that `older` would run outdated handlers. */
function replaces(newer: Workers, older: Workers): boolean {
  const overlaps = newer.patterns.some((pattern) => older.patterns.includes(pattern));
  return newer.place !== undefined && newer.place === older.place && overlaps;
}

function isInDevelopment(): boolean {
  try {
    return process.env.NODE_ENV === "development";
  } catch {
    // Deno, without permission to read it.
    return false;
  }
}

/** Lets handlers finish before a signal ends the process, unless the program listens for it. */
async function drain(signal: NodeJS.Signals): Promise<void> {
  if (process.listenerCount(signal) > 0) return;
  await Promise.allSettled([...registry().running].map((workers) => workers.stop()));
  process.kill(process.pid, signal);
}
