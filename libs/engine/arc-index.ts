import type { ArcModel, Source, TransitionModel, Value } from '../net/model.js';
import { Bucket, Group, type Searcher } from './bucket.js';
import type { Catalogue, Found } from './catalogue.js';
import { Heap } from './heap.js';
import { type Bound, fitsConstants, keyOfFields, keyOfJoins } from './join-key.js';
import type { Stock } from './stock.js';
import { Table } from './table.js';
import { Entry, Token } from './token.js';

const MIN_SWEEP = 256;
const SEARCHES_PER_BUCKET = 8;
/** A bucket that would be filled from more tokens than this is kept. */
const FEW = 8;

/**
 * The hash index that an arc's joins imply. A bucket costs more than a token, so where the place's catalogue knows all
 * that the arc could bind, buckets are made from it when a search comes, and dropped again unless someone waits there.
 */
export class ArcIndex {
  private readonly buckets = new Map<unknown, Bucket>();
  /** The one bucket of an arc that joins on nothing. */
  private readonly only: Bucket | undefined;
  private readonly joinFields: readonly string[];
  /** Undefined where nothing later depends on the arc's fields, so that tokens need no groups. */
  private readonly groupFields: readonly string[] | undefined;
  private catalogue: Catalogue | undefined = undefined;
  /** Where each of the catalogue's fields is joined from. */
  private sources: readonly Source[] = [];
  /** Tokens that the catalogue lists and this arc may not see. */
  private readonly hidden = new Heap();
  private sweepAt = MIN_SWEEP;
  private sweptAfter = 0;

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

  get bucketCount(): number {
    return this.buckets.size;
  }

  /** Takes in the tokens that are there already. */
  follow(stock: Stock): void {
    const { place, remote, joins } = this.arc;
    // Copies of other partitions' tokens are in no catalogue.
    const local = !remote && !place.lent && !place.external;
    if (local && !this.only) {
      this.catalogue = stock.catalogueBy(this.joinFields);
      this.sources = this.catalogue.fields.map((name) => joins.find(({ field }) => field === name)!.source);
    } else for (const token of stock.from(0)) this.catchUp(token);
  }

  bucketFor(bound: Bound): Bucket {
    if (this.only) return this.only;
    const key = keyOfJoins(this.arc.joins, bound);
    return this.buckets.get(key) ?? this.open(key, this.listed(bound));
  }

  /** As `bucketFor`, but gives none if no token joins. */
  existing(bound: Bound): Bucket | undefined {
    if (this.only) return this.only;
    if (!this.catalogue) return this.buckets.get(keyOfJoins(this.arc.joins, bound));
    return this.catalogue.empty || !this.listed(bound) ? undefined : this.bucketFor(bound);
  }

  /** The arc's candidate, if the catalogue lists just one and no search has left a bucket for it. */
  sole(bound: Bound): Token | undefined {
    const found = this.listed(bound);
    if (!(found instanceof Token) || !this.sees(found) || !this.fits(found)) return undefined;
    return this.bucketOf(found.value) ? undefined : found;
  }

  insert(token: Token): void {
    if (!this.fits(token)) return;
    const bucket = this.bucketOf(token.value);
    if (bucket === undefined) return;
    if (this.groupFields === undefined) {
      bucket.add(new Entry(token), token.rank, token.id);
      bucket.wake();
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
    // A newcomer fails the joins that its group failed, but it may be what a count was short of.
    if (this.arc.count || group.home === bucket) group.resume();
  }

  /** Takes a token out of this index alone. */
  hide(token: Token): void {
    for (let entry = token.entries; entry; entry = entry.next) {
      const bucket = entry.line instanceof Group ? entry.line.bucket : entry.line;
      if (bucket instanceof Bucket && bucket.arc === this.arc) entry.line?.evict(entry);
    }
    if (this.catalogue) this.hidden.add(new Entry(token), 0, 0);
  }

  /** For an `unless` arc: counts a token in or out. */
  tally(token: Token, change: 1 | -1): void {
    if (!fitsConstants(this.arc, token.value)) return;
    const bucket = this.bucketOf(token.value);
    if (bucket === undefined) return;
    bucket.present += change;
    if (bucket.present === 0) bucket.wake();
  }

  /** The buckets in which a search has found too little, and to which nothing has come since. */
  short(): Bucket[] {
    return (this.only ? [this.only] : [...this.buckets.values()]).filter((bucket) => bucket.short);
  }

  /**
   * Idle buckets are kept for a while, since most are needed again at once: until there are twice as many, or the
   * partition has made enough `searches` to pay for a pass over them. Not to be called during a search.
   */
  sweep(searches: number): void {
    const { size } = this.buckets;
    if (size < this.sweepAt && searches < this.sweptAfter + Math.max(size, MIN_SWEEP) * SEARCHES_PER_BUCKET) return;
    this.sweptAfter = searches;
    for (const [key, bucket] of this.buckets) {
      if (this.catalogue ? !bucket.plain || (bucket.crowd?.size ?? 0) > FEW : !bucket.unused) continue;
      const entry = bucket.first();
      entry?.token.leave(entry);
      this.buckets.delete(key);
    }
    this.sweepAt = Math.max(MIN_SWEEP, this.buckets.size * 2);
  }

  private listed(bound: Bound): Found | undefined {
    return this.catalogue?.joining(this.sources, bound);
  }

  private catchUp(token: Token): void {
    if (this.arc.slot < 0) this.tally(token, 1);
    else if (this.sees(token)) this.insert(token);
  }

  private sees(token: Token): boolean {
    const free = token.state === 'available' || (token.state === 'delayed' && this.arc.early);
    return free && !token.isIn(this.hidden);
  }

  private fits(token: Token): boolean {
    return fitsConstants(this.arc, token.value) && this.admits?.(token) !== false;
  }

  /** With a catalogue, a token needs none until a search comes. */
  private bucketOf(value: Value): Bucket | undefined {
    if (this.only || (this.catalogue && this.buckets.size === 0)) return this.only;
    const key = keyOfFields(value, this.joinFields);
    return this.buckets.get(key) ?? (this.catalogue ? undefined : this.open(key, undefined));
  }

  private open(key: unknown, found: Found | undefined): Bucket {
    const bucket = new Bucket(this.arc, this.searcher);
    this.buckets.set(key, bucket);
    if (found instanceof Set) {
      bucket.crowd = found;
      for (const token of found) this.catchUp(token);
    } else if (found) this.catchUp(found);
    return bucket;
  }
}
