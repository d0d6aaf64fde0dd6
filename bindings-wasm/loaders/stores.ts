import { checked } from "../../bindings-node/src/core.js";
import type { D1Like } from "../../bindings-node/src/receiving/port.js";
import { after, type Timer } from "../../bindings-node/src/receiving/timer.js";
import type { Memory, Operation, Statement, Steps } from "./steps.js";

export interface Store {
  /** Gives the operation its answer, which may be a failure. It never rejects. */
  perform(operation: Operation): void | Promise<void>;
}

export class MemoryStore implements Store {
  readonly #memory: Memory;

  constructor(steps: Steps, url: string) {
    this.#memory = checked(steps.openMemory(url));
  }

  perform(operation: Operation): void {
    this.#memory.perform(operation, Date.now());
  }
}

/** Providers wait about ten seconds for their answer. */
const D1_DEADLINE_MS = 5000;

/** Databases whose tables are known to be right. Workers often build a receiver for each request. */
const prepared = /* @__PURE__ */ new WeakSet<D1Like>();

/** Runs the core's statements on Cloudflare D1. */
export class D1Store implements Store {
  readonly #steps: Steps;
  readonly #database: D1Like;

  constructor(steps: Steps, database: D1Like) {
    this.#steps = steps;
    this.#database = database;
  }

  async perform(operation: Operation): Promise<void> {
    try {
      // Workers forbid one request to wait on another's I/O, so racing requests each set up.
      if (!prepared.has(this.#database)) {
        if (!operation.checkSetup(await this.#batch(this.#steps.setup()))) return;
        prepared.add(this.#database);
      }
      operation.answered(await this.#batch(operation.statements()));
    } catch (error) {
      prepared.delete(this.#database);
      operation.failed(String(error));
    }
  }

  /** Runs the statements as one transaction, and gives the last one's `value`. */
  async #batch(statements: Statement[]): Promise<number | undefined> {
    const database = this.#database;
    const bound = statements.map(([sql, ...parameters]) =>
      database.prepare(sql).bind(...parameters),
    );
    let timer: Timer | undefined;
    const deadline = new Promise<never>((_, reject) => {
      timer = after(D1_DEADLINE_MS, () => reject(new Error("D1 did not answer in time")));
    });
    try {
      const results = await Promise.race([database.batch(bound as never[]), deadline]);
      return (results.at(-1)?.results?.[0] as { value?: number } | undefined)?.value;
    } finally {
      clearTimeout(timer);
    }
  }
}
