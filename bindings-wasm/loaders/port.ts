import { checked, Handle } from "../../bindings-node/src/core.js";
import type {
  EndClaim,
  Port,
  Response,
  RunTask,
  Timings,
} from "../../bindings-node/src/receiving/port.js";
import {
  inBackground,
  LONGEST_DELAY_MS,
  type Timer,
} from "../../bindings-node/src/receiving/timer.js";
import type { Operation, Steps } from "./steps.js";
import type { Store } from "./stores.js";

/** A receiver in wasm. The core says what to do next, and this does it. */
export class WasmPort implements Port {
  readonly timings: Timings;
  readonly refusal: (limit?: number) => Response;
  readonly #steps: Steps;
  readonly #store: Store;
  readonly #intake: Handle;
  readonly #routes: [pattern: string, handler: number][] = [];

  constructor(steps: Steps, settings: string, options: string, store: Store) {
    this.#steps = steps;
    this.#store = store;
    this.#intake = new Handle(() => {
      const id = checked(steps.openIntake(settings, options));
      for (const route of this.#routes) steps.route(id, ...route);
      return id;
    });
    this.timings = this.#intake.call(steps.timings);
    this.refusal = steps.refusal;
  }

  route(pattern: string, handler: number): void {
    this.#intake.call((id) => this.#steps.route(id, pattern, handler));
    this.#routes.push([pattern, handler]);
  }

  async handle(
    body: Uint8Array,
    fields: string,
    method: string,
    url: string | undefined,
    run: RunTask,
  ): Promise<Response> {
    const delivery = this.#intake.call((id) =>
      this.#steps.deliver(id, body, fields, method, url, Date.now() / 1000, random()),
    );
    if ("status" in delivery) return delivery;
    for (let need = delivery.need(); need; need = delivery.need()) {
      if ("handler" in need) {
        const renewing = this.#renew(() => delivery.renewal());
        const ending = await run(need);
        clearInterval(renewing);
        delivery.handled(...ending);
      } else {
        await this.#store.perform(need);
        delivery.stored(need);
      }
    }
    return delivery.respond();
  }

  async claim(key: string): Promise<EndClaim | "in_progress" | "finished"> {
    const claim = this.#intake.call((id) => this.#steps.claim(id, key, random()));
    await this.#store.perform(claim);
    const result = claim.result();
    if (result !== true) {
      claim.free();
      return checked(result);
    }
    let renewing: Timer | undefined = this.#renew(() => claim.follow());
    return async (completed) => {
      if (renewing === undefined) return false;
      clearInterval(renewing);
      renewing = undefined;
      const last = claim.follow(completed);
      claim.free();
      return checked(await this.#perform(last)) === true;
    };
  }

  #renew(renewal: () => Operation): Timer {
    const intervalMs = Math.min(this.timings.renewalIntervalMs, LONGEST_DELAY_MS);
    return inBackground(setInterval(() => this.#perform(renewal()), intervalMs));
  }

  async #perform(operation: Operation): Promise<ReturnType<Operation["result"]>> {
    await this.#store.perform(operation);
    const result = operation.result();
    operation.free();
    return result;
  }
}

/** 52 random bits, for a claim's token. */
function random(): number {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return (high >>> 12) * 2 ** 32 + low;
}
