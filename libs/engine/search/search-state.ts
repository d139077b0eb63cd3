/** What the parts of the search for a binding share. `query.ts` runs it. */
import type { Limits } from '../../net/limits.js';
import type { PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Bucket, Cause } from '../bucket.js';
import type { DiskSearch } from '../disk/disk-search.js';
import type { Marking } from '../marking.js';
import type { Timers } from '../timers.js';
import type { Token } from '../token.js';
import type { PartialBinding } from './partial-binding.js';
import type { Step } from './plan.js';
import type { SkipStack } from './skip-stack.js';

/** Success. Any other result of a step is a conflict set: the arcs whose tokens caused the failure, one bit a slot. */
export const FOUND = -1;

/** How a search tells its partition of bindings that lack only tokens of keys which they name. See `look-ahead.ts`. */
export interface Fetching {
  /** `isFirst` says that the binding has no stand-in yet. */
  mayFetch(bucket: Bucket, key: unknown, isFirst: boolean): boolean;
  /**
   * The search's binding is whole, but for a stand-in from each of these buckets. Returns whether the search should pause,
   * so that the fetch can begin, and set its tokens here aside, before later bindings count on the same ones.
   */
  wish(search: Search, lacking: readonly Bucket[]): boolean;
}

/** Stores the tokens of places with a `default` as searches come to need them (S19). */
export interface DefaultTokens {
  /** Whether the key's token must be stored here now, since it is nowhere yet. Throws what should become an incident. */
  isDue(place: PlaceModel, key: unknown): boolean;
  /** Stores it, if it is due. */
  ensure(place: PlaceModel, key: unknown): void;
  /** The key's token, if it is due. */
  unstored(place: PlaceModel, key: unknown): Value | undefined;
  /** Keys may have come to this partition. */
  reset(): void;
}

export interface QueryContext {
  readonly now: number;
  readonly marking: Pick<Marking, 'diskOf'>;
  readonly timers: Timers;
  readonly limits: Limits;
  ownsKey(key: unknown): boolean;
  /** Called when a search needs tokens that another partition may hold. */
  lacks(bucket: Bucket): void;
  readonly fetching?: Fetching | undefined;
  readonly defaults?: DefaultTokens | undefined;
}

/** A search in progress. */
export interface Search {
  readonly transition: TransitionModel;
  readonly context: QueryContext;
  readonly partial: PartialBinding;
  /** What must change for the failures so far to end. */
  readonly causes: Cause[];
  readonly skipped: SkipStack;
  /** The part of the last conflict set where the individual token matters, as to a guard, and not just its joined fields. */
  readonly exact: number;
  readonly disk: DiskSearch | undefined;
  /** Whether `interrupt` has been called, or the search pauses for a wish or for a default token. */
  readonly isInterrupted: boolean;
  /** Runs the steps from `at` on. Returns `FOUND` or a conflict set. */
  solve(at: number): number;
  /** Tries the arc's candidates in order. `countReads` are the arcs that its count or its keys were computed from. */
  bindArc(step: Step, size: number, countReads: number): number;
  /** Binds one token, and runs the steps after this one. */
  tryToken(step: Step, token: Token): number;
  /** No candidate of the bucket has passed. Returns the conflict set. */
  exhausted(step: Step, bucket: Bucket, size: number, conflicts: number, exact: number): number;
  /** Ends the search, to be started again once `load` has run, or in the next step. Returns `FOUND`, which unwinds it. */
  interrupt(load: (() => void) | 'next step'): number;
  /** The arc's oldest token has yet to wait until this time. */
  sleepUntil(time: number): void;
  /** Sets `exact`, and returns `conflicts`. */
  fail(conflicts: number, exact: number): number;
  /** Ends the search with a binding of the first `depth` arcs, which will become an incident. Returns `FOUND`. */
  foundFault(depth: number, fault: string): number;
}
