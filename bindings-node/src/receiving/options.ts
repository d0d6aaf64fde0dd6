import {
  invalidOption,
  refuseUnknown,
  type Settings,
  text,
  VERIFIER_OPTIONS,
  type VerifierOptions,
  whole,
} from "../settings.js";
import type { D1Like, Plan } from "./port.js";
import type { Hooks } from "./reporter.js";

interface CommonOptions extends VerifierOptions, Hooks {
  /** Keeps this application's events apart from others'. Required on Redis and PostgreSQL. */
  namespace?: string;
  /** How long an event stays reserved after its process dies. The default is 30. */
  leaseSeconds?: number;
  /** How long a finished id is kept. The default is 35 days. */
  retentionSeconds?: number;
  /** How long a handler may run before its attempt counts as failed. The default is 300. */
  handlerTimeoutSeconds?: number;
  /** The URL that the provider was given, for schemes that sign it. */
  publicUrl?: string | URL;
  /** The token that you chose in Meta's dashboard for its `GET` challenge. */
  verifyToken?: string;
}

export interface ReceiverOptions extends CommonOptions {
  /** `sqlite:PATH`, `redis://…`, `postgres://…`, `memory:`, or a Cloudflare D1 binding. */
  store: string | D1Like | undefined;
}

export interface InboxOptions extends CommonOptions {
  /** `sqlite:PATH`, `redis://…`, `postgres://…` or `memory:`. */
  store: string | undefined;
  /** How many attempts an event gets before it is dead. The default is 16. */
  maxAttempts?: number;
  /** The wait after the first failure, which doubles with each further one. The default is 1. */
  retryDelaySeconds?: number;
  /** The longest wait between attempts. The default is an hour. */
  maxRetryDelaySeconds?: number;
  /** How many handlers run at once in one process. The default is 8. */
  concurrency?: number;
  /** How often idle workers look for retries and for other processes' events. The default is 0.2. */
  pollIntervalSeconds?: number;
}

export const RECEIVER_OPTIONS = /* @__PURE__ */ VERIFIER_OPTIONS.concat(
  "store",
  "namespace",
  "leaseSeconds",
  "retentionSeconds",
  "handlerTimeoutSeconds",
  "publicUrl",
  "verifyToken",
  "logger",
  "onRejected",
  "onFailed",
);

export const INBOX_OPTIONS = /* @__PURE__ */ RECEIVER_OPTIONS.concat(
  "maxAttempts",
  "retryDelaySeconds",
  "maxRetryDelaySeconds",
  "concurrency",
  "pollIntervalSeconds",
);

export type AnyOptions = Omit<InboxOptions, "store"> & ReceiverOptions;

export function checkedOptions(options: AnyOptions | undefined, known: string[]): AnyOptions {
  refuseUnknown(options ?? {}, known);
  const store = options?.store;
  if (!options || !(typeof store === "string" || typeof store?.batch === "function")) {
    throw invalidOption(
      "store",
      "it is unset; give sqlite:PATH, redis://…, postgres://…, memory: or a D1 binding",
    );
  }
  return options;
}

export function planOf(settings: Settings, options: AnyOptions): Plan {
  const milliseconds = (name: keyof AnyOptions) => whole(name, options[name], 1000);
  return {
    settings: JSON.stringify({
      ...settings,
      verifyToken: text("verifyToken", options.verifyToken),
    }),
    store: options.store ?? "",
    options: JSON.stringify({
      namespace: text("namespace", options.namespace),
      publicUrl: text("publicUrl", options.publicUrl),
      lease: milliseconds("leaseSeconds"),
      retention: milliseconds("retentionSeconds"),
      handlerTimeout: milliseconds("handlerTimeoutSeconds"),
      retryDelay: milliseconds("retryDelaySeconds"),
      maxRetryDelay: milliseconds("maxRetryDelaySeconds"),
      pollInterval: milliseconds("pollIntervalSeconds"),
      maxAttempts: whole("maxAttempts", options.maxAttempts),
      concurrency: whole("concurrency", options.concurrency),
    }),
  };
}
