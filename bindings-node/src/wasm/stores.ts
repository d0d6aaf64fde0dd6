import { checked } from "../core.js";
import type { D1Like } from "../receiving/port.js";
import { after, type Timer } from "../receiving/timer.js";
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

/** How long D1 may take. Providers wait about ten seconds, and must get their 503 before then. */
const D1_DEADLINE_MS = 5000;

/** How many unconfirmed outcomes are kept, and how many go ahead of one operation. */
const MAX_BACKLOG = 1000;
const BACKLOG_PER_BATCH = 3;

interface DatabaseState {
  /** Whether its tables are known to be right. */
  isPrepared: boolean;
  /** Outcomes that met an outage. A Worker cannot retry once it has answered, so later requests do. */
  backlog: Statement[][];
}

/** The state is kept by database, because Workers often build a receiver for each request. */
const states = /* @__PURE__ */ new WeakMap<D1Like, DatabaseState>();

/** Runs the core's statements on Cloudflare D1. */
export class D1Store implements Store {
  readonly #steps: Steps;
  readonly #database: D1Like;
  readonly #state: DatabaseState;

  constructor(steps: Steps, database: D1Like) {
    this.#steps = steps;
    this.#database = database;
    this.#state = states.get(database) ?? { isPrepared: false, backlog: [] };
    states.set(database, this.#state);
  }

  async perform(operation: Operation): Promise<void> {
    const state = this.#state;
    const [earlier, own] = [state.backlog.splice(0, BACKLOG_PER_BATCH), operation.statements()];
    try {
      // Workers forbid one request to wait on another's I/O, so racing requests each set up.
      if (!state.isPrepared) {
        if (!operation.checkSetup(await this.#batch([], this.#steps.setup()))) return;
        state.isPrepared = true;
      }
      operation.answered(await this.#batch(earlier.flat(), own));
    } catch (error) {
      state.isPrepared = false;
      state.backlog.unshift(...earlier);
      if (operation.isOutcome() && state.backlog.length < MAX_BACKLOG) state.backlog.push(own);
      operation.failed(String(error));
    }
  }

  /** Runs all the statements as one transaction, and gives a line for each value that `own` gave. */
  async #batch(earlier: Statement[], own: Statement[]): Promise<string> {
    const database = this.#database;
    const bound = [...earlier, ...own].map(([sql, ...parameters]) =>
      database.prepare(sql).bind(...parameters),
    );
    let timer: Timer | undefined;
    const deadline = new Promise<never>((_, reject) => {
      timer = after(D1_DEADLINE_MS, () => reject(new Error("D1 did not answer in time")));
    });
    try {
      const answers = await Promise.race([database.batch(bound as never[]), deadline]);
      const rows = answers.slice(earlier.length).flatMap(({ results }) => results ?? []);
      return rows.map((row) => (row as { value: string }).value).join("\n");
    } finally {
      clearTimeout(timer);
    }
  }
}

/** For a receiver that has been closed. */
export const CLOSED: Store = {
  perform: (operation) => operation.failed("this inbox or receiver has been closed"),
};
