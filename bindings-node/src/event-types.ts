import type { WebhookEvent } from "./event.js";
import type { DavalEventMap, ProbaraEventMap } from "./events.js";

/** The body of each event type, by scheme. Merge a member in to type another scheme's events. */
export interface EventMaps {
  daval: DavalEventMap;
  probara: ProbaraEventMap;
}

type MapOf<S> = S extends keyof EventMaps ? EventMaps[S] : Record<never, never>;
type TypeOf<S> = keyof MapOf<S> & string;
type Prefix<Type> = Type extends `${infer Head}.${string}` ? `${Head}.*` : never;
type Matching<S, P> = Extract<TypeOf<S>, P extends `${infer Head}*` ? `${Head}${string}` : P>;
type Each<S, Type extends TypeOf<S>> = Type extends unknown
  ? WebhookEvent<MapOf<S>[Type], Type>
  : never;

/** An event type, a prefix such as `quotation.*`, or `*`. */
export type Pattern<S> = TypeOf<S> | Prefix<TypeOf<S>> | "*" | (string & {});

/** The events that a pattern matches, as a union on `type`. Types that are new pass through too. */
export type EventOf<S, P> = [Matching<S, P>] extends [never]
  ? WebhookEvent
  : Each<S, Matching<S, P>>;

/** The body of any event of a scheme. */
export type BodyOf<S> = S extends keyof EventMaps ? EventMaps[S][keyof EventMaps[S]] : unknown;
