// An inbox's stored events, as an operator sees them and asks for them.
import { forTheCore } from "./options.js";

export type EntryState = "pending" | "running" | "dead" | "unhandled" | "done";

/** How many events are unfinished, for monitoring. */
export interface Counts extends Record<Exclude<EntryState, "done">, number> {
  /** How long ago the oldest pending or running event was acknowledged. */
  oldestAgeSeconds: number | null;
}

/** A stored event, or the history of one. Times are Unix milliseconds. */
export interface Entry {
  key: string;
  id: string | null;
  type: string | null;
  tenant: string | null;
  conversation: string | null;
  state: EntryState;
  attempts: number;
  receivedAtMs: number;
  /** Null unless it is pending, and while it waits for another event of its conversation. */
  nextAttemptAtMs: number | null;
  finishedAtMs: number | null;
  /** Whether it is done because someone discarded it. */
  discarded: boolean;
  /** The error of its latest failed attempt. */
  error: string | null;
  /** The names of its finished steps. */
  steps: string[];
  /** The at-most-once step that began and may not have ended. */
  stepInDoubt: string | null;
  /** Only `show` gives it. It is null for a done event whose body was not kept. */
  body: Uint8Array | null;
  /** Its place in a list, to go on from. */
  cursor: string;
}

/** A date, Unix milliseconds, or text such as "1h" or "2027-01-03 14:30" in UTC. */
export type Time = Date | number | string;

/** Which events to list or replay: those that meet every condition that is given. */
export interface Filter {
  state?: EntryState;
  /** A type, or a prefix such as "message.*". */
  type?: string;
  /** Its name, or just the customer's number or chat id. */
  conversation?: string | number;
  tenant?: string | number;
  since?: Time;
  until?: Time;
  /** To get the next page, the `cursor` of the last entry of this one. */
  cursor?: string;
}

export interface ListOptions extends Filter {
  /** The default is 100. */
  limit?: number;
  /** Which to start with. The default is "oldest". */
  order?: "oldest" | "newest";
}

/** Gets the number replayed so far and the total. It is first called before any is replayed. */
export type Progress = (replayed: number, total: number) => void;

export interface ReplayOptions extends Filter {
  onProgress?: Progress;
}

/** As JSON, for the core to read and check. */
export function filterOf({ since, until, ...rest }: Filter): string {
  const plain = (time?: Time) => (time instanceof Date ? time.getTime() : time);
  return forTheCore({ ...rest, since: plain(since), until: plain(until) });
}
