// A handler's steps: work whose result is stored, so that a later attempt does not repeat it.
import { invalidOption, refuseUnknown } from "../settings.js";
import { InDoubt } from "../shared.js";
import type { Attempt, Port } from "./port.js";

export interface StepOptions {
  /** Stores the intent first. If the process dies inside, the event is dead with `step_in_doubt`. */
  atMostOnce?: boolean;
}

/**
 * Calls `work` and stores its result, which a later attempt gets without the call. The result must
 * be JSON, and every attempt gets it as `JSON.parse` reads it back, with null for undefined. Work
 * that throws anything but `InDoubt` may be called again.
 */
export type Step = <T>(name: string, work: () => T, options?: StepOptions) => Promise<Awaited<T>>;

export function stepOf(port: Port, attempt: Attempt): Step {
  return async (name, work, options = {}) => {
    refuseUnknown(options, ["atMostOnce"]);
    if (typeof name !== "string" || typeof work !== "function") {
      throw invalidOption("step", 'pass a name and a function, as in step("send", () => send())');
    }
    const stored = await port.beginStep(attempt, name, Boolean(options.atMostOnce));
    if (stored !== null) return JSON.parse(stored);
    let result: unknown;
    try {
      result = await work();
    } catch (error) {
      // `InDoubt` is not reported, since a step stays in doubt until the core is told of its end.
      if (!(error instanceof InDoubt)) await port.endStep(attempt, name);
      throw error;
    }
    const [json, cause] = encode(result);
    await port.endStep(attempt, name, json, cause);
    return JSON.parse(json as string);
  };
}

/** The JSON, or why there is none. */
function encode(result: unknown): [json: string] | [json: undefined, cause: string] {
  try {
    return [JSON.stringify(result ?? null, refuseLoss)];
  } catch (error) {
    return [undefined, error instanceof Error ? error.message : "it could not be encoded"];
  }
}

/** `JSON.stringify` would turn a `Response` or a `Map` into `{}`, and NaN into null, in silence. */
function refuseLoss(_name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`it holds ${value}`);
  if (value === null || !["object", "function", "symbol"].includes(typeof value)) return value;
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind === "Object" || kind === "Array") return value;
  throw new Error(`it holds a ${kind}`);
}
