// Running one handler, under its deadline.
import { SingleEvent } from "../event.js";
import { Reply } from "../shared.js";
import { DONE, type Ending, FAILED, type Task, TIMED_OUT } from "./port.js";
import { after, inBackground } from "./timer.js";

/** A handler's second argument. */
export interface HandlerContext {
  /** The attempt's number, from 1. A receiver's is always 1. */
  readonly attempt: number;
  /** Aborted at the handler timeout, after which the event may run again. Pass it to `fetch`. */
  readonly signal: AbortSignal;
}

export type AnyHandler = (event: SingleEvent, context: HandlerContext) => unknown;

export interface Deadline {
  timeoutMs: number;
  /** Whether a handler that hangs should let the process exit. */
  background: boolean;
}

class Context implements HandlerContext {
  readonly attempt: number;
  #controller: AbortController | undefined;

  constructor(attempt: number) {
    this.attempt = attempt;
  }

  /** Made on demand, since it costs more than the rest of a task. */
  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }
}

export function runHandler(
  handler: AnyHandler,
  task: Task,
  deadline: Deadline,
  onThrow: (error: unknown) => void,
): Ending | Promise<Ending> {
  const context = new Context(task.attempt);
  const failed = (error: unknown): Ending => {
    onThrow(error);
    return [FAILED, describe(error)];
  };
  let result: unknown;
  try {
    result = handler(new SingleEvent(task.event), context);
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function")
      return returned(result);
  } catch (error) {
    return failed(error);
  }
  return new Promise((resolve) => {
    const timer = after(deadline.timeoutMs, () => {
      resolve([TIMED_OUT]);
      context.controller.abort(
        new DOMException("the handler ran past its timeout", "TimeoutError"),
      );
    });
    if (deadline.background) inBackground(timer);
    Promise.resolve(result)
      .then(returned, failed)
      .then((ending) => {
        clearTimeout(timer);
        resolve(ending);
      });
  });
}

function returned(result: unknown): Ending {
  return result instanceof Reply ? [result.status, result.contentType, result.body] : [DONE];
}

function describe(error: unknown): string {
  try {
    return String(error);
  } catch {
    return "a value that is not an error";
  }
}
