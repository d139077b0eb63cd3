/**
 * Finds the absent tokens that a transition's first arc must try, in the place's order (S15).
 *
 * The search works on resident tokens. Before it tries one, any ready range that comes earlier is loaded. When a token is
 * unloaded, its state passes to a range: a token that has not been tried makes its range ready, and a parked one leaves
 * no trace. It needs none, because a change to a later arc names the values that it joins on, and those name the range to
 * wake. So a key that waits for a message takes no memory at all.
 */
import type { ArcModel, TransitionModel, Value } from '../../net/model.js';
import type { ArcIndex } from '../arc-index.js';
import { Bucket, type Cause, Group } from '../bucket.js';
import type { Heap } from '../heap.js';
import { groupFieldsOf } from '../join-key.js';
import type { Timers } from '../timers.js';
import type { Entry, Token } from '../token.js';
import { type DiskPlace, MAX_SKIPPED } from './disk-place.js';
import { END, earlier, prefixOf, START } from './keys.js';
import { hasEnough } from './later-arcs.js';
import type { Range, RangeQueue, SavedRanges } from './range-queue.js';
import type { RunEntry } from './runs.js';
import { joinsToFirst, type Lookup, laterArcsOf, withConstants } from './table-layout.js';

const MAX_WINDOW = 256;
const MAX_SPLIT = 1024;
const USUAL_TOKEN_BYTES = 400;
/** One read may fill this share of the cache at most, however large its tokens are. */
const MAX_READ_SHARE = 1 / 16;

/** How a later arc's joined values name a range. */
interface Joined {
  readonly lookup: Lookup;
  readonly joins: readonly (readonly [own: string, first: string])[];
}

export class FirstArc {
  private readonly constants: Value;
  /** For the tokens of one group. */
  private readonly groups: Lookup;
  private readonly joined = new Map<ArcModel, Joined>();

  constructor(
    transition: TransitionModel,
    readonly index: ArcIndex,
    readonly disk: DiskPlace,
    readonly queue: RangeQueue,
    private readonly timers: Timers,
    private readonly cacheBytes: number,
  ) {
    const { arc } = index;
    this.constants = Object.fromEntries(arc.constants.map(({ field, value }) => [field, value]));
    this.groups = disk.lookupFor(withConstants(arc, groupFieldsOf(arc, transition) ?? []));
    for (const later of laterArcsOf(transition)) {
      const joins = joinsToFirst(transition, later);
      const fields = joins.map(([, first]) => first);
      if (joins.length > 0) this.joined.set(later, { lookup: disk.lookupFor(withConstants(arc, fields)), joins });
    }
  }

  /** Whether a range must be read before the search may try this token, or conclude that there is none. */
  precedes(entry: Entry | undefined): boolean {
    const { first } = this.queue;
    return first !== END && (entry === undefined || first <= this.disk.positionOf(entry.token));
  }

  /** Loads the next tokens of the first ready range, unless they are sure to fail as its last one did. */
  readNext(): void {
    const range = this.queue.next();
    if (this.parkRest(range) || this.split(range)) return;
    this.read(range, range.window);
    // The ranges that are being read share the cache.
    const share = Math.floor(this.cacheBytes / USUAL_TOKEN_BYTES / Math.max(1, this.queue.readyCount));
    range.window = Math.max(1, Math.min(4 * range.window, share, MAX_WINDOW));
  }

  /** For a counted arc: how to load more of the token's group, if its first `size` tokens may not all be resident. */
  shortfall({ heap, token }: Entry, size: number): (() => void) | undefined {
    if (this.disk.absent === 0) return undefined;
    const { name, from, parkedFrom } = this.queue.open(this.nameOf(this.groups, token.value));
    if (hasEnough(this.disk, heap, earlier(from, parkedFrom), size)) return undefined;
    return () => this.read(this.queue.wake(name), size);
  }

  /** A later arc has gained a token with this value, or an `unless` arc has lost one. */
  changed(arc: ArcModel, value: Value): void {
    const joined = this.joined.get(arc);
    if (!joined || this.disk.absent === 0) return;
    const probe = { ...this.constants } as Record<string, unknown>;
    for (const [own, first] of joined.joins) probe[first] = value[own];
    this.wake(this.nameOf(joined.lookup, probe));
  }

  /** The token is about to be unloaded. `reasons` are why it is suspended, if it is. */
  unloading(token: Token, reasons: readonly string[]): void {
    const heap = this.index.heapOf(token);
    if (!heap && !this.index.hides(token)) return;
    const name = this.nameOf(this.groups, token.value);
    const position = this.disk.positionOf(token);
    const causes = heap instanceof Group ? heap.parkedOn : undefined;
    if (causes) this.park(token.value, position, causes);
    else if (heap) this.queue.makeReady(name, position);
    else for (const reason of reasons) this.queue.suspend(reason, name, position);
  }

  /** All that a new owner must try, the resident tokens included: by then those may have been written. */
  save(): SavedRanges {
    const { entries, runs } = this.queue.save();
    const more: RunEntry[] = [];
    const seen = new Set<Heap>();
    for (const token of this.disk.stock.allResident()) {
      const heap = this.index.heapOf(token);
      if (heap ? seen.has(heap) : !this.index.hides(token)) continue;
      if (heap) seen.add(heap);
      if (heap instanceof Group && heap.parkedOn?.every((cause) => this.findsItsWaiters(cause))) continue;
      // The bucket itself holds the tokens that need no group, and may have a group at its head.
      const first = heap instanceof Bucket ? heap.first() : (heap?.head as Entry | undefined);
      more.push([this.disk.positionOf(first?.token ?? token), this.nameOf(this.groups, token.value)]);
    }
    return { entries: [...entries, ...more], runs };
  }

  private read(range: Range, count: number): void {
    const { disk, queue } = this;
    const [index, prefix] = partsOf(range);
    const maxBytes = disk.writtenBytes + this.cacheBytes * MAX_READ_SHARE;
    let next = END;
    let loaded = 0;
    let looked = 0;
    const { from } = range;
    // Cleared first, since loading a token may wake this very range.
    queue.moveFront(range, END);
    for (const listed of disk.scan(index, prefix, from, count + 1)) {
      if (loaded === count || ++looked > count + MAX_SKIPPED || (loaded > 0 && disk.writtenBytes > maxBytes)) {
        next = listed.position;
        break;
      }
      if (!this.index.arc.early && disk.isDelayed(listed)) continue;
      range.lastId = disk.load(disk.tokenOf(listed.read())).id;
      loaded++;
    }
    range.loaded += loaded;
    queue.makeReady(range.name, next);
  }

  /**
   * A range may span several groups, as when a tenant's slot wakes the jobs of all its users. If one group's backlog is
   * blocked, the range would read all of it to reach the others. So it is replaced by a range for each group, if finding
   * those costs no more than its reading has so far.
   */
  private split(range: Range): boolean {
    const { disk, groups, queue } = this;
    if (range.loaded < range.splitAt) return false;
    range.splitAt = 2 * range.loaded;
    const [index, prefix] = partsOf(range);
    const fields = disk.layout.indexes[index] ?? [];
    if (index === groups.index || !fields.every((field, i) => field === groups.fields[i])) return false;
    const names: string[] = [];
    for (let from = START; names.length <= Math.min(range.loaded / 4, MAX_SPLIT); ) {
      const { value: listed } = disk.rows.scan(groups.index, prefix, from, 1).next();
      if (!listed) {
        for (const name of names) queue.makeReady(name, range.from);
        queue.moveFront(range, END);
        return true;
      }
      const { value } = listed.read();
      names.push(this.nameOf(groups, value));
      from = prefixOf(groups.fields.slice(fields.length), value) + END;
    }
    return false;
  }

  /** If the range's last token is parked for a cause that holds for all the range, parks the rest without reading it. */
  private parkRest(range: Range): boolean {
    const last = this.disk.stock.get(range.lastId);
    const group = last && this.index.heapOf(last);
    if (!last || !(group instanceof Group) || group.isIsolated) return false;
    let causes = group.parkedOn;
    if (range.name !== this.nameOf(this.groups, last.value))
      causes = causes?.filter((cause) => this.blocksAll(cause, range, last));
    if (!causes?.length) return false;
    this.park(last.value, range.from, causes);
    this.queue.moveFront(range, END);
    return true;
  }

  /** Whether the cause is a bucket that is empty, and that every token of the range would need. */
  private blocksAll(cause: Cause, range: Range, last: Token): boolean {
    const joined = cause instanceof Bucket ? this.joined.get(cause.arc) : undefined;
    if (!(cause instanceof Bucket) || joined?.joins.length !== cause.arc.joins.length) return false;
    return cause.blocksAll && this.nameOf(joined.lookup, last.value) === range.name;
  }

  private park(value: Value, position: string, causes: readonly Cause[]): void {
    const { queue } = this;
    const own = this.nameOf(this.groups, value);
    const note = (range: Range | undefined) => {
      if (range) range.parkedFrom = earlier(range.parkedFrom, position);
    };
    note(queue.get(own));
    for (const cause of causes) {
      const joined = cause instanceof Bucket ? this.joined.get(cause.arc) : undefined;
      const name = joined ? this.nameOf(joined.lookup, value) : own;
      const range = this.findsItsWaiters(cause) ? queue.get(name) : this.pin(name, cause);
      note(range);
    }
  }

  private pin(name: string, cause: Cause): Range {
    const range = this.queue.open(name);
    range.pinned = true;
    if (cause instanceof Bucket) cause.awaitedBy(name);
    else if (cause < (range.timer?.time ?? Infinity)) {
      range.timer?.cancel();
      range.timer = this.timers.at(cause, () => this.wake(name));
    }
    return range;
  }

  /** Makes the range's parked tokens ready. */
  wake(name: string): void {
    if (this.queue.wake(name).from !== END) this.index.searcher.wake();
  }

  /** Whether `changed` is sure to be called when the cause changes. A remote arc's tokens come only while its bucket is kept. */
  private findsItsWaiters(cause: Cause): boolean {
    return cause instanceof Bucket && !cause.arc.remote && this.joined.has(cause.arc);
  }

  private nameOf({ index, fields }: Lookup, value: Value): string {
    return `${index}:${prefixOf(fields, value)}`;
  }
}

function partsOf({ name }: Range): [index: number, prefix: string] {
  const colon = name.indexOf(':');
  return [Number(name.slice(0, colon)), name.slice(colon + 1)];
}
