// Calling one handler. The engine decides when it must stop, and what its ending means.
import { SingleEvent } from "../event.js";
import { GiveUp, Reply, Retry } from "../shared.js";
import {
  type Attempt,
  type Cancellation,
  DONE,
  type Ending,
  FAILED,
  GAVE_UP,
  type Port,
  RETRY,
  type Running,
} from "./port.js";
import { type Step, stepOf } from "./steps.js";

/** A handler's second argument. */
export interface HandlerContext {
  /** The attempt's number, from 1. A receiver's is always 1. */
  readonly attempt: number;
  /** Whether the handler runs inside its request, as a receiver's and an inline one do. */
  readonly inRequest: boolean;
  /** Aborted by the timeout, a lost lease, or a `stop` that runs out of time. Pass it to `fetch`. */
  readonly signal: AbortSignal;
  /** In an inbox: does some work once, however often the handler runs. */
  readonly step: Step;
}

/**
 * Wraps a handler. `next` runs any later middleware and then the handler, and rejects with what that
 * throws. The attempt ends once both have. It fails if either throws, and is done if `next` is
 * never called.
 */
export type Middleware = (
  events: [SingleEvent, ...SingleEvent[]],
  context: HandlerContext,
  next: () => Promise<void>,
) => unknown;

export interface Registered {
  handler(given: SingleEvent | SingleEvent[], context: HandlerContext): unknown;
  takesList: boolean;
  /** The outermost first. */
  middleware: Middleware[];
}

class Context implements HandlerContext {
  readonly attempt: number;
  readonly inRequest: boolean;
  readonly step: Step;
  #controller: AbortController | undefined;

  constructor(port: Port, attempt: Attempt, inRequest: boolean) {
    this.attempt = attempt.number;
    this.inRequest = inRequest;
    this.step = stepOf(port, attempt);
  }

  /** Made on demand, since it costs more than the rest of an attempt. */
  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }
}

/**
 * Calls a handler inside its middleware, and never throws. It gives the ending at once, unless the
 * handler or its middleware is async. `onThrow` gets whatever they throw.
 */
export function callHandler(
  { handler, takesList, middleware }: Registered,
  port: Port,
  attempt: Attempt,
  inRequest: boolean,
  onThrow: (error: unknown) => void,
): Ending | Running {
  const context = new Context(port, attempt, inRequest);
  const failed = (error: unknown): Ending => {
    onThrow(error);
    if (error instanceof Retry) return [RETRY, error.message, undefined, error.afterSeconds];
    return error instanceof GiveUp ? [GAVE_UP, error.message] : [FAILED, describe(error)];
  };
  try {
    const first = new SingleEvent(attempt.event);
    const rest = attempt.rest?.map((record) => new SingleEvent(record)) ?? [];
    const call = () => handler(takesList ? [first, ...rest] : first, context);
    const result = middleware.length
      ? wrapped(middleware, [first, ...rest], context, call)
      : call();
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") {
      return returned(result);
    }
    return {
      ended: Promise.resolve(result).then(returned, failed),
      cancel: (reason) => context.controller.abort(reasonOf(reason)),
    };
  } catch (error) {
    return failed(error);
  }
}

/**
 * Runs `call` inside the layers. It waits for `next` itself, so that a layer which forgets to can
 * neither finish the event early nor hide its failure.
 */
async function wrapped(
  [layer, ...inner]: Middleware[],
  events: Parameters<Middleware>[0],
  context: HandlerContext,
  call: () => unknown,
): Promise<unknown> {
  if (!layer) return call();
  let running: Promise<unknown> | undefined;
  const next = () => {
    running ??= wrapped(inner, events, context, call);
    const ended = running.then(() => {});
    // If the layer ignores this promise, its rejection must not end the process as unhandled.
    ended.catch(() => {});
    return ended;
  };
  try {
    await layer(events, context, next);
  } finally {
    await running?.catch(() => {});
  }
  return running;
}

function reasonOf(cancellation: Cancellation): DOMException {
  if (cancellation === "stopped") return new DOMException("the workers have stopped", "AbortError");
  return cancellation === "lease_lost"
    ? new DOMException("another worker now holds the event", "AbortError")
    : new DOMException("the handler ran past its timeout", "TimeoutError");
}

function returned(result: unknown): Ending {
  return result instanceof Reply ? [result.status, result.contentType, result.body] : [DONE];
}

export function describe(error: unknown): string {
  try {
    return String(error);
  } catch {
    return "a value that is not an error";
  }
}
