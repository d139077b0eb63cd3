/**
 * A transition as a query that is kept up to date.
 *
 * The search binds arcs in order, best token first. A failure says which arcs it rests on. The search jumps back over
 * the others, and where a failure rests on one arc alone it parks that arc's tokens until its cause changes. So each
 * blocked token is looked at once, and then costs nothing.
 */
import { messageOf } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { TransitionModel } from '../net/model.js';
import type { ArcIndex } from './arc-index.js';
import { Bucket, type Cause, Group, Queue, type Searcher } from './bucket.js';
import { valueAt } from './join-key.js';
import { PartialBinding } from './partial-binding.js';
import { ask, checkedCount, plan, type Step } from './plan.js';
import { batches, combinations } from './subsets.js';
import type { Timers } from './timers.js';
import { type Entry, oldestOf, type Token } from './token.js';
import { Trail } from './trail.js';

export interface QueryContext {
  readonly now: number;
  readonly timers: Timers;
  readonly limits: Limits;
  ownsKey(key: unknown): boolean;
  /** A search needs tokens that another partition may hold. */
  lacks(bucket: Bucket): void;
}

/** Any other result of a search is a failure: the arcs that it rests on, one bit a slot. */
const FOUND = -1;

export class Query implements Searcher {
  /** False while nothing has changed since a search failed. */
  awake = true;
  searches = 0;
  groups = 0;
  /** After `find`: the binding, of which the first `depth` arcs count. */
  readonly partial: PartialBinding;
  depth = 0;
  /** After `find`: why the binding is an incident, not a firing (S10). */
  fault: string | undefined = undefined;
  /** With a fault: what the guard threw. */
  thrown: unknown = undefined;
  readonly indexes: readonly ArcIndex[];
  readonly drains: boolean;

  private readonly steps: readonly Step[];
  private readonly causes: Cause[] = [];
  private readonly trail = new Trail();
  /** Of the arcs that the last failure rests on, those where the very token matters, not just its joined fields. */
  private exact = 0;

  constructor(
    readonly transition: TransitionModel,
    private readonly context: QueryContext,
  ) {
    this.partial = new PartialBinding(transition.arcs);
    this.steps = plan(transition, this, this.partial, (key) => context.ownsKey(key));
    this.indexes = this.steps.flatMap((step) => step.index ?? []);
    this.drains = this.steps.some((step) => step.drains);
  }

  /** After `find`: the tokens of the binding, by slot. */
  get bound(): (Token | readonly Token[])[] {
    return this.partial.tokens.slice(0, this.depth);
  }

  /** After `find`: the binding's key. Null for the home key, and undefined for a fault that came before the key's arc. */
  get key(): unknown {
    const { key } = this.transition;
    return key ? (key.slot < this.depth ? valueAt(key, this.partial.values) : undefined) : null;
  }

  /** After `find`: the buckets of the pools that the binding drains, and since when its tokens have been there. */
  *drained(): Generator<{ bucket: Bucket; since: number }> {
    for (const step of this.steps) {
      const tokens = step.drains && step.depth < this.depth ? [this.partial.tokens[step.depth]!].flat() : [];
      if (tokens.length === 0) continue;
      const bucket = step.index!.bucketFor(this.partial.values);
      this.wishFor(step, bucket, tokens.length);
      yield { bucket, since: oldestOf(tokens) };
    }
  }

  wake(): void {
    this.awake = true;
  }

  sleepsOn(bucket: Bucket): boolean {
    return this.causes.includes(bucket);
  }

  /** Looks for the first enabled binding (S15). It changes no token, so it may be asked just to know. */
  find(): boolean {
    if (this.causes.length > 0) this.causes.length = 0;
    this.fault = undefined;
    this.thrown = undefined;
    this.searches++;
    if (this.solve(0) === FOUND) return true;
    this.awake = false;
    for (const cause of this.causes) this.report(cause);
    return false;
  }

  private solve(at: number): number {
    if (at === this.steps.length) {
      this.depth = this.transition.arcs.length;
      return FOUND;
    }
    const step = this.steps[at]!;
    if (step.guard) return step.passed ? this.solve(at + 1) : this.passGuard(at, step);
    const { arc } = step.index!;
    if (arc.slot < 0) return this.passUnless(at, step);
    return arc.count ? this.bindCounted(at, step) : this.bindArc(at, step, 1, 0);
  }

  private passGuard(at: number, step: Step): number {
    this.partial.reads = 0;
    try {
      if (!ask(step.guard!, step.view)) return this.fail(this.partial.reads, this.partial.reads);
    } catch (error) {
      if (this.partial.stopWatching()) return this.passGuard(at, step);
      this.thrown = error;
      return this.raise(step.depth, `Guard '${step.guard!.name}' threw: ${messageOf(error)}`);
    }
    return this.solve(at + 1);
  }

  private passUnless(at: number, step: Step): number {
    const bucket = step.index!.existing(this.partial.values);
    if (!bucket?.present) return this.solve(at + 1);
    this.causes.push(bucket);
    return this.fail(step.sources, 0);
  }

  private bindCounted(at: number, step: Step): number {
    const { arc } = step.index!;
    const { slot } = arc;
    this.partial.reads = 0;
    let size: number;
    try {
      size = checkedCount(this.transition, arc, step.view, this.context.limits);
    } catch (error) {
      if (this.partial.stopWatching()) return this.bindCounted(at, step);
      return this.raise(step.depth, messageOf(error));
    }
    const { reads } = this.partial;
    if (size > 0) return this.bindArc(at, step, size, reads);
    this.partial.bindList(slot, []);
    const failure = this.solve(at + 1);
    const bit = 1 << slot;
    return failure === FOUND || !(failure & bit) ? failure : this.fail((failure & ~bit) | reads, this.exact | reads);
  }

  /** Tries the arc's candidates in order. `sized` are the arcs that its count was computed from. */
  private bindArc(at: number, step: Step, size: number, sized: number): number {
    const { arc } = step.index!;
    const { causes, trail } = this;
    const bit = 1 << arc.slot;
    const firstCause = causes.length;
    // Most joins find one token and go on. Only a failure that rests on it needs a bucket to remember that.
    const sole = arc.count ? undefined : step.index!.sole(this.partial.values);
    const soleFailure = sole && this.tryToken(at, step, sole);
    if (sole && (soleFailure === FOUND || !(soleFailure! & bit))) return soleFailure!;
    const bucket = step.index!.bucketFor(this.partial.values);
    const trailStart = trail.length;
    let rests = step.sources;
    let exact = 0;
    for (let entry = bucket.first(); entry; entry = bucket.first()) {
      const line = entry.line!;
      if (line !== bucket && line.home !== bucket && line.home instanceof Queue && line.home.blocked) {
        this.report(line.home.blocker);
        line.home.moveTo(undefined);
        continue;
      }
      const ownCauses = sole ? firstCause : causes.length;
      const failure =
        soleFailure ??
        (arc.count ? this.tryGroup(at, step, line as Group, size, sized) : this.tryToken(at, step, entry.token));
      if (failure === FOUND || !(failure & bit)) {
        if (failure !== FOUND && ownCauses > firstCause) causes.splice(firstCause, ownCauses - firstCause);
        trail.restore(trailStart);
        return failure;
      }
      const alone = !arc.count && (this.exact & bit) !== 0;
      if (failure === bit) {
        this.park(entry, bucket, alone, causes.splice(ownCauses));
      } else {
        rests |= failure & ~bit;
        exact |= this.exact & ~bit;
        if (alone) trail.skipToken(entry);
        else trail.skipGroup(line);
      }
    }
    trail.restore(trailStart);
    causes.push(bucket);
    bucket.need = arc.count?.kind === 'batch' ? 1 : size;
    if (step.borrows) this.wishFor(step, bucket, size);
    // Another count might be 0, which needs no token at all.
    return this.fail(rests | sized, exact | sized);
  }

  private wishFor(step: Step, bucket: Bucket, size: number): void {
    bucket.wish ??= { values: bucket.arc.joins.map(({ source }) => valueAt(source, this.partial.values)), need: 0 };
    bucket.wish.need = size + this.partial.countOf(step.rivals);
  }

  private tryToken(at: number, step: Step, token: Token): number {
    const { slot } = step.index!.arc;
    const rival = step.rivals.length > 0 ? this.partial.holderOf(token, step.rivals) : 0;
    if (rival) return this.fail(rival | (1 << slot), rival | (1 << slot));
    this.partial.bind(slot, token);
    return this.solve(at + 1);
  }

  /** Tries the subsets of one group for a counted arc, for as long as the choice among them matters. */
  private tryGroup(at: number, step: Step, group: Group, size: number, sized: number): number {
    const { as, slot, count } = step.index!.arc;
    const bit = 1 << slot;
    const waitMs = count?.kind === 'batch' ? count.waitMs : undefined;
    if (group.size < size) {
      if (waitMs === undefined) return this.fail(bit | sized, bit | sized);
      if (!this.hasWaited(group.oldest, waitMs)) return this.fail(bit, bit);
    }
    const trailStart = this.trail.length;
    const firstCause = this.causes.length;
    const rivals = this.partial.boundIn(group, step.rivals);
    const total = group.size - rivals.count;
    const drawn: Token[] = [];
    let rests = bit | sized | rivals.slots;
    let exact = rests;
    let tries = 0;
    const { subsetsPerSearch } = this.context.limits;
    const choices = waitMs === undefined ? combinations(total, size) : this.batchesOf(step, group, total, size, waitMs);
    for (const positions of choices) {
      while (drawn.length <= positions.at(-1)!) {
        const entry = group.head as Entry;
        this.trail.skipToken(entry);
        if (this.partial.holderOf(entry.token, step.rivals) === 0) drawn.push(entry.token);
      }
      const tokens = positions.map((position) => drawn[position]!);
      const early = waitMs !== undefined && tokens.length < size && !this.hasWaited(oldestOf(tokens), waitMs);
      this.partial.bindList(slot, tokens);
      const ownCauses = this.causes.length;
      const failure = early ? this.fail(bit, bit) : this.solve(at + 1);
      if (failure === FOUND || !(this.exact & bit)) {
        if (failure !== FOUND) this.causes.splice(firstCause, ownCauses - firstCause);
        this.trail.restore(trailStart);
        return failure;
      }
      if (++tries > subsetsPerSearch) {
        this.trail.restore(trailStart);
        // The incident holds a whole batch, or the rest would be searched again at once.
        if (waitMs !== undefined) this.partial.bindList(slot, drawn.slice(0, size));
        const tried = `The limit subsetsPerSearch (${subsetsPerSearch}) was reached: no choice for arc '${as}' passed`;
        return this.raise(slot + 1, `${tried} what follows it. Narrow the arc with on, or raise the limit.`);
      }
      rests |= failure;
      exact |= this.exact;
      if (this.causes.length > firstCause + 64) this.causes.push(...new Set(this.causes.splice(firstCause)));
    }
    this.trail.restore(trailStart);
    return this.fail(rests, exact);
  }

  private *batchesOf(step: Step, group: Group, size: number, max: number, waitMs: number): Iterable<readonly number[]> {
    const { partial, transition } = this;
    const { slot, place } = step.index!.arc;
    const bit = 1 << slot;
    const { oldest } = group;
    const { now, limits } = this.context;
    // Which tokens it takes decides which are left for a later arc on the same place.
    const hasRivals = transition.arcs.some((arc) => arc.place === place && arc.slot > slot);
    partial.watched |= bit;
    partial.opened &= ~bit;
    const sizes = { min: oldest + waitMs <= now ? 1 : max, max };
    yield* batches(size, sizes, limits.subsetsPerSearch, () => hasRivals || (partial.opened & bit) !== 0);
    if (sizes.min > 1) this.causes.push(oldest + waitMs);
  }

  /** Whether a batch that is not full may go. If not, the time when it may becomes a cause. */
  private hasWaited(oldest: number, waitMs: number): boolean {
    if (oldest + waitMs <= this.context.now) return true;
    this.causes.push(oldest + waitMs);
    return false;
  }

  private park(entry: Entry, bucket: Bucket, alone: boolean, causes: readonly Cause[]): void {
    // With no cause, a guard refused the token whatever else is bound, and always will.
    if (alone && causes.length === 0) entry.line!.evict(entry);
    else (alone ? Group.isolate(entry, bucket) : (entry.line as Group)).park(causes, this.context.timers);
    for (const cause of causes) this.report(cause);
  }

  private report(cause: Cause): void {
    if (!(cause instanceof Bucket) || cause.wish === undefined || cause.short) return;
    cause.short = true;
    this.context.lacks(cause);
  }

  private fail(rests: number, exact: number): number {
    this.exact = exact;
    return rests;
  }

  private raise(depth: number, fault: string): number {
    this.depth = depth;
    this.fault = fault;
    return FOUND;
  }
}
