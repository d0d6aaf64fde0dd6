import { checked } from "../core.js";
import {
  type Attempt,
  type Cancellation,
  type EndClaim,
  type Ending,
  type Health,
  type InboxPort,
  type LookupCall,
  type LookupNeed,
  type Mode,
  type Offer,
  type Plan,
  type Report,
  type Response,
  type Run,
  type Running,
  TIMED_OUT,
} from "../receiving/port.js";
import type { Counts, Entry, Progress } from "../receiving/stored.js";
import { invalidOption } from "../settings.js";
import type { Addon, NativeEndpoint } from "./addon.js";
import { ask, holdProcess, receive, releaseProcess, subscribe } from "./calls.js";
import { paced } from "./pacing.js";

/** The addon keeps the real attempt, and JavaScript names it by its ticket. */
type Ticketed = Attempt & { ticket: number };

/** A receiver or an inbox in the addon, whose stores work on threads of their own. */
export class NativePort implements InboxPort {
  readonly #endpoint: NativeEndpoint;

  constructor(addon: Addon, isInbox: boolean, { settings, store, options }: Plan) {
    if (typeof store !== "string")
      throw invalidOption("store", "an inbox cannot use D1; use a Receiver");
    this.#endpoint = checked(addon.openEndpoint(isInbox, settings, store, options, receive));
  }

  refusal(limit?: number): Response {
    return this.#endpoint.refusal(limit);
  }

  route(pattern: string, handler: number, { isInline = false, burst }: Mode): void {
    checked(this.#endpoint.route(pattern, handler, isInline, burst));
  }

  handle(offer: Offer, run: Run): LookupNeed | Promise<Response> {
    const first = ask<Response | Ticketed | LookupNeed>((call) =>
      this.#endpoint.admit(call, ...offer),
    );
    return "waitMs" in first ? first : this.#respond(first as Promise<Response | Ticketed>, run);
  }

  supply({ tenant, asked }: LookupCall, text: string, hasFailed: boolean): void {
    this.#endpoint.supply(tenant, asked, text, hasFailed);
  }

  async claim(key: string, callers: Ticketed[]): Promise<EndClaim | "in_progress" | "finished"> {
    const ticket = await ask<number | "in_progress" | "finished">((call) =>
      this.#endpoint.claim(
        call,
        key,
        callers.map((caller) => caller.ticket),
      ),
    );
    if (typeof ticket === "string") return ticket;
    return async (completed) => ask((call) => this.#endpoint.endClaim(call, ticket, completed));
  }

  beginStep(
    { ticket }: Ticketed,
    name: string,
    atMostOnce: boolean,
  ): ReturnType<InboxPort["beginStep"]> {
    return ask((call) => this.#endpoint.beginStep(call, ticket, name, atMostOnce));
  }

  endStep({ ticket }: Ticketed, name: string, json?: string, cause?: string): unknown {
    return ask((call) => this.#endpoint.endStep(call, ticket, name, json, cause));
  }

  start(run: Run, report: (reports: Report[], attempt?: Attempt) => void): void {
    const work = paced(async (attempt: Ticketed) => {
      const outcome = await this.#run<Report | null>(attempt, run, false);
      if (outcome) report([outcome], attempt);
    });
    const listener = (answer: unknown) => {
      // The addon posts null once the workers have stopped.
      if (answer === null) return true;
      const { attempts, reports } = answer as { attempts: Ticketed[]; reports: Report[] };
      report(reports);
      work(attempts);
      return false;
    };
    subscribe((call) => this.#endpoint.start(call), listener);
  }

  async close(): Promise<void> {
    await ask((call) => this.#endpoint.close(call));
  }

  async stop(timeoutMs: number): Promise<{ drained: boolean; reports: Report[] }> {
    return ask((call) => this.#endpoint.stop(call, timeoutMs));
  }

  async drain(skipWaits: boolean): Promise<unknown> {
    return ask((call) => this.#endpoint.drain(call, skipWaits));
  }

  async metrics(others: NativePort[]): Promise<string> {
    const endpoints = others.map((other) => other.#endpoint);
    return ask((call) => this.#endpoint.metrics(call, endpoints));
  }

  async health(startsOnRequest: boolean): Promise<Health> {
    return ask((call) => this.#endpoint.health(call, startsOnRequest));
  }

  async counts(): Promise<Counts> {
    return ask((call) => this.#endpoint.counts(call));
  }

  async list(filter: string, limit: number): Promise<Entry[]> {
    return ask((call) => this.#endpoint.list(call, filter, limit));
  }

  async show(key: string): Promise<Entry | null> {
    return ask((call) => this.#endpoint.show(call, key));
  }

  async replay(key: string): Promise<boolean> {
    return ask((call) => this.#endpoint.replay(call, key));
  }

  async confirm(key: string, json: string): Promise<boolean> {
    return ask((call) => this.#endpoint.confirm(call, key, json));
  }

  async replayAll(filter: string, onProgress: Progress): Promise<number> {
    // Progress arrives under a call number of its own, beside the call that gives the result.
    let progress = 0;
    const unsubscribe = subscribe(
      (call) => {
        progress = call;
      },
      (answer) => {
        onProgress(...(answer as Parameters<Progress>));
        return false;
      },
    );
    try {
      return await ask<number>((call) => this.#endpoint.replayAll(call, filter, progress));
    } finally {
      unsubscribe();
    }
  }

  async discard(key: string): Promise<boolean> {
    return ask((call) => this.#endpoint.discard(call, key));
  }

  async #respond(first: Promise<Response | Ticketed>, run: Run): Promise<Response> {
    let step = await first;
    while ("ticket" in step) step = await this.#run<Response | Ticketed>(step, run, true);
    return step;
  }

  #run<T>(attempt: Ticketed, run: Run, isInRequest: boolean): T | Promise<T> {
    const finish = (ending: Ending) =>
      ask<T>((call) => this.#endpoint.finish(call, attempt.ticket, ...ending));
    const called = run(attempt);
    return "ended" in called
      ? this.#ending(attempt, called, isInRequest).then(finish)
      : finish(called);
  }

  /**
   * Waits for an async handler, and passes the core's cancellations on to it. A worker waits until
   * the handler really ends, but a request stops waiting once the core abandons the handler.
   */
  async #ending({ ticket }: Ticketed, running: Running, isInRequest: boolean): Promise<Ending> {
    let unsubscribe: (() => void) | undefined;
    if (isInRequest) holdProcess();
    const ending = await new Promise<Ending>((resolve) => {
      const cancel = (reason: unknown) => {
        running.cancel(reason as Cancellation);
        if (reason === "abandoned" && isInRequest) resolve([TIMED_OUT]);
        return false;
      };
      unsubscribe = subscribe((call) => this.#endpoint.watch(call, ticket), cancel);
      running.ended.then(resolve);
    });
    if (isInRequest) releaseProcess();
    unsubscribe?.();
    return ending;
  }
}
