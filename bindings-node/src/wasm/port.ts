import { checked, Handle, isFailure } from "../core.js";
import {
  type Attempt,
  type Cancellation,
  type EndClaim,
  type Ending,
  type LookupCall,
  type LookupNeed,
  type Offer,
  type Port,
  type Response,
  type Run,
  type Running,
  TIMED_OUT,
} from "../receiving/port.js";
import { after, inBackground, LONGEST_DELAY_MS, type Timer } from "../receiving/timer.js";
import { invalidOption } from "../settings.js";
import { StepError } from "../shared.js";
import type { Delivery, Operation, Steps, Timings } from "./steps.js";
import { CLOSED, type Store } from "./stores.js";

/** An attempt, with what happened while it ran. The core is told that along with its ending. */
interface Tracked extends Attempt {
  running?: Running;
  cancellation?: Cancellation;
  /** The keys that its handler asked to claim, and has not seen finished. */
  openClaims?: Set<string>;
}

type Result = ReturnType<Operation["result"]>;

/** A receiver in wasm. The core says what to do next, and this does it and keeps the time. */
export class WasmPort implements Port {
  readonly #timings: Timings;
  readonly #steps: Steps;
  readonly #intake: Handle;
  readonly #routes: [pattern: string, handler: number][] = [];
  #store: Store;

  constructor(steps: Steps, settings: string, options: string, store: Store) {
    this.#steps = steps;
    this.#store = store;
    this.#intake = new Handle(() => {
      const id = checked(steps.openIntake(settings, options));
      for (const route of this.#routes) steps.route(id, ...route);
      return id;
    });
    this.#timings = this.#intake.call(steps.timings);
  }

  route(pattern: string, handler: number): void {
    this.#intake.call((id) => this.#steps.route(id, pattern, handler));
    this.#routes.push([pattern, handler]);
  }

  refusal(limit?: number): Response {
    return this.#intake.call((id) => this.#steps.refusal(id, Date.now() / 1000, limit));
  }

  async close(): Promise<void> {
    this.#store = CLOSED;
  }

  metrics(): never {
    throw invalidOption(
      "runtime",
      "metrics need the native addon, since an instance here keeps no counts",
    );
  }

  health(): never {
    throw invalidOption("runtime", "health needs the native addon");
  }

  handle(
    [body, fields, method, url, tenant, waitedMs]: Offer,
    run: Run,
  ): LookupNeed | Promise<Response> {
    const first = this.#intake.call((id) =>
      this.#steps.deliver(id, body, fields, method, url, tenant, waitedMs, Date.now(), random()),
    );
    if ("waitMs" in first) return first;
    return "status" in first ? Promise.resolve(first) : this.#drive(first, this.#store, run);
  }

  supply({ tenant, asked }: LookupCall, text: string, hasFailed: boolean): void {
    this.#intake.call((id) => this.#steps.supply(id, tenant, asked, text, hasFailed, Date.now()));
  }

  async claim(key: string, callers: Tracked[]): Promise<EndClaim | "in_progress" | "finished"> {
    const store = this.#store;
    const tenant = callers[0]?.event.tenant;
    const claim = this.#intake.call((id) => this.#steps.claim(id, tenant, key, random()));
    const stored = claim.key();
    const finished = () => {
      for (const caller of callers) caller.openClaims?.delete(stored);
    };
    for (const caller of callers) caller.openClaims = (caller.openClaims ?? new Set()).add(stored);
    await store.perform(claim);
    const result = claim.result();
    if (result === "finished") finished();
    if (result !== true) {
      claim.free();
      return checked(result);
    }
    let renewing: Timer | undefined = this.#everyInterval(() => perform(store, claim.follow()));
    const end = async (completed: boolean) => {
      if (renewing === undefined) return false;
      clearInterval(renewing);
      clearTimeout(deadline);
      renewing = undefined;
      const last = claim.follow(completed);
      claim.free();
      const isApplied = checked(await perform(store, last)) === true;
      if (isApplied && completed) finished();
      return isApplied;
    };
    const giveUp = () => end(false).catch(() => false);
    const deadline = inBackground(after(2 * this.#timings.handlerTimeoutMs, giveUp));
    return end;
  }

  beginStep(_attempt: Attempt, name: string): never {
    const lack = "needs a stored event, which a Receiver and an inline handler lack";
    throw new StepError("step_needs_inbox", `the step ${JSON.stringify(name)} ${lack}`);
  }

  readonly endStep = this.beginStep;

  async #drive(delivery: Delivery, store: Store, run: Run): Promise<Response> {
    let current: Tracked | undefined;
    let renewing: Timer | undefined;
    const renew = async () => {
      const attempt = current;
      const result = await perform(store, delivery.renewal());
      if (attempt && attempt === current && result !== true && !isFailure(result)) {
        cancel(attempt, "lease_lost");
      }
    };
    for (let need = delivery.need(); need; need = delivery.need()) {
      if (!("handler" in need)) {
        await store.perform(need);
        delivery.stored(need);
        continue;
      }
      current = need;
      let ending = run(current);
      if ("ended" in ending) {
        renewing ??= this.#everyInterval(() => current && renew());
        ending = await this.#ending(current, ending);
      }
      const openClaims = [...(current.openClaims ?? [])].join("\n");
      delivery.handled(current.cancellation ?? "", openClaims, ...ending);
      current = undefined;
    }
    clearInterval(renewing);
    return delivery.respond();
  }

  /** Cancels the handler at its timeout, and gives up on it after as long again. */
  #ending(attempt: Tracked, running: Running): Promise<Ending> {
    const timeoutMs = this.#timings.handlerTimeoutMs;
    attempt.running = running;
    return new Promise((resolve) => {
      let timer = after(timeoutMs, () => {
        timer = after(timeoutMs, () => resolve([TIMED_OUT]));
        cancel(attempt, "timeout");
      });
      running.ended.then((ending) => {
        clearTimeout(timer);
        resolve(ending);
      });
    });
  }

  #everyInterval(renew: () => void): Timer {
    const intervalMs = Math.min(this.#timings.renewalIntervalMs, LONGEST_DELAY_MS);
    return inBackground(setInterval(renew, intervalMs));
  }
}

function cancel(attempt: Tracked, reason: Cancellation): void {
  attempt.cancellation ??= reason;
  attempt.running?.cancel(reason);
}

async function perform(store: Store, operation: Operation): Promise<Result> {
  await store.perform(operation);
  const result = operation.result();
  operation.free();
  return result;
}

/** 52 random bits, for a claim's token. */
function random(): number {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return (high >>> 12) * 2 ** 32 + low;
}
