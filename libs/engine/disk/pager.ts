/**
 * Keeps the resident tokens of disk places within a cache, and the search exact without the others.
 *
 * Reading is bounded in each step. While tokens that must be loaded first are still unread, such as those whose delays
 * have ended, the pager is *behind* with their place. One of them might have to go first (S15), so no transition fires
 * that uses the place, nor one of a lower priority.
 */
import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Marking } from '../marking.js';
import type { Query } from '../search/query.js';
import type { Timers } from '../timers.js';
import type { Token } from '../token.js';
import { DiskPlace } from './disk-place.js';
import { DiskSearch } from './disk-search.js';
import { FirstArc } from './first-arc.js';
import { RangeQueue } from './range-queue.js';
import { Blocks } from './runs.js';
import { layoutOf } from './table-layout.js';

const RANGE_BYTES = 256;
const REMOVAL_BYTES = 64;
/** A removal counts for more than its memory, since a restart may have to read its row. */
export const REMOVAL_WEIGHT = 256;
/** A step reads about one row for so many bytes of the cache, within these bounds. */
const CACHE_BYTES_PER_READ = 8192;
const MIN_READS = 16;
const MAX_READS = 4096;
/** While a search is unfinished, the cache may hold what about eight steps read, so that the search can keep its place. */
const UNFINISHED_BYTES_PER_READ = 3200;
const UNLOADS_PER_STEP = 8192;
/** The share of a step's reads that a recheck may use. */
const RECHECK_SHARE = 1 / 16;

/** The ids of a place that have yet to be loaded once each. */
export interface Sweep {
  from: number;
  readonly through: number;
}

/** What only the partition knows of a token. */
export interface TokenUse {
  /** Whether a loan needs this very object. */
  isNeeded(token: Token): boolean;
  /** Why it is hidden from the search, where that is a suspension. */
  reasonsFor(token: Token): readonly string[];
}

export class Pager {
  readonly places: readonly DiskPlace[];
  readonly firstArcs = new Map<Query, FirstArc>();
  readonly blocks = new Blocks();
  /** Tokens that the ranges may not cover. It is behind until they have been loaded. */
  readonly sweeps = new Map<DiskPlace, Sweep>();
  /** Tokens that the last owner's guards may have refused. The code may have changed, so they are asked again meanwhile. */
  readonly rechecks = new Map<DiskPlace, Sweep>();
  use: TokenUse = { isNeeded: () => false, reasonsFor: () => [] };
  /** The places that it is behind with. */
  private readonly late = new Set<PlaceModel>();
  private overfull = false;
  private rechecked: Token[] = [];
  private readonly readsPerStep: number;
  private costLimit = 0;

  constructor(
    model: Model,
    private readonly marking: Marking,
    private readonly timers: Timers,
    readonly cacheBytes: number,
  ) {
    this.readsPerStep = Math.min(MAX_READS, Math.max(MIN_READS, Math.floor(cacheBytes / CACHE_BYTES_PER_READ)));
    this.places = model.places
      .filter(({ disk }) => disk)
      .map((place) => new DiskPlace(place, layoutOf(model, place), marking.stock(place), marking));
    for (const disk of this.places) marking.keepOnDisk(disk);
  }

  get behind(): boolean {
    return this.late.size > 0;
  }

  /** Whether it is behind with a place from which the transition binds tokens. */
  holds({ arcs }: TransitionModel): boolean {
    return this.late.size > 0 && arcs.some(({ place }) => this.late.has(place));
  }

  /** Whether another step would do something although no event has come. */
  get busy(): boolean {
    return this.behind || this.overfull || this.rechecks.size > 0;
  }

  get nextDelayEnd(): number {
    return Math.min(...this.places.map(({ nextDelayEnd }) => nextDelayEnd));
  }

  /** The memory that it is estimated to take, beside the resident tokens. */
  get bytes(): number {
    let bytes = this.blocks.unsavedEntries * RANGE_BYTES;
    for (const { queue } of this.firstArcs.values()) bytes += queue.size * RANGE_BYTES;
    for (const { rows } of this.places) bytes += rows.removed.size * REMOVAL_BYTES;
    return bytes;
  }

  /** How much waits for the next checkpoint, in bytes of memory. */
  get unwrittenBytes(): number {
    return this.places.reduce(
      (sum, { unwrittenBytes, rows }) => sum + unwrittenBytes + rows.removed.size * REMOVAL_WEIGHT,
      this.unsavedBytes,
    );
  }

  get unsavedBytes(): number {
    return this.blocks.unsavedEntries * RANGE_BYTES;
  }

  readonly mayRead = (): boolean => this.cost < this.costLimit;

  attach(query: Query): void {
    if (!query.indexes.some(({ arc }) => arc.place.disk)) return;
    const search = new DiskSearch(this.mayRead);
    const index = query.indexes.find(({ arc }) => arc.slot === 0);
    const disk = index && this.marking.diskOf(index.arc.place);
    query.disk = search;
    if (!index || !disk) return;
    const queue = new RangeQueue(this.blocks, Math.ceil(this.cacheBytes / RANGE_BYTES / 2));
    search.firstArc = new FirstArc(query.transition, index, disk, queue, this.timers, this.cacheBytes);
    this.firstArcs.set(query, search.firstArc);
    this.sweep(disk, 0);
  }

  /** Has every written token from this id on loaded once. */
  sweep(disk: DiskPlace, from: number, through = disk.rows.through): void {
    if (from > through || disk.absent === 0) return;
    const known = this.sweeps.get(disk);
    this.sweeps.set(disk, {
      from: Math.min(from, known?.from ?? from),
      through: Math.max(through, known?.through ?? 0),
    });
    this.late.add(disk.place);
  }

  /** A token that no marking has held is known to have been removed. Whatever it blocked as an `unless` must be woken. */
  removed(place: PlaceModel, value: Value): void {
    for (const [{ indexes }, firstArc] of this.firstArcs)
      for (const { arc } of indexes) if (arc.slot < 0 && arc.place === place) firstArc.changed(arc, value);
  }

  resumeSuspended(reason: string): void {
    for (const [query, { queue }] of this.firstArcs) {
      queue.resume(reason);
      query.wake();
    }
  }

  hasSuspended(reason: string): boolean {
    return [...this.firstArcs.values()].some(({ queue }) => queue.isSuspended(reason));
  }

  beginStep(): void {
    this.costLimit = this.cost + this.readsPerStep;
    this.late.clear();
    for (const disk of this.places) if (!disk.endDelays(this.mayRead)) this.late.add(disk.place);
    this.advance(this.sweeps, this.readsPerStep, true);
    for (const { place } of this.sweeps.keys()) this.late.add(place);
    if (!this.behind) this.rechecked = this.advance(this.rechecks, this.readsPerStep * RECHECK_SHARE, false);
  }

  /** Unloads the tokens that have been resident for longest, until the rest fit the cache. */
  endStep(isSearching: boolean): void {
    // These go first, or they would push out the tokens that are about to be needed.
    if (!isSearching) for (const token of this.rechecked.splice(0)) this.unload(token);
    const limit = this.cacheBytes + (isSearching ? this.readsPerStep * UNFINISHED_BYTES_PER_READ : 0);
    const before = this.writtenBytes;
    let excess = before - limit;
    for (const disk of excess > 0 ? this.places.toSorted((a, b) => b.writtenBytes - a.writtenBytes) : []) {
      for (const token of disk.stock.longestResident(UNLOADS_PER_STEP)) {
        if (excess <= 0) break;
        if (this.unload(token)) excess -= token.bytes;
      }
    }
    this.overfull = excess > 0 && this.writtenBytes < before;
    for (const { queue } of this.firstArcs.values()) queue.trim();
  }

  /** Whether the token is kept from some search for a reason that no range records. */
  isHeld(token: Token): boolean {
    if (token.state === 'locked' || token.state === 'offered' || token.tenure !== 'own') return true;
    if (this.use.isNeeded(token)) return true;
    for (const index of this.marking.indexesOf(token.place))
      if (index.hides(token) && (index.arc.slot > 0 || this.use.reasonsFor(token).length === 0)) return true;
    return false;
  }

  private unload(token: Token): boolean {
    if (token.state === 'gone' || token.state === 'unloaded' || this.isHeld(token)) return false;
    const reasons = this.use.reasonsFor(token);
    for (const firstArc of this.firstArcs.values())
      if (firstArc.disk.place === token.place) firstArc.unloading(token, reasons);
    this.marking.unload(token);
    return true;
  }

  /** Loads up to `most` tokens of the first sweep, and returns them. */
  private advance(sweeps: Map<DiskPlace, Sweep>, most: number, areNews: boolean): Token[] {
    const loaded: Token[] = [];
    for (const [disk, sweep] of sweeps) {
      const needsDelayed = this.marking.indexesOf(disk.place).some(({ arc }) => arc.early);
      let looked = 0;
      for (const listed of disk.rows.from(sweep.from, Math.ceil(most) + 1)) {
        if (listed.id > sweep.through) break;
        if (looked++ >= most) return loaded;
        sweep.from = listed.id + 1;
        if (disk.stock.get(listed.id) || (disk.isDelayed(listed) && !needsDelayed)) continue;
        loaded.push(disk.load(disk.tokenOf(listed.read()), areNews));
      }
      sweeps.delete(disk);
    }
    return loaded;
  }

  /** A running total of what reading has cost, counted in rows. */
  get cost(): number {
    let cost = 0;
    for (const { rows } of this.places) cost += rows.cost;
    return cost;
  }

  private get writtenBytes(): number {
    return this.places.reduce((sum, { writtenBytes }) => sum + writtenBytes, 0);
  }
}
