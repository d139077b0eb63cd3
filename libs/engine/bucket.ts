/**
 * The parts of an arc's index, and how tokens that cannot fire are kept out of the search.
 *
 * A *bucket* holds the tokens that one arc could bind for one combination of joined values. Inside it, tokens that
 * later arcs cannot tell apart form a *group*. When a search finds that a group cannot be part of any binding, it
 * *parks* the group: takes it out of its bucket, and registers it with the buckets that made it fail. A parked group
 * costs nothing until one of those changes.
 */
import type { ArcModel, Value } from '../net/model.js';
import { END } from './disk/keys.js';
import { Heap, type HeapMember } from './heap.js';
import type { Table } from './table.js';
import type { Timer, Timers } from './timers.js';
import { Entry, oldestOf, type Token } from './token.js';

/** What must change before a failed search can succeed: a bucket's contents, or the clock reaching this time. */
export type Cause = Bucket | number;

/** What a bucket needs of the `Query` that it belongs to. */
export interface Searcher {
  awake: boolean;
  readonly searches: number;
  /** Whether the tokens that it lacks can be fetched by their keys. See `search/look-ahead.ts`. */
  readonly fetches: boolean;
  /** How many groups its indexes have. */
  groups: number;
  wake(): void;
  /** A later arc has more to offer where it joins this value. Tokens on disk that were parked for that must be woken. */
  changed(arc: ArcModel, value: Value): void;
  wakeRange(name: string): void;
  /** Whether the bucket is among the causes of its last failure. */
  sleepsOn(bucket: Bucket): boolean;
}

/** Parked groups of a first arc that all wait for the same number of tokens in the same bucket, and for nothing else. */
export class WaitQueue extends Heap {
  constructor(
    readonly blocker: Bucket,
    readonly need: number,
    descending: boolean,
  ) {
    super(descending);
  }

  /** Whether the bucket that they wait for is still sure to make all of them fail. */
  get blocked(): boolean {
    const { blocksAll, size, head, absentFrom, awaitsSearch } = this.blocker;
    if (awaitsSearch) return false;
    return blocksAll || (this.need > 1 && size === 1 && absentFrom === END && (head as Group).size < this.need);
  }
}

/** `waiting` groups have failed against the bucket's present contents. `woken` ones have yet to be tried again. */
interface QueuePair {
  waiting: WaitQueue;
  woken: WaitQueue;
}

/**
 * The candidates of one arc for one combination of joined values, best first. Its members are groups, or plain entries
 * if the arc needs no groups. The bucket of an `unless` arc has no members, and only counts.
 */
export class Bucket extends Heap {
  /** For an `unless` arc: how many matching tokens are present. */
  present = 0;
  groups: Table<Group> | undefined = undefined;
  /** Groups that belong here, parked or not. */
  groupCount = 0;
  /** Set once a search has reported too few tokens here, so that it reports only once. Cleared when the bucket changes. */
  short = false;
  /** Set to have one of the groups that wait here searched, although it is sure to fail. That shows what to fetch. */
  awaitsSearch = false;
  /** How many tokens the last search that failed here needed at least. */
  need = 1;
  /** For an arc that may borrow: the joined values, and how many tokens would satisfy the last search. */
  demand: { readonly values: readonly unknown[]; need: number } | undefined = undefined;

  /** The `FieldIndex`'s set that it was filled from, if there were several tokens. Its size is the cost of a refill. */
  filledFrom: ReadonlySet<Token> | undefined = undefined;

  /** For a later arc on a disk place: no token that is only on disk comes before this position. */
  absentFrom = END;
  /** Whether finding `absentFrom` took many reads, so that the bucket is worth keeping. */
  isCostly = false;

  /** The names of the first arc's ranges that wait here. See `disk/first-arc.ts`. */
  private ranges: Set<string> | undefined = undefined;
  /** One pair for each number of tokens that groups wait for. There are few such numbers. */
  private queues: readonly QueuePair[] = NO_QUEUES;
  /** The parked groups that wait here outside a queue. Most buckets only ever have one, which then needs no Set. */
  private watcher: Group | undefined = undefined;
  private watchers: Set<Group> | undefined = undefined;

  constructor(
    readonly arc: ArcModel,
    readonly searcher: Searcher,
    /** Stands for its joined values. A bucket that is dropped and made again has the same. */
    readonly joinKey: unknown,
  ) {
    super(arc.waitedMs === undefined && arc.place.order?.descending);
  }

  /** Whether a parked group or the search itself waits for this bucket to change. */
  get awaited(): boolean {
    const queued = this.queues.some(({ waiting, woken }) => waiting.size + woken.size > 0);
    const watched = this.watcher !== undefined || Boolean(this.watchers?.size) || this.ranges !== undefined;
    return queued || watched || this.searcher.sleepsOn(this);
  }

  /** Whether every binding that needs this bucket fails. */
  get blocksAll(): boolean {
    return this.arc.slot < 0 ? this.present > 0 : this.size === 0 && this.absentFrom === END;
  }

  /** Whether other groups wait here already, so that it pays to put the next one in a queue. */
  get contended(): boolean {
    return this.watcher !== undefined || this.queues.length > 0;
  }

  get unused(): boolean {
    return this.size === 0 && this.groupCount === 0 && this.present === 0 && !this.awaited;
  }

  /** Whether dropping it loses nothing: it has at most one token, no group is parked, and nothing waits for it. */
  get disposable(): boolean {
    const { head } = this;
    const groups = head instanceof Group ? head.size : 0;
    return this.size <= 1 && groups <= 1 && this.groupCount === groups && !this.awaited;
  }

  /** The best token's entry, found by descending through any queue and group. */
  first(): Entry | undefined {
    let member = this.head;
    for (let inner = member?.head; inner; inner = inner.head) member = inner;
    return member as Entry | undefined;
  }

  /**
   * Lets the groups that wait here be tried again. A whole queue rejoins the first arc's bucket as one member, and the
   * search removes it as one when this bucket blocks again. So a pool token that returns costs one try, however many
   * keys wait for it.
   */
  wake(): void {
    this.short = false;
    this.searcher.wake();
    if (this.ranges) this.wakeRanges(this.ranges);
    this.watcher?.resume();
    if (this.watchers?.size) for (const group of [...this.watchers]) group.resume();
    for (const queues of this.queues) {
      // The two are merged by moving the smaller into the larger.
      if (queues.waiting.size > queues.woken.size) [queues.waiting, queues.woken] = [queues.woken, queues.waiting];
      const { waiting, woken } = queues;
      waiting.moveTo(undefined);
      while (waiting.size > 0) (waiting.at(waiting.size - 1) as Group).moveTo(woken);
      if (woken.size > 0 && woken.parent === undefined) woken.moveTo((woken.head as Group).bucket);
    }
  }

  enqueue(group: Group): void {
    let queues = this.queues.find(({ waiting }) => waiting.need === this.need);
    if (!queues) {
      const queue = () => new WaitQueue(this, this.need, group.descending);
      queues = { waiting: queue(), woken: queue() };
      // Not a spread, whose result has room for 16 more.
      this.queues = this.queues.filter(({ waiting, woken }) => waiting.size + woken.size > 0).concat(queues);
    }
    group.moveTo(queues.waiting);
  }

  awaitedBy(range: string): void {
    this.ranges ??= new Set();
    this.ranges.add(range);
  }

  watch(group: Group): void {
    this.watcher ??= group;
    if (this.watcher === group) return;
    this.watchers ??= new Set();
    this.watchers.add(group);
  }

  unwatch(group: Group): void {
    if (this.watcher === group) this.watcher = undefined;
    this.watchers?.delete(group);
  }

  private wakeRanges(names: ReadonlySet<string>): void {
    this.ranges = undefined;
    for (const name of names) this.searcher.wakeRange(name);
  }
}

const NO_QUEUES: readonly QueuePair[] = [];
/** The key of a group that `isolate` made. */
const ISOLATED = Symbol('alone');

/** Tokens of a bucket that agree on every field that later arcs join on, and so fail or pass those joins together. */
export class Group extends Heap {
  private causes: readonly Cause[] | undefined = undefined;
  private timer: Timer | undefined = undefined;
  private knownOldest: number | undefined = undefined;
  /** Unlike `size`, this also counts tokens that a running search has skipped and will put back. */
  private members = 0;

  constructor(
    readonly bucket: Bucket,
    private readonly key: unknown,
  ) {
    super(bucket.descending);
    this.parent = bucket;
    bucket.groupCount++;
    bucket.searcher.groups++;
  }

  /** Moves a token to a group of its own, to be parked alone. A guard may refuse one token of a group and pass the others. */
  static isolate(entry: Entry, bucket: Bucket): Group {
    const heap = entry.heap!;
    if (heap instanceof Group && heap.key === ISOLATED) return heap;
    const group = new Group(bucket, ISOLATED);
    heap.evict(entry);
    group.members++;
    group.add(entry, entry.token.rank, entry.token.id);
    return group;
  }

  get isIsolated(): boolean {
    return this.key === ISOLATED;
  }

  /** What it waits for, if it is parked. */
  get parkedOn(): readonly Cause[] | undefined {
    const { parent } = this;
    return this.causes ?? (parent instanceof WaitQueue && parent.parent === undefined ? [parent.blocker] : undefined);
  }

  /** When its oldest token became available. Only batches need this, so it is computed on demand. */
  get oldest(): number {
    this.knownOldest ??= oldestOf(Array.from({ length: this.size }, (_, i) => (this.at(i) as Entry).token));
    return this.knownOldest;
  }

  admit(token: Token): void {
    this.members++;
    this.add(new Entry(token), token.rank, token.id);
    if (this.knownOldest !== undefined) this.knownOldest = Math.min(this.knownOldest, token.at);
  }

  /** Takes the group out of the search until one of the causes changes. */
  park(causes: readonly Cause[], timers: Timers): void {
    const [only] = causes;
    const { arc } = this.bucket;
    if (arc.slot === 0 && arc.count === undefined && causes.length === 1 && only instanceof Bucket && only.contended) {
      only.enqueue(this);
      return;
    }
    this.moveTo(undefined);
    this.causes = causes;
    let time = Infinity;
    for (const cause of causes) {
      if (typeof cause === 'number') time = Math.min(time, cause);
      else cause.watch(this);
    }
    if (time < Infinity) this.timer = timers.at(time, () => this.resume());
  }

  resume(): void {
    if (this.causes !== undefined) {
      this.forgetCauses();
      this.moveTo(this.bucket);
      const { arc, searcher } = this.bucket;
      if (arc.slot > 0 && this.head) searcher.changed(arc, (this.head as Entry).token.value);
    }
    this.bucket.wake();
  }

  override evict(member: HeapMember): void {
    this.remove(member);
    this.knownOldest = undefined;
    if (--this.members > 0) {
      // A parked batch failed with the group's first tokens. Those have changed, so it may pass now.
      if (this.bucket.arc.count?.kind === 'batch' && (member as Entry).token.state !== 'unloaded') this.resume();
      return;
    }
    this.forgetCauses();
    if (this.key !== ISOLATED) this.bucket.groups?.delete(this.key);
    this.bucket.groupCount--;
    this.bucket.searcher.groups--;
  }

  private forgetCauses(): void {
    if (this.causes === undefined) return;
    for (const cause of this.causes) if (typeof cause !== 'number') cause.unwatch(this);
    this.timer?.cancel();
    this.causes = undefined;
    this.timer = undefined;
  }
}
