import type { Limits } from '../net/limits.js';
import type { Model, TransitionModel } from '../net/model.js';
import type { Bucket } from './bucket.js';
import { BUCKET_BYTES, GROUP_BYTES } from './footprint.js';
import { Marking } from './marking.js';
import { Query, type QueryContext } from './query.js';
import { Timers } from './timers.js';

export interface EngineOptions {
  readonly limits: Limits;
  /** Whether transitions with no key fire here. */
  readonly home: boolean;
  ownsKey(key: unknown): boolean;
  /** How far the wall clock is ahead of a clock that is never set. */
  readonly clockLead?: (() => number) | undefined;
}

/** Transitions of one priority, and whose turn it is. */
interface Level {
  readonly queries: readonly Query[];
  turn: number;
}

/** Says which binding goes next in one partition (S15). What a firing does is for its caller to carry out. */
export class Engine implements QueryContext {
  readonly marking: Marking;
  /** By the wall clock, which tokens' times follow. */
  readonly timers = new Timers();
  /** By `steady`, so that setting the wall clock neither rings nor stalls them. */
  readonly timeouts = new Timers();
  steady = 0;
  /** The memory that the indexes were estimated to take at the last sweep, beside what is counted with each token. */
  indexBytes = 0;
  readonly limits: Limits;
  queries: readonly Query[] = [];
  readonly ownsKey: (key: unknown) => boolean;
  /** Set by whoever borrows for the partition. */
  lacks: (bucket: Bucket) => void = () => {};
  private readonly clockLead: () => number;
  private levels: readonly Level[] = [];

  constructor(
    private readonly model: Model,
    options: EngineOptions,
  ) {
    this.limits = options.limits;
    this.ownsKey = options.ownsKey;
    this.clockLead = options.clockLead ?? (() => 0);
    this.marking = new Marking(model);
    this.add(model.transitions.filter((transition) => transition.key || options.home));
  }

  /** From now on transitions with no key fire here too. */
  becomeHome(): void {
    this.add(this.model.transitions.filter((each) => !this.queries.some((query) => query.transition === each)));
  }

  get now(): number {
    return this.marking.now;
  }

  /** When time alone will next change something. */
  get nextWake(): number {
    return Math.min(this.marking.nextDelayEnd, this.timers.next, this.wallTimeOf(this.timeouts.next));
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
  }

  /** The query that holds the next binding, among the transitions that `mayStart`. */
  next(mayStart: (transition: TransitionModel) => boolean): Query | undefined {
    for (const level of this.levels) {
      const { queries } = level;
      for (let tried = 0, at = level.turn; tried < queries.length; tried++) {
        const query = queries[at]!;
        if (++at === queries.length) at = 0;
        if (query.awake && mayStart(query.transition) && query.find()) {
          level.turn = at;
          return query;
        }
      }
    }
    return undefined;
  }

  sweep(): void {
    for (const place of this.model.places) this.marking.stock(place).tidy();
    const searches = this.queries.reduce((sum, query) => sum + query.searches, 0);
    this.indexBytes = 0;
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
    for (const index of added.flatMap((query) => query.indexes)) this.marking.addIndex(index);
    this.queries = [...this.queries, ...added];
    const priorityOf = (query: Query) => query.transition.definition.priority;
    this.levels = [...new Set(this.queries.map(priorityOf))]
      .sort((a, b) => b - a)
      .map((priority) => ({ queries: this.queries.filter((query) => priorityOf(query) === priority), turn: 0 }));
  }
}
