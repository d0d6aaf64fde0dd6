import { bytesOf, clipped, type RawBody } from "../body.js";
import type { EventOf, Pattern } from "../event-types.js";
import type { HeadersLike } from "../headers.js";
import { type Opened, openVerifier } from "../opened.js";
import { invalidOption, type Scheme, type Secrets, settingsOf, text } from "../settings.js";
import { Callers } from "./callers.js";
import { callHandler, type HandlerContext, type Middleware, type Registered } from "./handler.js";
import { meet, type SecretsLookup } from "./lookup.js";
import { type AnyOptions, checkStore, planOf } from "./options.js";
import type {
  Attempt,
  Disposition,
  Ending,
  Health,
  LookupNeed,
  Mode,
  Offer,
  Plan,
  Port,
  Response,
  Run,
  Running,
} from "./port.js";
import { Reporter, type Thrown } from "./reporter.js";

/** It may be async. If it throws, the event is handled again. */
export type Handler<E> = (event: E, context: HandlerContext) => unknown;

/** A tenant's name. A number is taken as its text, since a router may have converted it. */
export type Tenant = string | number | null | undefined;

export interface HandleOptions {
  /** The default is POST. */
  method?: string;
  /** The full URL, else the path and query. Meta's challenge needs it, as does a scheme that signs it. */
  url?: string | URL;
  /** Whose secrets to look up. */
  tenant?: Tenant;
}

export interface MiddlewareOptions {
  /**
   * For a tracer: names the current span in W3C's format. It is called in each request, and its
   * answer is stored as that header of the request's events.
   */
  traceparent?: () => string | undefined;
}

/** What to answer. It never holds a diagnosis: that goes to the log. */
export interface HttpReply {
  status: number;
  headers: Record<string, string>;
  body: Uint8Array;
  disposition: Disposition;
}

/** What became of an attempt to claim a key. */
export type Claim =
  | {
      /** Do the work, then complete or release. The lease is renewed for twice the handler timeout. */
      state: "claimed";
      /** Records the work as done. False if the claim was lost. */
      complete(): Promise<boolean>;
      /** Gives the key up, so that the work can be tried again. False if the claim was lost. */
      release(): Promise<boolean>;
    }
  | { state: "in_progress" | "finished" };

const NO_BODY = /* @__PURE__ */ new Uint8Array();

/** What `Receiver` and `Inbox` have in common. */
export abstract class Endpoint<S extends Scheme = Scheme> {
  readonly #opened: Opened;
  readonly #port: Port;
  readonly #lookup: SecretsLookup | undefined;
  readonly #handlers: Registered[] = [];
  readonly #middleware: Middleware[] = [];
  #traceparent: MiddlewareOptions["traceparent"];
  readonly #callers = new Callers();
  protected readonly patterns: string[] = [];
  protected readonly reporter: Reporter;

  protected constructor(
    scheme: S,
    secrets: Secrets | SecretsLookup,
    options: AnyOptions,
    open: (plan: Plan) => Port,
  ) {
    checkStore(options);
    const settings =
      typeof secrets === "function"
        ? { ...settingsOf(scheme, [], options), secrets: null }
        : settingsOf(scheme, secrets, options);
    if (typeof secrets === "function") this.#lookup = secrets;
    this.#opened = openVerifier(settings);
    this.reporter = new Reporter(options);
    this.#port = open(planOf(settings, options));
  }

  /** The longest body that is accepted. Stop reading a request past it. */
  get maxBodyBytes(): number {
    return this.#opened.description.maxBodyBytes;
  }

  /** Routes a type, a prefix (`quotation.*`), any type (`*`) or a list of them. The closest wins. */
  on<const P extends Pattern<S>>(pattern: P | readonly P[], handler: Handler<EventOf<S, P>>): this {
    return this.register(pattern, handler, {});
  }

  /** Wraps every handler. The first that is added is the outermost. */
  use(middleware: Middleware, options?: MiddlewareOptions): this {
    if (typeof middleware !== "function") {
      throw invalidOption("middleware", "pass a function of (events, context, next)");
    }
    this.#middleware.push(middleware);
    this.#traceparent ??= options?.traceparent;
    return this;
  }

  /** Its metrics, and those of any others, in Prometheus's text format. */
  async metrics(...others: Endpoint[]): Promise<string> {
    return this.#port.metrics(others.map((other) => other.#port));
  }

  /** What is wrong in this process, if anything. */
  async health(): Promise<Health> {
    return this.#port.health(this.startsOnRequest());
  }

  /** Takes a request, and gives what to answer. The adapters call this for you. */
  async handle(body: RawBody, headers: HeadersLike, options?: HandleOptions): Promise<HttpReply> {
    const bytes = bytesOf(body);
    if (!bytes) return this.refuse("body_not_raw");
    // The core keeps only the text of an error, so the error itself is kept here for the report.
    let thrown: Thrown | undefined;
    const run = (attempt: Attempt) =>
      this.callHandler(attempt, true, (error) => {
        thrown = (thrown ?? new Map()).set(attempt.event.dedupKey, error);
      });
    const offer: Offer = [
      clipped(bytes, this.maxBodyBytes),
      this.#opened.picker.pick(headers),
      text("method", options?.method) ?? "POST",
      text("url", options?.url),
      options?.tenant?.toString(),
      undefined,
      this.#traceparent?.(),
    ];
    const first = this.#port.handle(offer, run);
    const response = "waitMs" in first ? await this.#lookUp(first, offer, run) : await first;
    return this.#reply(response, thrown);
  }

  /** Offers a request until its secrets are known. */
  async #lookUp(
    need: LookupNeed,
    [body, fields, method, url, tenant, , traceparent]: Offer,
    run: Run,
  ): Promise<Response> {
    // The caller may reuse its buffer as soon as `handle` has returned.
    const [copy, began] = [new Uint8Array(body), performance.now()];
    let next: ReturnType<Port["handle"]> = need;
    while ("waitMs" in next) {
      await meet(next, this.#lookup as SecretsLookup, this.#port);
      const waitedMs = performance.now() - began;
      next = this.#port.handle([copy, fields, method, url, tenant, waitedMs, traceparent], run);
    }
    return next;
  }

  /** For an adapter whose `tenant` function threw: logs that, and gives what to answer. */
  fail(error: unknown): HttpReply {
    this.reporter.log("error", "the tenant function failed", error);
    return this.#reply({ status: 500, disposition: "rejected" });
  }

  /** For an adapter that gave up on a body: logs why, and gives what to answer. */
  refuse(code: "body_too_large" | "body_not_raw"): HttpReply {
    return this.#reply(
      this.#port.refusal(code === "body_too_large" ? this.maxBodyBytes : undefined),
    );
  }

  /**
   * Claims a key of your choice, to do some other work once across all processes. When a handler
   * calls this, the key is its tenant's own, and its event is complete only once the key is.
   */
  async claim(key: string): Promise<Claim> {
    if (typeof key !== "string" || key === "") throw invalidOption("key", "it must be text");
    const callers = this.#callers.find();
    if (new Set(callers.map(({ event }) => event.tenant)).size > 1) {
      throw invalidOption(
        "runtime",
        "a claim needs AsyncLocalStorage to tell its handler's tenant",
      );
    }
    const end = await this.#port.claim(key, callers);
    if (typeof end === "string") return { state: end };
    return { state: "claimed", complete: () => end(true), release: () => end(false) };
  }

  protected get port(): Port {
    return this.#port;
  }

  protected register(pattern: unknown, handler: unknown, mode: Mode): this {
    const patterns = [pattern].flat();
    if (!patterns.every((each) => typeof each === "string") || typeof handler !== "function") {
      throw invalidOption("route", "pass an event type and a function");
    }
    const registered = { handler, takesList: "burst" in mode, middleware: this.#middleware };
    const number = this.#handlers.push(registered as Registered) - 1;
    for (const each of patterns) this.#port.route(each, number, mode);
    this.patterns.push(...patterns);
    return this;
  }

  /** Whether a handler of this inbox or receiver is the caller, where the runtime can tell. */
  protected isInHandler(): boolean {
    return this.#callers.own() !== undefined;
  }

  protected startsOnRequest(): boolean {
    return true;
  }

  protected callHandler(
    attempt: Attempt,
    inRequest: boolean,
    onThrow: (error: unknown) => void,
  ): Ending | Running {
    const handler = this.#handlers[attempt.handler] as Registered;
    const called = this.#callers.enter(attempt, () =>
      callHandler(handler, this.#port, attempt, inRequest, onThrow),
    );
    if ("ended" in called) called.ended.then(() => this.#callers.leave(attempt));
    else this.#callers.leave(attempt);
    return called;
  }

  #reply(
    { status, disposition, headers, body = NO_BODY, reports }: Response,
    thrown?: Thrown,
  ): HttpReply {
    if (reports) this.reporter.report(reports, thrown);
    return { status, headers: headers ? Object.fromEntries(headers) : {}, body, disposition };
  }
}
