import { checked, isFailure } from "../core.js";
import type {
  Counts,
  EndClaim,
  Ending,
  Entry,
  InboxPort,
  Plan,
  Report,
  Response,
  RunTask,
  Task,
  Timings,
} from "../receiving/port.js";
import { invalidOption } from "../settings.js";
import type { Addon, NativeEndpoint } from "./addon.js";
import { ask, receive, subscribe } from "./calls.js";

type Ticketed = Task & { ticket: number };

/** A receiver or an inbox in the addon, whose stores work on threads of their own. */
export class NativePort implements InboxPort {
  readonly timings: Timings;
  readonly refusal: (limit?: number) => Response;
  readonly #endpoint: NativeEndpoint;

  constructor(addon: Addon, isInbox: boolean, { settings, store, options }: Plan) {
    if (typeof store !== "string")
      throw invalidOption("store", "an inbox cannot use D1; use a Receiver");
    this.#endpoint = checked(addon.openEndpoint(isInbox, settings, store, options, receive));
    this.timings = this.#endpoint.timings();
    this.refusal = addon.refusal;
  }

  route(pattern: string, handler: number): void {
    checked(this.#endpoint.route(pattern, handler));
  }

  async handle(
    body: Uint8Array,
    fields: string,
    method: string,
    url: string | undefined,
    run: RunTask,
  ): Promise<Response> {
    let step = await ask<Response | Ticketed>((call) =>
      this.#endpoint.admit(call, body, fields, method, url),
    );
    while ("ticket" in step) step = await this.#finish<Response | Ticketed>(step, await run(step));
    return step;
  }

  async claim(key: string): Promise<EndClaim | "in_progress" | "finished"> {
    const ticket = await ask<number | "in_progress" | "finished">((call) =>
      this.#endpoint.claim(call, key),
    );
    if (typeof ticket === "string") return ticket;
    return async (completed) => ask((call) => this.#endpoint.endClaim(call, ticket, completed));
  }

  start(run: RunTask, report: (reports: Report[], task?: Task) => void): void {
    const work = async (task: Ticketed) => {
      const outcome = await this.#finish<Report | null>(task, await run(task));
      if (outcome) report([outcome], task);
    };
    const listener = (answer: unknown) => {
      if (isFailure(answer)) {
        const message = `the workers have stopped: ${answer.message}`;
        report([{ level: "error", code: answer.code, message, rejection: null, failed: null }]);
      }
      if (answer === null || isFailure(answer)) return true;
      const { tasks, reports } = answer as { tasks: Ticketed[]; reports: Report[] };
      report(reports);
      tasks.forEach(work);
      return false;
    };
    subscribe((call) => this.#endpoint.start(call), listener);
  }

  async stop(timeoutMs: number): Promise<{ drained: boolean; reports: Report[] }> {
    return ask((call) => this.#endpoint.stop(call, timeoutMs));
  }

  async counts(): Promise<Counts> {
    return ask((call) => this.#endpoint.counts(call));
  }

  async list(state: string | undefined, limit: number): Promise<Entry[]> {
    return ask((call) => this.#endpoint.list(call, state, limit));
  }

  async show(key: string): Promise<Entry | null> {
    return ask((call) => this.#endpoint.show(call, key));
  }

  async replay(key: string): Promise<boolean> {
    return ask((call) => this.#endpoint.replay(call, key));
  }

  async replayAll(state: string): Promise<number> {
    return ask((call) => this.#endpoint.replayAll(call, state));
  }

  async discard(key: string): Promise<boolean> {
    return ask((call) => this.#endpoint.discard(call, key));
  }

  #finish<T>({ ticket }: Ticketed, [status, text, body]: Ending): T | Promise<T> {
    return ask((call) => this.#endpoint.finish(call, ticket, status, text, body));
  }
}
