/**
 * The search for a transition's next binding: backtracking with conflict-directed backjumping.
 *
 * It binds the arcs in order, best token first. A failure returns its *conflict set*: the arcs whose tokens caused it.
 * The search jumps back over all other arcs, since other tokens there would fail in the same way. If the set is one arc
 * alone, that arc's tokens are parked (see `bucket.ts`) until the cause changes. So a blocked token is looked at once,
 * and then costs nothing.
 */
import { messageOf } from '../net/errors.js';
import type { ArcModel, TransitionModel, Value } from '../net/model.js';
import type { ArcIndex } from './arc-index.js';
import { Bucket, type Cause, Group, type Searcher, WaitQueue } from './bucket.js';
import type { DiskSearch } from './disk/disk-search.js';
import { bindFromDisk, probeOf } from './disk/later-arcs.js';
import { valueAt } from './join-key.js';
import { PartialBinding } from './partial-binding.js';
import { ask, checkedCount, plan, type Step } from './plan.js';
import { FOUND, type QueryContext, type Search } from './search-state.js';
import { SkipStack } from './skip-stack.js';
import { tryGroup } from './subsets.js';
import { type Entry, NOT_RESIDENT, oldestOf, type Token } from './token.js';

/** One transition's search. It keeps an index for each arc, and after a failure sleeps until one of them changes. */
export class Query implements Searcher, Search {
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
  /** Given if it has an arc on a disk place. */
  disk: DiskSearch | undefined = undefined;
  /** After a `find` that failed: it has read as much as one step may, and there may still be a binding. */
  unfinished = false;
  /** Whether `peek` has found a binding. Its tokens should stay in memory, or finding it again might take several steps. */
  isHeldBack = false;
  /** Whether a guard has refused a binding, or a count has been computed. Other code might decide otherwise. */
  dependsOnCode = false;

  private readonly steps: readonly Step[];
  // These three are public only for `subsets.ts`. `Search` describes them.
  readonly causes: Cause[] = [];
  readonly skipped = new SkipStack();
  exact = 0;

  constructor(
    readonly transition: TransitionModel,
    readonly context: QueryContext,
  ) {
    this.partial = new PartialBinding(transition.arcs);
    this.steps = plan(transition, this, this.partial, context);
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

  /** After `find`: for each arc that drains a pool (see `Step.drains`), its bucket and the time of its oldest bound token. */
  *drained(): Generator<{ bucket: Bucket; since: number }> {
    for (const step of this.steps) {
      const tokens = step.drains && step.depth < this.depth ? [this.partial.tokens[step.depth]!].flat() : [];
      if (tokens.length === 0) continue;
      const bucket = step.index!.bucketFor(this.partial.values);
      this.recordDemand(step, bucket, tokens.length);
      yield { bucket, since: oldestOf(tokens) };
    }
  }

  wake(): void {
    this.awake = true;
  }

  changed(arc: ArcModel, value: Value): void {
    this.disk?.firstArc?.changed(arc, value);
  }

  wakeRange(name: string): void {
    this.disk?.firstArc?.wake(name);
  }

  sleepsOn(bucket: Bucket): boolean {
    return this.causes.includes(bucket);
  }

  /** Looks for the first enabled binding (S15). It locks no token, so the caller need not fire what it finds. */
  find(): boolean {
    this.isHeldBack = false;
    if (this.disk ? this.searchWithDisk(this.disk) : this.search()) return true;
    if (this.unfinished) return false;
    this.awake = false;
    for (const cause of this.causes) this.reportShortage(cause);
    return false;
  }

  /** As `find`, for a caller that will not fire the binding and may ask again. */
  peek(): boolean {
    this.isHeldBack = this.find();
    return this.isHeldBack;
  }

  private search(): boolean {
    if (this.causes.length > 0) this.causes.length = 0;
    this.fault = undefined;
    this.thrown = undefined;
    this.searches++;
    return this.solve(0) === FOUND;
  }

  private searchWithDisk(disk: DiskSearch): boolean {
    disk.begin();
    for (this.unfinished = false; this.search(); ) {
      if (disk.pending === undefined) {
        // Loading a token asks the first arc's guards, which use `partial`, so the binding is put back afterwards.
        const { bound } = this;
        for (const token of bound.flat())
          if (token.position === NOT_RESIDENT) this.context.marking.diskOf(token.place)!.load(token);
        if (bound[0] && 'id' in bound[0]) this.partial.bind(0, bound[0]);
        return true;
      }
      this.unfinished = !disk.resume();
      if (this.unfinished) break;
    }
    return false;
  }

  interrupt(load: (() => void) | 'next step'): number {
    this.disk!.pending = load;
    return FOUND;
  }

  solve(at: number): number {
    if (at === this.steps.length) {
      this.depth = this.transition.arcs.length;
      return FOUND;
    }
    const step = this.steps[at]!;
    if (step.guard) return step.prechecked ? this.solve(at + 1) : this.passGuard(at, step);
    const { arc } = step.index!;
    if (arc.slot < 0) return this.passUnless(at, step);
    if (arc.count) return this.bindCounted(at, step);
    return step.disk ? bindFromDisk(this, at, step, 1, 0) : this.bindArc(at, step, 1, 0);
  }

  private passGuard(at: number, step: Step): number {
    this.partial.reads = 0;
    try {
      if (!ask(step.guard!, step.view)) {
        this.dependsOnCode = true;
        return this.fail(this.partial.reads, this.partial.reads);
      }
    } catch (error) {
      if (this.partial.stopWatching()) return this.passGuard(at, step);
      this.thrown = error;
      return this.foundFault(step.depth, `Guard '${step.guard!.name}' threw: ${messageOf(error)}`);
    }
    return this.solve(at + 1);
  }

  private passUnless(at: number, step: Step): number {
    const { values } = this.partial;
    const index = step.index!;
    const isBlocked = index.existing(values)?.present || step.disk?.hasAbsent(step.lookup!, probeOf(index.arc, values));
    if (!isBlocked) return this.solve(at + 1);
    this.causes.push(index.bucketFor(values));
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
      return this.foundFault(step.depth, messageOf(error));
    }
    const { reads } = this.partial;
    this.dependsOnCode ||= arc.count!.kind === 'computed';
    if (size > 0) return step.disk ? bindFromDisk(this, at, step, size, reads) : this.bindArc(at, step, size, reads);
    this.partial.bindList(slot, []);
    const failure = this.solve(at + 1);
    const bit = 1 << slot;
    // The empty list was the only choice, so a conflict with it is really one with the arcs that the count read.
    return failure === FOUND || !(failure & bit) ? failure : this.fail((failure & ~bit) | reads, this.exact | reads);
  }

  /** Tries the arc's candidates in order. `countReads` are the arcs that its count was computed from. */
  private bindArc(at: number, step: Step, size: number, countReads: number): number {
    const { arc } = step.index!;
    const { causes, skipped } = this;
    const bit = 1 << arc.slot;
    const firstCause = causes.length;
    // Most joins find exactly one token. A bucket is then needed only if that token causes a failure, to park it.
    const sole = arc.count ? undefined : step.index!.soleCandidate(this.partial.values);
    const soleFailure = sole && this.tryToken(at, step, sole);
    if (sole && (soleFailure === FOUND || !(soleFailure! & bit))) return soleFailure!;
    const bucket = step.index!.bucketFor(this.partial.values);
    const skippedBefore = skipped.length;
    const disk = arc.slot === 0 ? this.disk : undefined;
    let conflicts = step.sources;
    let exact = 0;
    for (let entry = bucket.first(); entry; entry = bucket.first()) {
      const heap = entry.heap!;
      // The token is in a woken queue whose blocker is blocked again, so the whole queue goes back to waiting.
      if (heap !== bucket && heap.parent !== bucket && heap.parent instanceof WaitQueue && heap.parent.blocked) {
        this.reportShortage(heap.parent.blocker);
        heap.parent.moveTo(undefined);
        continue;
      }
      if (disk && !disk.allows(entry, arc.count && size)) return FOUND;
      const ownCauses = sole ? firstCause : causes.length;
      const failure =
        soleFailure ??
        (arc.count ? tryGroup(this, at, step, heap as Group, size, countReads) : this.tryToken(at, step, entry.token));
      if (failure === FOUND || !(failure & bit)) {
        if (failure !== FOUND && ownCauses > firstCause) causes.splice(firstCause, ownCauses - firstCause);
        skipped.restore(skippedBefore);
        return failure;
      }
      const perToken = !arc.count && (this.exact & bit) !== 0;
      if (failure === bit) {
        this.park(entry, bucket, perToken, causes.splice(ownCauses));
      } else {
        conflicts |= failure & ~bit;
        exact |= this.exact & ~bit;
        if (perToken) skipped.skipToken(entry);
        else skipped.skipGroup(heap);
      }
    }
    if (disk && !disk.allows(undefined, undefined)) return FOUND;
    skipped.restore(skippedBefore);
    // The arcs that the count read are in the conflict set: with other tokens there it might be 0, which needs no token.
    return this.exhausted(step, bucket, size, conflicts | countReads, exact | countReads);
  }

  exhausted(step: Step, bucket: Bucket, size: number, conflicts: number, exact: number): number {
    this.causes.push(bucket);
    bucket.need = bucket.arc.count?.kind === 'batch' ? 1 : size;
    if (step.borrows) this.recordDemand(step, bucket, size);
    return this.fail(conflicts, exact);
  }

  /** Notes on the bucket what would have to be borrowed for it. */
  private recordDemand(step: Step, bucket: Bucket, size: number): void {
    bucket.demand ??= { values: bucket.arc.joins.map(({ source }) => valueAt(source, this.partial.values)), need: 0 };
    bucket.demand.need = size + this.partial.countOf(step.samePlaceArcs);
  }

  tryToken(at: number, step: Step, token: Token): number {
    const { slot } = step.index!.arc;
    const holder = step.samePlaceArcs.length > 0 ? this.partial.holderOf(token, step.samePlaceArcs) : 0;
    if (holder) return this.fail(holder | (1 << slot), holder | (1 << slot));
    this.partial.bind(slot, token);
    return this.solve(at + 1);
  }

  private park(entry: Entry, bucket: Bucket, perToken: boolean, causes: readonly Cause[]): void {
    // With no cause, a guard refused this token on its own. Guards are pure, so it can leave the index for good.
    if (perToken && causes.length === 0) entry.heap!.evict(entry);
    else (perToken ? Group.isolate(entry, bucket) : (entry.heap as Group)).park(causes, this.context.timers);
    for (const cause of causes) this.reportShortage(cause);
  }

  /** Tells the partition, once, that a bucket of an arc that may borrow has too few tokens. */
  private reportShortage(cause: Cause): void {
    if (!(cause instanceof Bucket) || cause.demand === undefined || cause.short) return;
    cause.short = true;
    this.context.lacks(cause);
  }

  fail(conflicts: number, exact: number): number {
    this.exact = exact;
    return conflicts;
  }

  foundFault(depth: number, fault: string): number {
    this.depth = depth;
    this.fault = fault;
    return FOUND;
  }
}
