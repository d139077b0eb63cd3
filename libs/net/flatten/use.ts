/** What a transition's `.use(part)` means (S20). */
import type { Duration } from '../duration.js';
import type { Field, Frozen, Place, Put } from '../place.js';
import type { Result, UpdateContext, Waiting } from '../transition-types.js';
import type { Subnet } from './subnet.js';

/** What a transition may say about its use of a part. Each part lists those that it knows. */
export interface UseOptions<B = Readonly<Record<string, unknown>>, V = unknown> {
  /** How much of the limit a try takes: a whole number, by default 1. */
  cost?: (binding: B) => number;
  /** How much of the cost a try gives back when it ends. */
  refund?: (binding: B, result: Result<V>) => number;
  /** For how long nothing more may start after this try, as when a server has sent Retry-After. */
  rest?: (binding: B, result: Result<V>) => Duration | undefined;
  /** Whether the try counts as a failure. By default it does if it threw or timed out. */
  failed?: (binding: B, result: Result<V>) => boolean;
}

export interface UseContext {
  readonly binding: Readonly<Record<string, unknown>>;
  readonly now: number;
  /** To one of the use's `puts`. It stands even if the function throws afterwards. */
  put<T>(place: Place<T>, token: Put<NoInfer<T>>): void;
  /** As `put`, but tokens that differ only in this number may be added up into one. That is much quicker. */
  add<T>(place: Place<T>, token: Put<NoInfer<T>>, field: Field<NoInfer<T>>): void;
}

/** One transition's use of a part. Its functions are pure. The later two get the token that `start` returned. */
export interface Use<S = unknown> {
  /** A place with a `default`, of which the part's `key` picks the token. */
  readonly place: Place<S>;
  /** No try starts while the token lacks these values. */
  readonly when?: { readonly [F in Field<S>]?: S[F] };
  readonly puts?: readonly Place<unknown>[];
  /** Turns on the effect's option of this name. */
  readonly holdUntilEnded?: boolean;
  /** It is taken for a firing's first try, and kept until its last has ended. */
  readonly spansRetries?: boolean;
  /** Updates the token as a try starts. */
  start(token: Frozen<S>, context: UpdateContext<S> & Pick<UseContext, 'binding'>): Frozen<S> | Waiting;
  /** For a limit: what the dashboard and the metrics show of a key's token. */
  usage?(token: Frozen<S>): { readonly used: number; readonly limit: number };
  /** Called once the effect has begun. */
  launched?(token: Frozen<S>, context: UseContext): void;
  /** Called once the try has ended, however it did. */
  ended?(token: Frozen<S>, context: UseContext & { readonly result: Result<unknown> }): void;
}

/** A subnet that transitions can `use`. `K` is the field of their first token that picks the part's key. */
export interface Part<K extends string = never, O extends keyof UseOptions = never> extends Subnet {
  readonly key: K | undefined;
  readonly options?: readonly O[];
  use(options: Pick<UseOptions, O>): Use<object>;
}

/** The key that a part has if it names no field. */
export const WHOLE_NET = '';
