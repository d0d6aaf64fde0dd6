/** The most that `setTimeout` takes. With a longer delay it would fire at once. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

export type Timer = ReturnType<typeof setTimeout>;

export function after(delayMs: number, work: () => void): Timer {
  return setTimeout(work, Math.min(delayMs, LONGEST_DELAY_MS));
}

/** Keeps a timer from holding the process open, on runtimes where one would. */
export function inBackground(timer: Timer): Timer {
  timer.unref?.();
  return timer;
}
