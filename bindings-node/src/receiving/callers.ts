// Which handler is making a call, so that its event can wait for the keys that it claims.
import type { AsyncLocalStorage } from "node:async_hooks";
import type { Attempt } from "./port.js";

let current: AsyncLocalStorage<[Callers, Attempt]> | null | undefined;

/** The attempts of one receiver or inbox whose handlers have not ended. */
export class Callers {
  readonly #running = new Set<Attempt>();

  constructor() {
    if (current !== undefined) return;
    // Next.js has it as a global, and its edge runtime throws at any call on `process`.
    const host = globalThis as typeof globalThis & { AsyncLocalStorage?: typeof AsyncLocalStorage };
    const Storage =
      host.AsyncLocalStorage ??
      host.process?.getBuiltinModule?.("node:async_hooks")?.AsyncLocalStorage;
    current = Storage ? new Storage() : null;
  }

  /**
   * Calls `work` so that `find` knows `attempt` as the caller. Without `AsyncLocalStorage` the
   * attempt can only be noted as running, until `leave`.
   */
  enter<T>(attempt: Attempt, work: () => T): T {
    if (current) return current.run([this, attempt], work);
    this.#running.add(attempt);
    return work();
  }

  leave(attempt: Attempt): void {
    this.#running.delete(attempt);
  }

  /** Gives the caller's own attempt or, where the runtime cannot tell, every running one. */
  find(): Attempt[] {
    const attempt = this.own();
    return attempt ? [attempt] : [...this.#running];
  }

  own(): Attempt | undefined {
    const [owner, attempt] = current?.getStore() ?? [];
    return owner === this ? attempt : undefined;
  }
}
