import type { ArcModel, Source, TransitionModel, Value } from '../net/model.js';
import { Bucket, Group, type Searcher } from './bucket.js';
import { END, earlier, START } from './disk/keys.js';
import type { FieldIndex, Found } from './field-index.js';
import { Heap } from './heap.js';
import { type Bound, fitsConstants, groupFieldsOf, keyOfFields, keyOfJoins } from './join-key.js';
import type { Stock } from './stock.js';
import { Table } from './table.js';
import { Entry, Token } from './token.js';

const MIN_SWEEP = 256;
const SEARCHES_PER_BUCKET = 8;
/** A sweep keeps a bucket that would have to be refilled from more tokens than this. */
const MAX_REFILL = 8;

/**
 * One arc's candidate tokens, in a bucket for each combination of joined values.
 *
 * A bucket takes more memory than a token. So where all the candidates are in the place's `FieldIndex`, a bucket is
 * filled from that only when a search needs it, and is dropped again unless something waits for it.
 */
export class ArcIndex {
  private readonly buckets = new Map<unknown, Bucket>();
  /** The one bucket of an arc that joins on nothing. */
  private readonly onlyBucket: Bucket | undefined;
  private readonly joinFields: readonly string[];
  /** Undefined where nothing later depends on the arc's fields, so that tokens need no groups. */
  private readonly groupFields: readonly string[] | undefined;
  private fieldIndex: FieldIndex | undefined = undefined;
  /** For each field of `fieldIndex`: the earlier arc and field that it is joined to. */
  private sources: readonly Source[] = [];
  /** Tokens that are hidden from this arc. A heap serves as the set, so that `withdraw` clears it too. */
  private readonly hidden = new Heap();
  private sweepAt = MIN_SWEEP;
  private sweptAfter = 0;

  constructor(
    readonly arc: ArcModel,
    transition: TransitionModel,
    readonly searcher: Searcher,
    private readonly isOnDisk: boolean,
    /** Asked as a token is inserted. False keeps out a token that this arc can never bind. */
    private readonly admits?: (token: Token) => boolean,
  ) {
    this.joinFields = arc.joins.map((join) => join.field);
    this.onlyBucket = arc.joins.length === 0 ? this.newBucket(undefined) : undefined;
    this.groupFields = groupFieldsOf(arc, transition);
  }

  get bucketCount(): number {
    return this.buckets.size;
  }

  /** Starts indexing the place, with the tokens that it has already. */
  follow(stock: Stock): void {
    const { place, remote, joins } = this.arc;
    // An arc that may see copies of other partitions' tokens cannot use a field index, since copies are not in the stock.
    const local = !remote && !place.lent && !place.external;
    if (local && !this.onlyBucket) {
      this.fieldIndex = stock.indexOn(this.joinFields);
      this.sources = this.fieldIndex.fields.map((name) => joins.find(({ field }) => field === name)!.source);
    } else for (const token of stock.allResident()) this.addExisting(token);
  }

  bucketFor(bound: Bound): Bucket {
    if (this.onlyBucket) return this.onlyBucket;
    const key = keyOfJoins(this.arc.joins, bound);
    return this.buckets.get(key) ?? this.createBucket(key, this.lookUp(bound));
  }

  /** As `bucketFor`, but gives none if no token joins. */
  existing(bound: Bound): Bucket | undefined {
    if (this.onlyBucket) return this.onlyBucket;
    if (!this.fieldIndex) return this.buckets.get(keyOfJoins(this.arc.joins, bound));
    return this.fieldIndex.empty || !this.lookUp(bound) ? undefined : this.bucketFor(bound);
  }

  /** A shortcut that needs no bucket: the arc's candidate, if there is exactly one and no bucket exists for it. */
  soleCandidate(bound: Bound): Token | undefined {
    const found = this.lookUp(bound);
    if (!(found instanceof Token) || !this.sees(found) || !this.fits(found)) return undefined;
    return this.bucketOf(found.value) ? undefined : found;
  }

  /** It is no news if the token was on disk until now: a search at a later arc has always been able to find it there. */
  insert(token: Token, isNews = true): void {
    if (!this.fits(token)) return;
    if (isNews && this.arc.slot > 0) this.searcher.changed(this.arc, token.value);
    const bucket = this.bucketOf(token.value);
    if (bucket === undefined) return;
    // A search that failed whatever its first token was has no use for a loaded one. If it woke, it would load tokens
    // itself, and two such searches could wake each other for ever.
    const staysAsleep = !isNews && this.arc.slot === 0 && !this.searcher.awake && !this.searcher.sleepsOn(bucket);
    this.add(token, bucket, isNews || this.arc.slot === 0);
    if (staysAsleep) this.searcher.awake = false;
  }

  private add(token: Token, bucket: Bucket, wakes: boolean): void {
    if (this.groupFields === undefined) {
      const isByAge = this.arc.waitedMs !== undefined && !this.isOnDisk;
      bucket.add(new Entry(token), isByAge ? token.at : token.rank, token.id);
      if (wakes) bucket.wake();
      return;
    }
    const key = keyOfFields(token.value, this.groupFields);
    bucket.groups ??= new Table();
    let group = bucket.groups.get(key);
    if (group === undefined) {
      group = new Group(bucket, key);
      bucket.groups.add(key, group);
    }
    group.admit(token);
    // A new token would fail the same joins as its parked group, so that stays parked, unless a count needed more tokens.
    if (wakes && (this.arc.count || group.parent === bucket)) group.resume();
  }

  /** Takes a token out of this index alone. */
  hide(token: Token): void {
    for (let entry = token.entries; entry; entry = entry.next) if (this.holds(entry)) entry.heap?.evict(entry);
    this.hidden.add(new Entry(token), 0, 0);
  }

  hides(token: Token): boolean {
    return token.isIn(this.hidden);
  }

  /** The bucket or group that the token is in, if any. */
  heapOf(token: Token): Heap | undefined {
    for (let entry = token.entries; entry; entry = entry.next) if (this.holds(entry)) return entry.heap;
    return undefined;
  }

  /** For a later arc: the token will have to be read from disk again. */
  unloading(token: Token, position: string): void {
    const bucket = this.sees(token) && fitsConstants(this.arc, token.value) ? this.bucketOf(token.value) : undefined;
    if (bucket) bucket.absentFrom = earlier(bucket.absentFrom, position);
  }

  /** For an `unless` arc: counts a token in or out. */
  tally(token: Token, change: 1 | -1, isNews: boolean): void {
    if (!fitsConstants(this.arc, token.value)) return;
    const bucket = this.bucketOf(token.value);
    if (bucket) bucket.present += change;
    if (change > 0 || !isNews || bucket?.present) return;
    bucket?.wake();
    this.searcher.changed(this.arc, token.value);
  }

  /** Whether a search that would bind this token waits to be tried again. */
  awaits({ value }: Token): boolean {
    return fitsConstants(this.arc, value) && this.bucketOf(value)?.awaited === true;
  }

  /** The buckets that are empty, and that a binding waits for. */
  *lacking(): Generator<Bucket> {
    for (const bucket of this.onlyBucket ? [this.onlyBucket] : this.buckets.values())
      if (bucket.size === 0 && bucket.awaited) yield bucket;
  }

  /** The buckets in which a search has found too little, and to which nothing has come since. */
  short(): Bucket[] {
    return (this.onlyBucket ? [this.onlyBucket] : [...this.buckets.values()]).filter((bucket) => bucket.short);
  }

  /**
   * Drops idle buckets. Most are needed again at once, so it acts only when their number has doubled, or when the
   * partition has made enough `searches` to pay for a pass over them. Not to be called during a search.
   */
  sweep(searches: number): void {
    const { size } = this.buckets;
    if (size < this.sweepAt && searches < this.sweptAfter + Math.max(size, MIN_SWEEP) * SEARCHES_PER_BUCKET) return;
    this.sweptAfter = searches;
    for (const [key, bucket] of this.buckets) {
      if (bucket.isCostly) continue;
      if (this.fieldIndex ? !bucket.disposable || (bucket.filledFrom?.size ?? 0) > MAX_REFILL : !bucket.unused)
        continue;
      const entry = bucket.first();
      entry?.token.removeEntry(entry);
      this.buckets.delete(key);
    }
    this.sweepAt = Math.max(MIN_SWEEP, this.buckets.size * 2);
  }

  private lookUp(bound: Bound): Found | undefined {
    return this.fieldIndex?.findJoined(this.sources, bound);
  }

  private addExisting(token: Token): void {
    if (this.arc.slot < 0) this.tally(token, 1, false);
    else if (this.sees(token)) this.insert(token, false);
  }

  private sees(token: Token): boolean {
    const free = token.state === 'available' || (token.state === 'delayed' && this.arc.early);
    return free && !token.isIn(this.hidden);
  }

  private fits(token: Token): boolean {
    return fitsConstants(this.arc, token.value) && this.admits?.(token) !== false;
  }

  /** The bucket for a token. With a field index a missing one is not made, since a search will fill it when it needs it. */
  private bucketOf(value: Value): Bucket | undefined {
    if (this.onlyBucket || (this.fieldIndex && this.buckets.size === 0)) return this.onlyBucket;
    const key = keyOfFields(value, this.joinFields);
    return this.buckets.get(key) ?? (this.fieldIndex ? undefined : this.createBucket(key, undefined));
  }

  private holds({ heap }: Entry): boolean {
    const bucket = heap instanceof Group ? heap.bucket : heap;
    return bucket instanceof Bucket && bucket.arc === this.arc;
  }

  private newBucket(key: unknown): Bucket {
    const bucket = new Bucket(this.arc, this.searcher, key);
    bucket.absentFrom = this.isOnDisk && this.arc.slot > 0 ? START : END;
    return bucket;
  }

  private createBucket(key: unknown, found: Found | undefined): Bucket {
    const bucket = this.newBucket(key);
    this.buckets.set(key, bucket);
    if (found instanceof Set) {
      bucket.filledFrom = found;
      for (const token of found) this.addExisting(token);
    } else if (found) this.addExisting(found);
    return bucket;
  }
}
