type HeaderValue = string | number | readonly string[] | null | undefined;

/** Headers in any letter case: an object, Fetch `Headers`, a `Map`, pairs or Node's `rawHeaders`. */
export type HeadersLike =
  | { readonly [name: string]: HeaderValue }
  | Iterable<readonly [string, HeaderValue] | readonly string[]>
  | readonly string[]
  | { get(name: string): string | null | undefined };

/** Writes the headers that one scheme reads as the single string that the core takes. */
export class Picker {
  readonly #names: string[];
  /** What starts the line of each name. */
  readonly #marks = new Map<string, string>();
  /** A bit for each name's length, modulo 32, which rules out most other headers at once. */
  #lengths = 0;

  constructor(names: string[]) {
    this.#names = names.map((name) => name.toLowerCase());
    names.forEach((name, position) => {
      const mark = `\n${String.fromCharCode(48 + position)}`;
      this.#marks.set(name, mark).set(name.toLowerCase(), mark);
      this.#lengths |= 1 << name.length;
    });
  }

  pick(headers: unknown): string {
    let fields = "";
    if (isRecord(headers)) {
      for (const name in headers) {
        if (this.#lengths & (1 << name.length)) fields = this.#add(fields, name, headers[name]);
      }
    } else if (isLookup(headers)) {
      for (const name of this.#names) fields = this.#add(fields, name, headers.get(name));
    } else {
      forEachHeader(headers, (name, value) => {
        if (this.#lengths & (1 << name.length)) fields = this.#add(fields, name, value);
      });
    }
    return fields;
  }

  #add(fields: string, name: string, value: unknown): string {
    if (value === null || value === undefined) return fields;
    const mark = this.#marks.get(name) ?? this.#marks.get(name.toLowerCase());
    if (mark === undefined) return fields;
    if (Array.isArray(value)) return fields + value.map((each) => mark + line(each)).join("");
    return fields === "" && mark === "\n0" ? line(value) : fields + mark + line(value);
  }
}

/** Every name and value, each on its own line after a colon. */
export function allHeaders(headers: HeadersLike): string {
  const lines: string[] = [];
  forEachHeader(headers, (name, values) => {
    for (const value of [values].flat()) lines.push(`:${line(name)}`, `:${line(value)}`);
  });
  return lines.join("\n");
}

function forEachHeader(headers: unknown, visit: (name: string, value: unknown) => void): void {
  if (isRecord(headers)) {
    for (const name in headers) visit(name, headers[name]);
  } else if (Array.isArray(headers) && typeof headers[0] === "string") {
    for (let at = 0; at < headers.length; at += 2) visit(line(headers[at]), headers[at + 1]);
  } else if (typeof headers === "object" && headers !== null && Symbol.iterator in headers) {
    for (const pair of headers as Iterable<unknown[] | undefined>)
      visit(line(pair?.[0]), pair?.[1]);
  }
}

function isRecord(headers: unknown): headers is Record<string, unknown> {
  if (typeof headers !== "object" || headers === null) return false;
  return !(Symbol.iterator in headers) && typeof (headers as { get?: unknown }).get !== "function";
}

/** Like Fetch `Headers`, whose `get` ignores case. A `Map`, which has a `size`, does not. */
function isLookup(headers: unknown): headers is { get(name: string): unknown } {
  const container = headers as { get?: unknown; size?: unknown } | null | undefined;
  return typeof container?.get === "function" && container.size === undefined;
}

/** A line feed is doubled, so that it starts no other header. */
function line(value: unknown): string {
  if (typeof value !== "string") return typeof value === "number" ? String(value) : "";
  return value.includes("\n") ? value.replaceAll("\n", "\n\n") : value;
}
