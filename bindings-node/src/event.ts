import { core } from "#engine";
import {
  type Description,
  type EventRecord,
  type Handle,
  type Labels,
  SECRET_PLACES,
} from "./core.js";
import { VerificationError } from "./shared.js";

/** A verified request, or one event of a batch. Nothing is parsed until it is asked for. */
export interface WebhookEvent<Body = unknown, Type extends string | null = string | null> {
  /** The provider's id for the event, if it has one. */
  readonly id: string | null;
  /** Such as `quotation.approved`. */
  readonly type: Type;
  /** When the event happened, as the provider wrote it. Order events by this, not by arrival. */
  readonly createdAt: string | null;
  /** When this attempt was signed, in Unix seconds, if the scheme signs a time. */
  readonly timestamp: number | null;
  /** Which secret matched. Once an old secret stops appearing here, it can be retired. */
  readonly secretIndex: number;
  /** After `verify`, this views the buffer that was passed in: do not reuse that meanwhile. */
  readonly body: Uint8Array;
  /** Parses the body, or throws `invalid_payload`. */
  json(): Body;
  /** The single events of a Meta or LINE batch. Any other event gives itself. */
  split(): WebhookEvent<Body, Type>[];
}

/** The verifier that accepted a request. */
export interface Origin {
  handle: Handle;
  description: Description;
}

const utf8 = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true });

abstract class BaseEvent implements WebhookEvent {
  abstract readonly timestamp: number | null;
  abstract readonly secretIndex: number;
  abstract readonly body: Uint8Array;
  protected abstract labels(): Labels;
  abstract split(): WebhookEvent[];

  get id(): string | null {
    return this.labels()[0];
  }

  get type(): string | null {
    return this.labels()[1];
  }

  get createdAt(): string | null {
    return this.labels()[2];
  }

  json(): unknown {
    try {
      return JSON.parse(utf8.decode(this.body));
    } catch {
      // The parser's own message quotes the body.
      throw new VerificationError(
        "invalid_payload",
        "the body is not valid JSON; read its bytes instead",
      );
    }
  }

  /** What logs show: everything but the body. */
  toJSON(): object {
    const { id, type, createdAt, timestamp, secretIndex } = this;
    return { id, type, createdAt, timestamp, secretIndex };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return this.toJSON();
  }
}

/** A request that was just verified. It goes back to the core for whatever is asked of it. */
export class RequestEvent extends BaseEvent {
  readonly #origin: Origin;
  readonly #body: Uint8Array;
  readonly #fields: string;
  readonly #verdict: number;
  readonly #url: string | undefined;
  #labels: Labels | undefined;

  constructor(origin: Origin, body: Uint8Array, fields: string, verdict: number, url?: string) {
    super();
    this.#origin = origin;
    this.#body = body;
    this.#fields = fields;
    this.#verdict = verdict;
    this.#url = url;
  }

  get timestamp(): number | null {
    return this.#origin.description.hasTimestamp ? Math.floor(this.#verdict / SECRET_PLACES) : null;
  }

  get secretIndex(): number {
    return this.#verdict % SECRET_PLACES;
  }

  get body(): Uint8Array {
    return this.#body;
  }

  split(): WebhookEvent[] {
    return this.#origin.handle
      .call((id) => core.split(id, this.#body, this.#fields, this.#verdict, this.#url))
      .map((record) => new SingleEvent(record));
  }

  protected labels(): Labels {
    this.#labels ??= this.#origin.handle.call((id) =>
      core.labels(id, this.#body, this.#fields, this.#url),
    );
    return this.#labels;
  }
}

/** An event with its own copy of its body. */
export class SingleEvent extends BaseEvent {
  readonly #record: EventRecord;

  constructor(record: EventRecord) {
    super();
    this.#record = record;
  }

  get timestamp(): number | null {
    return this.#record.timestamp;
  }

  get secretIndex(): number {
    return this.#record.secretIndex;
  }

  get body(): Uint8Array {
    return this.#record.body;
  }

  split(): WebhookEvent[] {
    return [this];
  }

  protected labels(): Labels {
    return this.#record.labels;
  }
}
