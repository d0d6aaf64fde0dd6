// The exports of `src/receiving.rs`.
import type { Answer, Failure } from "../../bindings-node/src/core.js";
import type { Response, Task, Timings } from "../../bindings-node/src/receiving/port.js";

export type Statement = [sql: string, ...parameters: unknown[]];

export interface Operation {
  statements(): Statement[];
  checkSetup(value?: number): boolean;
  answered(value?: number): void;
  failed(cause: string): void;
  result(): true | "in_progress" | "finished" | Failure;
  follow(completed?: boolean): Operation;
  free(): void;
}

export interface Delivery {
  need(): Operation | Task | null;
  renewal(): Operation;
  stored(operation: Operation): void;
  handled(status: number, text?: string, body?: Uint8Array): void;
  respond(): Response;
}

export interface Memory {
  perform(operation: Operation, nowMs: number): void;
}

export interface Steps {
  openIntake(settings: string, options: string): number | Failure;
  route(id: number, pattern: string, handler: number): Answer<true>;
  timings(id: number): Answer<Timings>;
  refusal(limit?: number): Response;
  deliver(
    id: number,
    body: Uint8Array,
    fields: string,
    method: string,
    url: string | undefined,
    now: number,
    random: number,
  ): Answer<Delivery | Response>;
  claim(id: number, key: string, random: number): Answer<Operation>;
  openMemory(url: string): Memory | Failure;
  setup(): Statement[];
}
