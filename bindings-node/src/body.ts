/** A request's body exactly as it arrived. Text is taken as UTF-8. */
export type RawBody = ArrayBufferView | ArrayBuffer | string;

// Node's TextEncoder is several times slower than its Buffer.
const NodeBuffer = globalThis.Buffer as BufferConstructor | undefined;

/** The body's bytes, or undefined if it is something that a parser made. */
export function bytesOf(body: unknown): Uint8Array | undefined {
  if (body instanceof Uint8Array) return body;
  if (typeof body === "string") return NodeBuffer?.from(body) ?? new TextEncoder().encode(body);
  if (ArrayBuffer.isView(body))
    return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  // Test runners and sandboxes have an ArrayBuffer class of their own.
  const isBuffer = Object.prototype.toString.call(body) === "[object ArrayBuffer]";
  return isBuffer ? new Uint8Array(body as ArrayBuffer) : undefined;
}

/** No more than the core needs to refuse the body: wasm copies it, and never gives memory back. */
export function clipped(body: Uint8Array, limit: number): Uint8Array {
  return body.length > limit ? body.subarray(0, limit + 1) : body;
}
