/**
 * The search for a transition's next binding: backtracking with conflict-directed backjumping.
 *
 * It binds the arcs in order, best token first. A failure returns its *conflict set*: the arcs whose tokens caused it.
 * The search jumps back over all other arcs, since other tokens there would fail in the same way. If the set is one arc
 * alone, that arc's tokens are parked (see `bucket.ts`) until the cause changes. So a blocked token is looked at once,
 * and then costs nothing.
 */
import { isComputed } from '../../net/arcs.js';
import { messageOf } from '../../net/errors.js';
import type { ArcModel, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { ArcIndex } from '../arc-index.js';
import type { Bucket, Cause, Searcher } from '../bucket.js';
import type { DiskSearch } from '../disk/disk-search.js';
import { bindFromDisk } from '../disk/later-arcs.js';
import { probeOf, valueAt } from '../join-key.js';
import { NOT_RESIDENT, oldestOf, type Token } from '../token.js';
import { bindResident, reportShortage } from './candidates.js';
import { checkedKeys } from './key-lists.js';
import { LookAhead } from './look-ahead.js';
import { PartialBinding } from './partial-binding.js';
import { ask, checkedCount, plan, type Step } from './plan.js';
import { FOUND, type QueryContext, type Search } from './search-state.js';
import { SkipStack } from './skip-stack.js';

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
  readonly fetches: boolean;
  /** Given if it has an arc on a disk place. */
  disk: DiskSearch | undefined = undefined;
  /** After a `find` that failed: it has read as much as one step may, and there may still be a binding. */
  unfinished = false;
  /** After a `find` that failed: it has paused for a wish (see `Fetching.wish`), and there may still be a binding. */
  hasWished = false;
  /** After a `find` that failed: when a token's time to live ends. */
  wakesAt = Infinity;
  /** Whether `peek` has found a binding. Its tokens should stay in memory, or finding it again might take several steps. */
  isHeldBack = false;
  /** Whether a guard has refused a binding, or a count has been computed. Other code might decide otherwise. */
  dependsOnCode = false;

  /** The default token that the search has paused for. */
  private missing: readonly [PlaceModel, key: unknown] | undefined = undefined;
  private readonly steps: readonly Step[];
  private readonly lookAhead = new LookAhead(this);
  // These three are public only for the search's other files. `Search` describes them.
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
    this.fetches = this.steps.some((step) => step.fetches);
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

  get isInterrupted(): boolean {
    return this.hasWished || this.missing !== undefined || this.disk?.pending !== undefined;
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
    if (this.unfinished || this.hasWished) return false;
    this.awake = false;
    for (const cause of this.causes) reportShortage(this, cause);
    this.disk?.sleep(this.causes, this.context.timers, this);
    return false;
  }

  /** As `find`, for a caller that will not fire the binding and may ask again. */
  peek(): boolean {
    do this.isHeldBack = this.find();
    while (this.hasWished);
    return this.isHeldBack;
  }

  private search(): boolean {
    for (;;) {
      const isFound = this.searchOnce();
      const { missing } = this;
      if (!missing) return isFound;
      this.missing = undefined;
      this.context.defaults!.ensure(...missing);
    }
  }

  private searchOnce(): boolean {
    if (this.causes.length > 0) this.causes.length = 0;
    this.fault = undefined;
    this.thrown = undefined;
    this.hasWished = false;
    this.searches++;
    this.wakesAt = Infinity;
    return this.solve(0) === FOUND && !this.hasWished;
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
      if (this.partial.standIns) this.hasWished = this.context.fetching!.wish(this, this.lookAhead.lacking);
      this.depth = this.transition.arcs.length;
      return FOUND;
    }
    const step = this.steps[at]!;
    if (step.guard) return step.prechecked ? this.solve(at + 1) : this.passGuard(at, step);
    const { arc } = step.index!;
    if (arc.slot < 0) return this.passUnless(at, step);
    return arc.count || step.keyList ? this.bindCounted(at, step) : this.bindArc(step, 1, 0);
  }

  private passGuard(at: number, step: Step): number {
    this.partial.reads = 0;
    try {
      // A guard that reads a stand-in is asked again when the real token is here.
      if (!ask(step.guard!, step.view) && !(this.partial.reads & this.partial.standIns)) {
        this.dependsOnCode = true;
        return this.fail(this.partial.reads, this.partial.reads);
      }
    } catch (error) {
      if (this.partial.standIns) return this.solve(at + 1);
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
    const { slot } = step.index!.arc;
    const arc = this.transition.arcs[slot]!;
    this.partial.reads = 0;
    let keys: Scalar[] | undefined;
    let size: number;
    try {
      keys = step.keyList && checkedKeys(arc, step.view);
      size = keys?.length ?? checkedCount(this.transition, arc, step.view, this.context.limits);
    } catch (error) {
      if (this.partial.stopWatching()) return this.bindCounted(at, step);
      return this.foundFault(step.depth, messageOf(error));
    }
    const { reads } = this.partial;
    this.dependsOnCode ||= isComputed(arc);
    if (size > 0) return keys ? step.keyList!.bind(this, step, keys, reads) : this.bindArc(step, size, reads);
    this.partial.bindList(slot, []);
    const failure = this.solve(at + 1);
    const bit = 1 << slot;
    // The empty list was the only choice, so a conflict with it is really one with the arcs that the count read.
    return failure === FOUND || !(failure & bit) ? failure : this.fail((failure & ~bit) | reads, this.exact | reads);
  }

  bindArc(step: Step, size: number, countReads: number): number {
    return step.disk ? bindFromDisk(this, step, size, countReads) : bindResident(this, step, size, countReads);
  }

  exhausted(step: Step, bucket: Bucket, size: number, conflicts: number, exact: number): number {
    const { place } = bucket.arc;
    try {
      const key = place.defaults && probeOf(bucket.arc, this.partial.values)[place.key!];
      if (key !== undefined && this.context.defaults?.isDue(place, key)) this.missing = [place, key];
    } catch (error) {
      return this.foundFault(step.depth, messageOf(error));
    }
    if (this.missing) return FOUND;
    if (step.borrows) this.recordDemand(step, bucket, size);
    const later = step.fetches ? this.lookAhead.past(step, bucket, size) : undefined;
    if (later !== undefined) return later;
    this.causes.push(bucket);
    bucket.awaitsSearch = false;
    bucket.need = bucket.arc.count?.kind === 'batch' ? 1 : size;
    return this.fail(conflicts, exact);
  }

  /** Notes on the bucket what would have to be borrowed for it. */
  private recordDemand(step: Step, bucket: Bucket, size: number): void {
    bucket.demand ??= { values: bucket.arc.joins.map(({ source }) => valueAt(source, this.partial.values)), need: 0 };
    bucket.demand.need = size + this.partial.countOf(step.samePlaceArcs);
  }

  tryToken(step: Step, token: Token): number {
    const { slot } = step.index!.arc;
    const holder = step.samePlaceArcs.length > 0 ? this.partial.holderOf(token, step.samePlaceArcs) : 0;
    if (holder) return this.fail(holder | (1 << slot), holder | (1 << slot));
    if (step.keyList) return step.keyList.add(this, step, token);
    this.partial.bind(slot, token);
    return this.solve(step.at + 1);
  }

  sleepUntil(time: number): void {
    this.wakesAt = time;
  }

  fail(conflicts: number, exact: number): number {
    this.exact = exact;
    return conflicts;
  }

  foundFault(depth: number, fault: string): number {
    this.depth = depth;
    // A binding with a stand-in is never handed out. The fault is found again once the real token is here.
    if (!this.partial.standIns) this.fault = fault;
    return FOUND;
  }
}
