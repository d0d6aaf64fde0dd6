// Starting many handlers without keeping the event loop from its requests.

/** How long handlers may hold the loop before it gets a turn. */
const SLICE_MS = 10;

/** Gives a function that starts tasks in order. Those that a slice has no time for start soon after. */
export function paced<T>(start: (task: T) => unknown): (tasks: T[]) => void {
  const waiting: T[] = [];
  const work = () => {
    const end = performance.now() + SLICE_MS;
    let started = 0;
    while (started < waiting.length && performance.now() < end) start(waiting[started++] as T);
    waiting.splice(0, started);
    if (waiting.length > 0) setTimeout(work);
  };
  return (tasks) => {
    // If earlier tasks are still waiting, a timer is already set, and will start these too.
    if (waiting.push(...tasks) === tasks.length) work();
  };
}
