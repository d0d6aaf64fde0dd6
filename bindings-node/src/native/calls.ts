// The addon's calls that answer later, from another thread. Each call is given a number, and the
// addon posts its answer under that number, which costs far less than a native promise.
import { checked, errorOf, type Failure, isFailure } from "../core.js";
import { LONGEST_DELAY_MS } from "../receiving/timer.js";

/** Takes an answer, and says whether it was the last. */
type Listener = (answer: unknown) => boolean;

const listeners = new Map<number, Listener>();
let lastCall = 0;
/** Holds the process open while a promise waits, as any other I/O would. */
let keepAlive: NodeJS.Timeout | undefined;
let waiting = 0;

/** The addon calls this on the event loop with each answer that it has posted. */
export function receive(call: number, answer: unknown): void {
  if (listeners.get(call)?.(answer)) listeners.delete(call);
}

/** Makes a call that answers many times, and returns a function that stops listening to it. */
export function subscribe(send: (call: number) => void, listener: Listener): () => void {
  const call = ++lastCall;
  listeners.set(call, listener);
  send(call);
  return () => listeners.delete(call);
}

/** Makes a call that answers once. The result is a promise only if the answer must be waited for. */
export function ask<T>(send: (call: number) => unknown): T | Promise<T> {
  const call = ++lastCall;
  const answer = send(call);
  if (answer !== undefined) return checked(answer as T | Failure);
  holdProcess();
  return new Promise((resolve, reject) =>
    listeners.set(call, (late) => {
      releaseProcess();
      if (isFailure(late)) reject(errorOf(late));
      else resolve(late as T);
      return true;
    }),
  );
}

export function holdProcess(): void {
  keepAlive ??= setInterval(() => {}, LONGEST_DELAY_MS);
  if (waiting++ === 0) keepAlive.ref();
}

export function releaseProcess(): void {
  if (--waiting === 0) keepAlive?.unref();
}
