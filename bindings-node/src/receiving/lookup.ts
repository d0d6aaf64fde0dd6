// Calling the application's lookup of secrets, when the core asks for it.
import { audienceOf, keysOf, refuseUnknown, type Secrets, text } from "../settings.js";
import { describe } from "./handler.js";
import type { LookupCall, LookupNeed, Port } from "./port.js";
import { after } from "./timer.js";

/** What a lookup returns for a tenant that has its own token for Meta's `GET` challenge, or its own audience. */
export interface Credentials {
  secrets: Secrets;
  verifyToken?: string | null;
  audience?: string | number | null;
}

type Found = Secrets | Credentials | null;

/** Gives a tenant's secrets, or null if there is no such tenant. With no tenant it gets null. */
export type SecretsLookup = (tenant: string | null) => Found | PromiseLike<Found>;

/**
 * Calls the lookup if the core asks for that, and resolves when the request should be offered again:
 * once the call has ended, or after `waitMs`. A call that ends later still gives the core its answer.
 */
export function meet(
  { waitMs, call }: LookupNeed,
  lookup: SecretsLookup,
  port: Port,
): Promise<void> {
  return new Promise((resolve) => {
    const timer = after(waitMs, resolve);
    if (call) ask(call, lookup, port).then(() => resolve(clearTimeout(timer)));
  });
}

async function ask(call: LookupCall, lookup: SecretsLookup, port: Port): Promise<void> {
  try {
    port.supply(call, encode(await lookup(call.tenant)), false);
  } catch (error) {
    port.supply(call, describe(error), true);
  }
}

/** The JSON that the core reads: null, or a list of the secrets, verify token and audience. */
function encode(found: Found): string {
  if (found === null || found === undefined) return "null";
  if (typeof found !== "object" || !("secrets" in found))
    return JSON.stringify([keysOf(found), null, null]);
  refuseUnknown(found, ["secrets", "verifyToken", "audience"]);
  return JSON.stringify([
    keysOf(found.secrets),
    text("verifyToken", found.verifyToken),
    audienceOf(found.audience),
  ]);
}
