import { ConfigError } from "./errors.js";

const keys = new WeakMap<object, number[]>();

/** Exact key bytes, for a provider whose key is not text. They are never shown. */
export class Secret {
  declare private readonly brand: never;

  private constructor() {}

  /** Exactly these bytes: nothing is trimmed, stripped or decoded. */
  static raw(bytes: Uint8Array): Secret {
    if (!ArrayBuffer.isView(bytes)) {
      throw new ConfigError("invalid_secret", "Secret.raw takes bytes; pass text without it");
    }
    const secret = new Secret();
    keys.set(secret, [...new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)]);
    return secret;
  }
}

export function rawKey(secret: object): number[] | undefined {
  return keys.get(secret);
}
