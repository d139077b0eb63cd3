/**
 * Where tokens wait, and why.
 *
 * A bucket holds the tokens that one arc could bind for one set of joined values. When a search finds that a group of
 * tokens cannot go on, the group is parked on the buckets that stopped it, and costs nothing until one of them changes.
 */
import type { ArcModel } from '../net/model.js';
import { Heap, type HeapMember } from './heap.js';
import type { Table } from './table.js';
import type { Timer, Timers } from './timers.js';
import { Entry, oldestOf, type Token } from './token.js';

/** What could end a failure: a change to a bucket, or the coming of a time. */
export type Cause = Bucket | number;

/** The search that a bucket serves. */
export interface Searcher {
  readonly awake: boolean;
  readonly searches: number;
  /** How many groups its indexes have. */
  groups: number;
  wake(): void;
  sleepsOn(bucket: Bucket): boolean;
}

/** Groups of a first arc that wait for one bucket alone, and need the same number of its tokens. */
export class Queue extends Heap {
  constructor(
    readonly blocker: Bucket,
    readonly need: number,
    descending: boolean,
  ) {
    super(descending);
  }

  /** Whether the bucket stops every one of them. */
  get blocked(): boolean {
    const { arc, present, size, head } = this.blocker;
    if (arc.slot < 0) return present > 0;
    return size === 0 || (this.need > 1 && size === 1 && (head as Group).size < this.need);
  }
}

/** Those that have seen all that is in the bucket, and those that have yet to try again. */
interface Queues {
  waiting: Queue;
  woken: Queue;
}

export class Bucket extends Heap {
  /** For an `unless` arc: how many matching tokens are present. */
  present = 0;
  groups: Table<Group> | undefined = undefined;
  /** Groups that belong here, parked or not. */
  groupCount = 0;
  /** Set when a search has seen all that is here and needs more, until something arrives. */
  short = false;
  /** How many tokens the last search that failed here needed at least. */
  need = 1;
  /** For an arc that may borrow: the joined values, and how many tokens would satisfy the last search. */
  wish: { readonly values: readonly unknown[]; need: number } | undefined = undefined;

  /** The catalogue's tokens that it was filled from, if they were several. */
  crowd: ReadonlySet<Token> | undefined = undefined;

  /** One for each need, of which there are few. */
  private queues: readonly Queues[] = NO_QUEUES;
  /** Most buckets are one key's, and never have a second group waiting. That one needs no queue and no Set. */
  private watcher: Group | undefined = undefined;
  private watchers: Set<Group> | undefined = undefined;

  constructor(
    readonly arc: ArcModel,
    readonly searcher: Searcher,
  ) {
    super(arc.place.order?.descending);
  }

  get awaited(): boolean {
    const queued = this.queues.some(({ waiting, woken }) => waiting.size + woken.size > 0);
    return queued || this.watcher !== undefined || Boolean(this.watchers?.size) || this.searcher.sleepsOn(this);
  }

  /** Whether one more group that waits here would have company. */
  get popular(): boolean {
    return this.watcher !== undefined || this.queues.length > 0;
  }

  get unused(): boolean {
    return this.size === 0 && this.groupCount === 0 && this.present === 0 && !this.awaited;
  }

  /** Whether it has at most one token, which is not parked, and nobody waits for more. */
  get plain(): boolean {
    const { head } = this;
    const groups = head instanceof Group ? head.size : 0;
    return this.size <= 1 && groups <= 1 && this.groupCount === groups && !this.awaited;
  }

  first(): Entry | undefined {
    let member = this.head;
    for (let inner = member?.head; inner; inner = inner.head) member = inner;
    return member as Entry | undefined;
  }

  /**
   * Lets those who wait try again. The queue rejoins the first arc's line as one member, and the search takes it out
   * as one when this bucket blocks again. So a pool token going back and forth wakes one key, however many wait.
   */
  wake(): void {
    this.short = false;
    this.searcher.wake();
    this.watcher?.resume();
    if (this.watchers?.size) for (const group of [...this.watchers]) group.resume();
    for (const queues of this.queues) {
      if (queues.waiting.size > queues.woken.size) [queues.waiting, queues.woken] = [queues.woken, queues.waiting];
      const { waiting, woken } = queues;
      waiting.moveTo(undefined);
      while (waiting.size > 0) (waiting.at(waiting.size - 1) as Group).moveTo(woken);
      if (woken.size > 0 && woken.home === undefined) woken.moveTo((woken.head as Group).bucket);
    }
  }

  enqueue(group: Group): void {
    let queues = this.queues.find(({ waiting }) => waiting.need === this.need);
    if (!queues) {
      const queue = () => new Queue(this, this.need, group.descending);
      queues = { waiting: queue(), woken: queue() };
      // Not a spread, whose result has room for 16 more.
      this.queues = this.queues.filter(({ waiting, woken }) => waiting.size + woken.size > 0).concat(queues);
    }
    group.moveTo(queues.waiting);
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
}

const NO_QUEUES: readonly Queues[] = [];
const ALONE = Symbol('alone');

/** Tokens of a bucket that agree on every field that later arcs join on, and so fail or pass those joins together. */
export class Group extends Heap {
  private causes: readonly Cause[] | undefined = undefined;
  private timer: Timer | undefined = undefined;
  private knownOldest: number | undefined = undefined;
  /** Unlike `size`, it counts the tokens that a search has stepped over, which will come back. */
  private members = 0;

  constructor(
    readonly bucket: Bucket,
    private readonly key: unknown,
  ) {
    super(bucket.descending);
    this.home = bucket;
    bucket.groupCount++;
    bucket.searcher.groups++;
  }

  /** Gives a token a group of its own, for a failure that rests on the token itself, as a guard's does. */
  static isolate(entry: Entry, bucket: Bucket): Group {
    const line = entry.line!;
    if (line instanceof Group && line.key === ALONE) return line;
    const group = new Group(bucket, ALONE);
    line.evict(entry);
    group.members++;
    group.add(entry, entry.token.rank, entry.token.id);
    return group;
  }

  /** When the token that has been here longest became available. Only a batch asks. */
  get oldest(): number {
    this.knownOldest ??= oldestOf(Array.from({ length: this.size }, (_, i) => (this.at(i) as Entry).token));
    return this.knownOldest;
  }

  admit(token: Token): void {
    this.members++;
    this.add(new Entry(token), token.rank, token.id);
    if (this.knownOldest !== undefined) this.knownOldest = Math.min(this.knownOldest, token.at);
  }

  park(causes: readonly Cause[], timers: Timers): void {
    const [only] = causes;
    const { arc } = this.bucket;
    if (arc.slot === 0 && arc.count === undefined && causes.length === 1 && only instanceof Bucket && only.popular) {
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
    }
    this.bucket.wake();
  }

  override evict(member: HeapMember): void {
    this.remove(member);
    this.knownOldest = undefined;
    if (--this.members > 0) {
      // A batch is tried on its first tokens, and those have changed.
      if (this.bucket.arc.count?.kind === 'batch') this.resume();
      return;
    }
    this.forgetCauses();
    if (this.key !== ALONE) this.bucket.groups?.delete(this.key);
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
