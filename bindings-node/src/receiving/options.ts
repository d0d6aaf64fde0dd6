import { invalidOption, type Settings, text, type VerifierOptions } from "../settings.js";
import type { D1Like, Plan } from "./port.js";
import type { Hooks } from "./reporter.js";

interface CommonOptions extends VerifierOptions, Hooks {
  /** Keeps this application's events apart from others'. Required on Redis and PostgreSQL. */
  namespace?: string;
  /** How long an event stays reserved after its process dies. The default is 30. */
  leaseSeconds?: number;
  /** How long a finished id is kept. The default is 35 days. */
  retentionSeconds?: number;
  /** How long a handler may run before its signal is aborted. The default is 300. */
  handlerTimeoutSeconds?: number;
  /** How long what a lookup of secrets gave is used. The default is 30. */
  secretsTtlSeconds?: number;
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
  /** How long after its first failure an event keeps its conversation waiting. The default is 60. */
  maxHoldSeconds?: number;
  /** The most handlers that run at once in one process. By default there is room for about 1,000. */
  concurrency?: number;
  /** The most handlers that run at once for one tenant in one process. */
  tenantConcurrency?: number;
  /** How often idle workers look for retries and for other processes' events. The default is 0.2. */
  pollIntervalSeconds?: number;
  /** How long a finished event can still be found. The default is 72 hours, and 0 keeps no history. */
  historySeconds?: number;
  /** Whether history keeps bodies too, so that events that are done can be replayed. */
  keepBodies?: boolean;
}

/** When a conversation's waiting events are handed over as one list: at the first of these limits. */
export interface BurstOptions {
  /** How long the conversation must have had no new event. The default is 2. */
  quietSeconds?: number;
  /** How long the first event may wait for that. The default is 10, or five times `quietSeconds`. */
  maxWaitSeconds?: number;
  /** The most events in a list, up to 500. The default is 100. */
  maxEvents?: number;
}

export type AnyOptions = Omit<InboxOptions, "store"> & ReceiverOptions;

/** The options that this layer reads, or sends in the settings. The core checks all the others. */
const OWN =
  "store logger onRejected onFailed verifyToken toleranceSeconds maxBodyBytes conversation audience claims";

export function checkStore(options: AnyOptions | undefined): void {
  const store = options?.store;
  if (typeof store !== "string" && typeof store?.batch !== "function") {
    throw invalidOption(
      "store",
      "it is unset; give sqlite:PATH, redis://…, postgres://…, memory: or a D1 binding",
    );
  }
}

export function planOf(settings: Settings, options: AnyOptions): Plan {
  const verifyToken = text("verifyToken", options.verifyToken);
  return {
    settings: JSON.stringify({ ...settings, verifyToken }),
    store: options.store ?? "",
    options: forTheCore(options, OWN.split(" ")),
  };
}

/**
 * The options that have a value, other than `own`, as JSON for the core to read and check. Each is a
 * list of its name, text, number and boolean, with null for the types that it is not.
 */
export function forTheCore(options: object, own: string[] = []): string {
  const given = Object.entries(options)
    .filter(([name, value]) => !own.includes(name) && value !== undefined && value !== null)
    .map(([name, value]) => [
      name,
      typeof value === "string" || value instanceof URL ? value : null,
      typeof value === "number" ? Math.min(value, Number.MAX_SAFE_INTEGER) : null,
      typeof value === "boolean" ? value : null,
    ]);
  return JSON.stringify(given);
}
