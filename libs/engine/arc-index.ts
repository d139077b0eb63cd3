import type { ArcModel, TransitionModel, Value } from '../net/model.js';
import { Bucket, Group, type Searcher } from './bucket.js';
import { type Bound, fitsConstants, keyOfFields, keyOfJoins } from './join-key.js';
import { Entry, type Token } from './token.js';

const LEAST_SWEEP = 256;

/** The hash index that an arc's joins imply. */
export class ArcIndex {
  private readonly buckets = new Map<unknown, Bucket>();
  /** The one bucket of an arc that joins on nothing. */
  private readonly only: Bucket | undefined;
  private readonly joinFields: readonly string[];
  /** Undefined where nothing later depends on the arc's fields, so that tokens need no groups. */
  private readonly groupFields: readonly string[] | undefined;
  private sweepAt = LEAST_SWEEP;

  constructor(
    readonly arc: ArcModel,
    transition: TransitionModel,
    private readonly searcher: Searcher,
    /** Keeps out, once and for all, tokens that this arc can never bind. */
    private readonly admits?: (token: Token) => boolean,
  ) {
    this.joinFields = arc.joins.map((join) => join.field);
    this.only = arc.joins.length === 0 ? new Bucket(arc, searcher) : undefined;
    const sources = transition.steps.flatMap((step) => (step.kind === 'guard' ? [] : step.joins.map((j) => j.source)));
    if (arc.count && transition.key) sources.push(transition.key);
    const used = sources.filter((source) => source.slot === arc.slot).map((source) => source.field);
    this.groupFields = used.length > 0 || arc.count ? [...new Set(used)] : undefined;
  }

  bucketFor(bound: Bound): Bucket {
    return this.only ?? this.bucketAt(keyOfJoins(this.arc.joins, bound));
  }

  /** As `bucketFor`, but makes none. */
  existing(bound: Bound): Bucket | undefined {
    return this.only ?? this.buckets.get(keyOfJoins(this.arc.joins, bound));
  }

  insert(token: Token): void {
    if (!fitsConstants(this.arc, token.value) || this.admits?.(token) === false) return;
    const bucket = this.bucketOf(token.value);
    if (this.groupFields === undefined) {
      bucket.add(new Entry(token), token.rank, token.id);
      bucket.wake();
      return;
    }
    const key = keyOfFields(token.value, this.groupFields);
    bucket.groups ??= new Map();
    let group = bucket.groups.get(key);
    if (group === undefined) {
      group = new Group(bucket, key);
      bucket.groups.set(key, group);
    }
    group.admit(token);
    // A newcomer fails the joins that its group failed, but it may be what a count was short of.
    if (this.arc.count || group.home === bucket) group.resume();
  }

  /** Takes a token out of this index alone. */
  hide(token: Token): void {
    for (let entry = token.entries; entry; entry = entry.next) {
      const bucket = entry.line instanceof Group ? entry.line.bucket : entry.line;
      if (bucket instanceof Bucket && bucket.arc === this.arc) entry.line?.evict(entry);
    }
  }

  /** For an `unless` arc: counts a token in or out. */
  tally(token: Token, change: 1 | -1): void {
    if (!fitsConstants(this.arc, token.value)) return;
    const bucket = this.bucketOf(token.value);
    bucket.present += change;
    if (bucket.present === 0) bucket.wake();
  }

  /** The buckets in which a search has found too little, and to which nothing has come since. */
  short(): Bucket[] {
    return (this.only ? [this.only] : [...this.buckets.values()]).filter((bucket) => bucket.short);
  }

  /** Empty buckets are kept for a while, since most are filled again at once. Not to be called during a search. */
  sweep(): void {
    if (this.buckets.size < this.sweepAt) return;
    for (const [key, bucket] of this.buckets) if (bucket.unused) this.buckets.delete(key);
    this.sweepAt = Math.max(LEAST_SWEEP, this.buckets.size * 2);
  }

  private bucketOf(value: Value): Bucket {
    return this.only ?? this.bucketAt(keyOfFields(value, this.joinFields));
  }

  private bucketAt(key: unknown): Bucket {
    let bucket = this.buckets.get(key);
    if (bucket === undefined) {
      bucket = new Bucket(this.arc, this.searcher);
      this.buckets.set(key, bucket);
    }
    return bucket;
  }
}
