/** The types that make a transition's mistakes compile errors. `test/nets/mistakes.ts` lists them. */
import type { Duration } from './duration.js';
import type { ErrorDetails } from './errors.js';
import type { RetryOptions } from './flatten/retry.js';
import type { Part, UseOptions } from './flatten/use.js';
import type { Field, Frozen, Many, OwnKey, Place, Put, Scalar } from './place.js';

/** The strings 'arc.field' for each scalar field of type `V` in the binding `B`. Lists cannot be joined on. */
type Path<B, V> = {
  [A in keyof B & string]: B[A] extends readonly unknown[]
    ? never
    : { [F in Field<B[A]>]: B[A][F] extends V ? `${A}.${F}` : never }[Field<B[A]>];
}[keyof B & string];
type Widened<V> = V extends string ? string : V extends number ? number : boolean;
/** Equalities with earlier arcs or constants, such as `{ id: 'order.to', state: { is: 'open' } }`. Each implies an index. */
type On<T, B> = { [F in Field<T>]?: Path<B, Widened<T[F]>> | { is: T[F] } };

interface ArcOptions<T, B> {
  on?: On<T, B>;
  /** Also match a token whose delay is not over: to cancel or change a timer. */
  early?: boolean;
}
/** Exactly so many tokens; or up to `max`, as soon as `max` are there or the first has waited `wait`. */
export type Count<B> = number | ((binding: B) => number) | { max: number; wait: Duration };

type Arcs = Record<string, Place<unknown> | Many<unknown> | OwnKey<unknown>>;
type Produced<O> = {
  [A in keyof O]: O[A] extends Many<infer T>
    ? readonly Put<T>[]
    : O[A] extends Place<infer T>
      ? Put<T>
      : O[A] extends OwnKey<infer T>
        ? Put<T>
        : never;
};

export interface EffectError extends ErrorDetails {
  readonly kind: 'threw' | 'timeout' | 'interrupted' | 'cancelled';
}
export type Result<V> = { ok: true; value: V } | { ok: false; error: EffectError };

export interface EffectContext {
  readonly signal: AbortSignal;
  /** The same for every try. */
  readonly idempotencyKey: string;
}
export interface TryContext extends EffectContext {
  /** Which try of a `retry` this is, from 1. */
  readonly attempt: number;
}
export interface EffectOptions<B> {
  timeout?: Duration | ((binding: B) => Duration);
  /** Most firings running at once in one partition. */
  concurrency?: number;
  /** After a crash: run the effect again (the default), or hand the outputs an 'interrupted' error. */
  onInterrupt?: 'rerun' | 'fail';
  /** After a time-out or a cancellation, keep the tokens until the effect has really ended. By default they go at once. */
  holdUntilEnded?: boolean;
  /** Tries again after a throw or a time-out. Only the last result reaches the outputs. */
  retry?: RetryOptions;
}

/** `id` is this firing's, unique in the net; `random` is seeded in a simulation. */
export interface FiringContext {
  readonly now: number;
  readonly id: string;
  random(): number;
}

/** A brand, so that only `to.NAME(…)` can make what `branch`'s function must return. */
declare const chosen: unique symbol;
interface Chosen {
  readonly [chosen]: true;
}

declare const waiting: unique symbol;
export interface Waiting {
  readonly [waiting]: true;
}

export interface UpdateContext<T> {
  readonly now: number;
  /** Changes the token to one that the arc no longer takes, and leaves the firing to start later. */
  wait(token: Frozen<T>): Waiting;
}

declare const transitionTypes: unique symbol;
/** Without type arguments it stands for any finished transition. */
export interface Transition<B = never, V = unknown> {
  readonly name: string;
  readonly [transitionTypes]: (binding: B) => V;
}

/** The fields by which a part can be keyed, if `F` is the transition's first token. */
type PartKey<F> = unknown extends F ? never : Field<F>;
type Using<B, V, O extends keyof UseOptions> = Pick<UseOptions<B, V>, O> & {
  /** Where the part's key comes from, if not from the first token. */
  key?: Path<B, Scalar>;
};

export interface Effected<B, V, F> extends Outputs<B, V, FiringContext & { readonly result: Result<V> }> {
  /** As before the effect, where its result's type is not yet known. */
  use<O extends keyof UseOptions = never>(
    part: Part<string, O>,
    options: Using<B, V, NoInfer<O>> & { key: string },
  ): Effected<B, V, F>;
  use<O extends keyof UseOptions = never>(
    part: Part<PartKey<F>, O>,
    options?: Using<B, V, NoInfer<O>>,
  ): Effected<B, V, F>;
}

export interface Outputs<B, V, C> {
  /** Ends the transition with one outcome, which puts a token (or, through `many`, a list) on each arc. */
  put<O extends Arcs, const R extends Produced<O>>(
    arcs: O,
    produce: (binding: B, context: C) => R & Record<Exclude<keyof R, keyof O>, never>,
  ): Transition<B, V>;
  /** Ends the transition with several outcomes, of which `choose` returns one through `to`. */
  branch<O extends Record<string, Arcs>>(
    outcomes: O,
    choose: (binding: B, context: C & { to: { [N in keyof O]: (tokens: Produced<O[N]>) => Chosen } }) => Chosen,
  ): Transition<B, V>;
}

type With<B, N extends string, T> = B & { readonly [K in N]: T };

type First<F, T> = unknown extends F ? T : F;
type Change<B, T> = (binding: B, context: UpdateContext<T>) => Frozen<T> | Waiting;

/** `B` is the binding so far, and `F` its first token. */
export interface Inputs<B, F = unknown> extends Outputs<B, never, FiringContext> {
  /** Binds a list of tokens, which the firing removes. */
  take<N extends string, T>(
    as: N,
    place: Place<T>,
    options: ArcOptions<T, B> & { count: Count<B> },
  ): Inputs<With<B, N, readonly Frozen<T>[]>, First<F, T>>;
  /** Binds one token from each of the keys that `keys` names, in that order, or none at all. A key that is named twice counts once. */
  take<N extends string, T>(
    as: N,
    place: Place<T>,
    options: ArcOptions<T, B> & { keys: (binding: B) => readonly Scalar[] },
  ): Inputs<With<B, N, readonly Frozen<T>[]>, First<F, T>>;
  /** Binds a token, which the firing removes. */
  take<N extends string, T>(
    as: N,
    place: Place<T>,
    options?: ArcOptions<T, B>,
  ): Inputs<With<B, N, Frozen<T>>, First<F, T>>;
  /** Binds an unlocked token, and leaves it where it is. */
  read<N extends string, T>(
    as: N,
    place: Place<T>,
    options?: ArcOptions<T, B>,
  ): Inputs<With<B, N, Frozen<T>>, First<F, T>>;
  /** Binds a key's token in a place with a `default`, and replaces it as the firing starts. The effect and outputs see the new one. */
  update<N extends string, T>(
    as: N,
    place: Place<T>,
    change: Change<With<B, N, Frozen<T>>, NoInfer<T>>,
  ): Inputs<With<B, N, Frozen<T>>, First<F, T>>;
  update<N extends string, T>(
    as: N,
    place: Place<T>,
    options: { on?: On<T, B> },
    change: Change<With<B, N, Frozen<T>>, NoInfer<T>>,
  ): Inputs<With<B, N, Frozen<T>>, First<F, T>>;
  /** Takes the part with the other arcs, all or nothing, and gives it back on every outcome. */
  use<O extends keyof UseOptions = never>(
    part: Part<string, O>,
    options: Using<B, unknown, NoInfer<O>> & { key: string },
  ): Inputs<B, F>;
  use<O extends keyof UseOptions = never>(
    part: Part<PartKey<F>, O>,
    options?: Using<B, unknown, NoInfer<O>>,
  ): Inputs<B, F>;
  /** Blocks the firing while a matching token of its own key is present. */
  unless<T>(place: Place<T>, options?: { on?: On<T, B> }): Inputs<B, F>;
  /** Cancels the running effect once a matching token of the firing's own key is present. The token stays. */
  cancelledBy<T>(place: Place<T>, options?: { on?: On<T, B> }): Inputs<B, F>;
  /** A pure, synchronous test of the arcs before it. */
  guard(name: string, holds: (binding: B) => boolean): Inputs<B, F>;
  /** Work in the outside world, run while the firing holds its tokens. */
  effect<V>(run: (binding: B, context: TryContext) => Promise<V>, options?: EffectOptions<B>): Effected<B, V, F>;
}
