// The exports of `bindings-wasm/src/receiving.rs` and `operation.rs`.
import type { Answer, Failure } from "../core.js";
import type { Attempt, LookupNeed, Response, UntracedOffer } from "../receiving/port.js";

export type Statement = [sql: string, ...parameters: unknown[]];

export interface Timings {
  handlerTimeoutMs: number;
  renewalIntervalMs: number;
}

export interface Operation {
  statements(): Statement[];
  isOutcome(): boolean;
  checkSetup(values: string): boolean;
  answered(values: string): void;
  failed(cause: string): void;
  key(): string;
  result(): true | "in_progress" | "finished" | Failure;
  follow(completed?: boolean): Operation;
  free(): void;
}

export interface Delivery {
  need(): Operation | Attempt | null;
  renewal(): Operation;
  stored(operation: Operation): void;
  handled(
    cancellation: string,
    openClaims: string,
    status: number,
    text?: string,
    body?: Uint8Array,
    seconds?: number,
  ): void;
  respond(): Response;
}

export interface Memory {
  perform(operation: Operation, nowMs: number): void;
}

export interface Steps {
  openIntake(settings: string, options: string): number | Failure;
  route(id: number, pattern: string, handler: number): Answer<true>;
  timings(id: number): Answer<Timings>;
  refusal(id: number, now: number, limit?: number): Answer<Response>;
  deliver(
    id: number,
    ...rest: [...UntracedOffer, nowMs: number, random: number]
  ): Answer<Delivery | Response | LookupNeed>;
  supply(
    id: number,
    tenant: string | null,
    asked: number,
    text: string,
    hasFailed: boolean,
    nowMs: number,
  ): Answer<true>;
  claim(id: number, tenant: string | undefined, key: string, random: number): Answer<Operation>;
  openMemory(url: string): Memory | Failure;
  setup(): Statement[];
}
