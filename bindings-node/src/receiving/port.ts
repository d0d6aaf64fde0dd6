// What a receiver or an inbox needs from an engine. `native/port.ts` implements it on the addon, and
// `wasm/port.ts` implements the receiver's part on wasm.
import type { EventRecord, Failure } from "../core.js";
import type { Counts, Entry, Progress } from "./stored.js";

/** What became of a request. */
export type Disposition =
  | "unhandled"
  | "duplicate"
  | "accepted"
  | "handled"
  | "in_progress"
  | "failed"
  | "unavailable"
  | "handshake"
  | "rejected";

/** A Cloudflare D1 binding. */
export interface D1Like {
  prepare(sql: string): { bind(...values: unknown[]): unknown };
  batch(statements: never[]): Promise<{ results?: unknown[] }[]>;
}

export interface Report {
  level: "info" | "warn" | "error";
  code: string;
  /** Null if the log has just had many reports like this one. It then goes to the hooks alone. */
  message: string | null;
  rejection: Failure | null;
  failed: {
    error: string;
    attempt: number;
    retryInSeconds: number | null;
    dead: boolean;
    event: EventRecord | null;
  } | null;
}

export interface Response {
  status: number;
  disposition: Disposition;
  headers?: [string, string][];
  body?: Uint8Array;
  reports?: Report[];
}

/** Whether this process can do its part. */
export interface Health {
  ok: boolean;
  /** Each code is a `StoreError`'s, "workers_stopped" or "workers_stuck". */
  problems: { code: string; message: string }[];
}

/** A request as it is offered to the core, with the caller's span, which only an inbox stores. */
export type Offer = readonly [...UntracedOffer, traceparent: string | undefined];

/**
 * A request without its span. `fields` is its headers, as `Picker` writes them. `waitedMs` is set
 * when the request is offered again after a lookup, to the time since its first offer.
 */
export type UntracedOffer = readonly [
  body: Uint8Array,
  fields: string,
  method: string,
  url: string | undefined,
  tenant: string | undefined,
  waitedMs: number | undefined,
];

export interface LookupCall {
  tenant: string | null;
  asked: number;
}

/** The request is to be offered again after `waitMs`, or once `call` has been made. */
export interface LookupNeed {
  waitMs: number;
  call?: LookupCall;
}

/** A handler to run. */
export interface Attempt {
  handler: number;
  number: number;
  event: EventRecord;
  /** The later events of a burst. */
  rest?: EventRecord[] | null;
}

/** When an inbox calls a handler. `burst` is the options of a handler of bursts, as JSON. */
export interface Mode {
  isInline?: boolean;
  burst?: string;
}

/** How a handler ended: a reply's status, content type and body, or one of the statuses below. */
export type Ending = readonly [status: number, text?: string, body?: Uint8Array, seconds?: number];
export const DONE = 0;
export const FAILED = -1;
export const TIMED_OUT = -2;
export const RETRY = -3;
export const GAVE_UP = -4;

/** Why a handler is told to stop. It is abandoned at twice its timeout. */
export type Cancellation = "timeout" | "lease_lost" | "abandoned" | "stopped";

/** A handler that has returned a promise. */
export interface Running {
  /** It never rejects. */
  ended: Promise<Ending>;
  cancel(reason: Cancellation): void;
}

/** Calls an attempt's handler. It never throws: a failure is one of the endings. */
export type Run = (attempt: Attempt) => Ending | Running;

/** Completes or releases a claim, and says whether it was still held. */
export type EndClaim = (completed: boolean) => Promise<boolean>;

/** A constructor's arguments. `settings` and `options` are JSON. */
export interface Plan {
  settings: string;
  options: string;
  store: string | D1Like;
}

type Awaitable<T> = T | Promise<T>;

export interface Port {
  route(pattern: string, handler: number, mode: Mode): void;
  /**
   * Verifies a request and takes it to its response, calling `run` for each handler that runs inside
   * it, unless its secrets must be looked up first. The body may be reused once this has returned.
   */
  handle(offer: Offer, run: Run): LookupNeed | Promise<Response>;
  /** `text` is what the lookup gave, as JSON, or else why it failed. */
  supply(call: LookupCall, text: string, hasFailed: boolean): void;
  /** The response to a body that is longer than `limit` or, with no limit, was already parsed. */
  refusal(limit?: number): Response;
  /** The events of `callers` are complete only once the key is. */
  claim(key: string, callers: Attempt[]): Promise<EndClaim | "in_progress" | "finished">;
  /** The JSON of a step that is finished, or null once its function may be called. */
  beginStep(attempt: Attempt, name: string, atMostOnce: boolean): Awaitable<string | null>;
  /**
   * Ends a step. Pass `json` if its function returned that, `cause` if the result could not be
   * encoded, and neither if the function threw.
   */
  endStep(attempt: Attempt, name: string, json?: string, cause?: string): Awaitable<unknown>;
  metrics(others: Port[]): Promise<string>;
  health(startsOnRequest: boolean): Promise<Health>;
  close(): Promise<void>;
}

export interface InboxPort extends Port {
  /** Starts the workers. `report` also gets the attempt that its reports are about, if any. */
  start(run: Run, report: (reports: Report[], attempt?: Attempt) => void): void;
  stop(timeoutMs: number): Promise<{ drained: boolean; reports: Report[] }>;
  drain(skipWaits: boolean): Promise<unknown>;
  counts(): Promise<Counts>;
  list(filter: string, limit: number): Promise<Entry[]>;
  show(key: string): Promise<Entry | null>;
  replay(key: string): Promise<boolean>;
  confirm(key: string, json: string): Promise<boolean>;
  replayAll(filter: string, onProgress: Progress): Promise<number>;
  discard(key: string): Promise<boolean>;
}

export interface Ports {
  receiver(plan: Plan): Port;
  inbox(plan: Plan): InboxPort;
}
