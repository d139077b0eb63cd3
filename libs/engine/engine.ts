import type { Limits } from '../net/limits.js';
import type { Model, TransitionModel } from '../net/model.js';
import type { Bucket } from './bucket.js';
import { Pager } from './disk/pager.js';
import { BUCKET_BYTES, GROUP_BYTES } from './footprint.js';
import { Marking } from './marking.js';
import { Query } from './search/query.js';
import type { DefaultTokens, Fetching, QueryContext } from './search/search-state.js';
import { Timers } from './timers.js';

export interface EngineOptions {
  readonly limits: Limits;
  readonly now: number;
  /** Whether this partition owns the home key, at which transitions with no key fire (S2). */
  readonly home: boolean;
  /** How much memory the tokens of disk places may take. Without it they all stay in memory. */
  readonly cacheBytes?: number | undefined;
  /** The wall clock's time minus the steady clock's. */
  readonly clockLead?: (() => number) | undefined;
}

/**
 * Transitions of one priority, the one that fired longest ago first. A fixed rotation would not do: two transitions that
 * pass a token back and forth could always step over a third, at the moments when it lacks that token.
 */
type PriorityLevel = Query[];

/** Says which binding goes next in one partition (S15). What a firing does is for its caller to carry out. */
export class Engine implements QueryContext {
  readonly marking: Marking;
  /** Timers by the wall clock, which is the one that tokens' times refer to. */
  readonly timers = new Timers();
  /** Timers by the steady clock, so that setting the wall clock makes them neither early nor late. */
  readonly timeouts = new Timers();
  /** The time by the steady clock: a monotonic one, which nobody sets. */
  steady = 0;
  /** The memory that the indexes were estimated to take at the last sweep, beside what is counted with each token. */
  indexBytes = 0;
  readonly limits: Limits;
  queries: readonly Query[] = [];
  /** Given if any place keeps tokens on disk. */
  readonly pager: Pager | undefined;
  /** After a `next` that found nothing: tokens must be read from disk before it can tell, which takes another step. */
  unfinished = false;
  /** After a `next` that found nothing: a fetch should begin, and then there may still be a binding. */
  hasWished = false;
  /** Asked only of tokens that are borrowed or copied. The partition sets it. */
  ownsKey: (key: unknown) => boolean = () => true;
  /** Called when a search needs tokens that another partition may hold. The partition's borrowing code sets it. */
  lacks: (bucket: Bucket) => void = () => {};
  /** Set by the partition while it has peers to fetch tokens from. */
  fetching: Fetching | undefined = undefined;
  /** Set by the partition. */
  defaults: DefaultTokens | undefined = undefined;
  /** The queries of times to live. */
  expiring: readonly Query[] = [];
  private readonly clockLead: () => number;
  private levels: readonly PriorityLevel[] = [];

  constructor(
    private readonly model: Model,
    options: EngineOptions,
  ) {
    this.limits = options.limits;
    this.clockLead = options.clockLead ?? (() => 0);
    this.marking = new Marking(model);
    this.advance(options.now);
    const { cacheBytes } = options;
    const hasDisk = cacheBytes !== undefined && model.places.some(({ disk }) => disk);
    this.pager = hasDisk ? new Pager(model, this.marking, this.timers, cacheBytes) : undefined;
    this.add(model.transitions.filter((transition) => transition.key || options.home));
  }

  /** From now on transitions with no key fire here too. */
  becomeHome(): void {
    this.add(this.model.transitions.filter((each) => !this.queries.some((query) => query.transition === each)));
  }

  get now(): number {
    return this.marking.now;
  }

  /** The wall-clock time at which the next delay ends or timer is due. */
  get nextWake(): number {
    const delayEnd = Math.min(this.marking.nextDelayEnd, this.pager?.nextDelayEnd ?? Infinity);
    const expiry = this.expiring.reduce((time, { wakesAt }) => Math.min(time, wakesAt), Infinity);
    return Math.min(delayEnd, expiry, this.timers.next, this.wallTimeOf(this.timeouts.next));
  }

  wallTimeOf(steady: number): number {
    return steady + this.clockLead();
  }

  /** Time never goes back here, whatever the clock does. */
  advance(now: number): void {
    this.marking.advance(Math.max(now, this.now));
    this.steady = Math.max(now - this.clockLead(), this.steady);
    this.timers.advance(this.now);
    this.timeouts.advance(this.steady);
    for (const query of this.expiring) {
      if (query.wakesAt > this.now) continue;
      query.wakesAt = Infinity;
      query.wake();
    }
  }

  /** The query that holds the next binding, among the transitions that `mayStart`. */
  next(mayStart: (transition: TransitionModel) => boolean): Query | undefined {
    const { pager } = this;
    this.unfinished = false;
    this.hasWished = false;
    for (const queries of this.levels) {
      for (let at = 0; at < queries.length; at++) {
        const query = queries[at]!;
        if (pager?.holds(query.transition)) {
          this.unfinished ||= mayStart(query.transition);
          continue;
        }
        if (!query.awake || !mayStart(query.transition)) continue;
        if (query.find()) {
          for (; at + 1 < queries.length; at++) queries[at] = queries[at + 1]!;
          queries[at] = query;
          return query;
        }
        this.hasWished = query.hasWished;
        if (this.hasWished) return undefined;
        this.unfinished ||= query.unfinished;
      }
      if (this.unfinished) return undefined;
    }
    return undefined;
  }

  /** Whether a search has been interrupted to read from disk in a later step. */
  get isSearching(): boolean {
    return this.queries.some(({ unfinished }) => unfinished);
  }

  /** Goes on with searches of transitions that may not start. Only their end tells whether the net is stuck. */
  continueSearches(): void {
    for (const query of this.queries) if (query.unfinished) query.peek();
  }

  /** Ends a step: frees the memory of removed tokens and idle buckets, unloads tokens, and updates `indexBytes`. */
  sweep(): void {
    this.pager?.endStep(this.queries.some(({ unfinished, isHeldBack }) => unfinished || isHeldBack));
    for (const place of this.model.places) this.marking.stock(place).tidy();
    const searches = this.queries.reduce((sum, query) => sum + query.searches, 0);
    this.indexBytes = this.pager?.bytes ?? 0;
    for (const query of this.queries) {
      this.indexBytes += query.groups * GROUP_BYTES;
      for (const index of query.indexes) {
        index.sweep(searches);
        this.indexBytes += index.bucketCount * BUCKET_BYTES;
      }
    }
  }

  private add(transitions: readonly TransitionModel[]): void {
    const added = transitions.map((transition) => new Query(transition, this));
    for (const query of added) this.pager?.attach(query);
    for (const index of added.flatMap((query) => query.indexes)) this.marking.addIndex(index);
    this.queries = [...this.queries, ...added];
    this.expiring = this.queries.filter(({ transition }) => transition.arcs[0]?.waitedMs !== undefined);
    const priorityOf = (query: Query) => query.transition.definition.priority;
    this.levels = [...new Set(this.queries.map(priorityOf))]
      .sort((a, b) => b - a)
      .map((priority) => this.queries.filter((query) => priorityOf(query) === priority));
  }
}
