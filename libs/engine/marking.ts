import type { Model, PlaceModel, Value } from '../net/model.js';
import type { ArcIndex } from './arc-index.js';
import type { DiskPlace } from './disk/disk-place.js';
import { Footprints, overheadOf } from './footprint.js';
import { Heap } from './heap.js';
import { Stock } from './stock.js';
import { Entry, NOT_RESIDENT, type Token } from './token.js';

/** The string's header, and the room that V8 makes for a field that is added late. */
const ORIGIN_BYTES = 64;

/** Is told when a token enters memory (1) or leaves it (-1), whatever its state. It is no news if it is only loaded or unloaded. */
export interface Tally {
  tally(token: Token, change: 1 | -1, isNews: boolean): void;
}

/** Is told when a token of a place is unlocked or locked. `shown` is called a second time when a token's delay ends. */
export interface PlaceListener {
  shown(token: Token): void;
  withdrawn(token: Token): void;
  /** Called before `withdrawn`, for a token that goes to disk. */
  unloading(token: Token): void;
}

/** A place's stock, with all that must be told when it changes. */
class IndexedStock extends Stock {
  readonly indexes: ArcIndex[] = [];
  readonly tallies: Tally[] = [];
  listener: PlaceListener | undefined = undefined;
  disk: DiskPlace | undefined = undefined;
  readonly footprints = new Footprints();
  overhead = 0;
  /** Most firings put some token back unchanged. Its size can then be taken from here, and need not be estimated again. */
  lastRemoved: Token | undefined = undefined;
}

/**
 * All the tokens of one partition, in a `Stock` for each place. Every change of a token's state (S6) goes through here,
 * which keeps the arcs' indexes up to date.
 */
export class Marking {
  now = 0;
  /** The memory that the tokens are estimated to take. */
  bytes = 0;
  private readonly stocks: readonly IndexedStock[];
  private readonly delays = new Heap();

  constructor(model: Model) {
    this.stocks = model.places.map((place) => new IndexedStock(place));
    for (const stock of this.stocks) stock.overhead = overheadOf(model, stock.place);
  }

  bytesFor(place: PlaceModel, value: Value): number {
    const { overhead, lastRemoved, footprints } = this.stocks[place.index]!;
    return lastRemoved?.value === value
      ? lastRemoved.bytes - bytesOfOrigin(lastRemoved)
      : overhead + footprints.of(value);
  }

  private bytesOf(token: Token): number {
    return this.bytesFor(token.place, token.value) + bytesOfOrigin(token);
  }

  /** Whether a token of the place has ever held bytes, which cannot be frozen. */
  hasHadBytes(place: PlaceModel): boolean {
    return this.stocks[place.index]!.footprints.sawBytes;
  }

  stock(place: PlaceModel): Stock {
    return this.stocks[place.index]!;
  }

  keepOnDisk(disk: DiskPlace): void {
    this.stocks[disk.place.index]!.disk = disk;
  }

  /** Undefined for a place that is wholly in memory, as every place is where there is no store. */
  diskOf(place: PlaceModel): DiskPlace | undefined {
    return this.stocks[place.index]!.disk;
  }

  indexesOf(place: PlaceModel): readonly ArcIndex[] {
    return this.stocks[place.index]!.indexes;
  }

  /** A token that is present. If it is on disk it is loaded. */
  find(place: PlaceModel, id: number): Token | undefined {
    const stock = this.stocks[place.index]!;
    return stock.disk ? stock.disk.find(id) : stock.get(id);
  }

  /**
   * The place's tokens from `id` on, in order of arrival. It may leave out those that do not equal `probe`. Those on disk are
   * not loaded, so use `find` before changing one. Add no token during the iteration.
   */
  tokensFrom(place: PlaceModel, id: number, probe?: Value): Iterable<Token> {
    const stock = this.stocks[place.index]!;
    return stock.disk ? stock.disk.from(id, probe) : stock.from(id);
  }

  /** Whether the place is unique and already has a token of this identity, so that a new one would be dropped (S6). */
  absorbs(place: PlaceModel, value: Value): boolean {
    const stock = this.stocks[place.index]!;
    return stock.absorbs(value) || stock.disk?.absorbs(value) === true;
  }

  addIndex(index: ArcIndex): void {
    const { slot, place } = index.arc;
    const stock = this.stocks[place.index]!;
    if (slot < 0) this.addTally(place, index);
    else stock.indexes.push(index);
    index.follow(stock);
  }

  addTally(place: PlaceModel, tally: Tally): void {
    this.stocks[place.index]!.tallies.push(tally);
  }

  setListener(place: PlaceModel, listener: PlaceListener): void {
    this.stocks[place.index]!.listener = listener;
  }

  /** Adds a token, still locked. `unlock` lets arcs see it. */
  add(token: Token): void {
    const stock = this.stocks[token.place.index]!;
    token.bytes = this.bytesOf(token);
    this.bytes += token.bytes;
    stock.add(token);
    stock.locked++;
    if (stock.disk) stock.disk.unwrittenBytes += token.bytes;
    for (const tally of stock.tallies) tally.tally(token, 1, true);
  }

  /** Makes a token of a disk place resident. See `DiskPlace.load`. */
  load(token: Token, isNews: boolean): void {
    const stock = this.stocks[token.place.index]!;
    const disk = stock.disk!;
    token.bytes = this.bytesOf(token);
    this.bytes += token.bytes;
    disk.writtenBytes += token.bytes;
    stock.load(token);
    stock.delayed += Number(token.state === 'delayed') - Number(disk.isDelayed(token));
    for (const tally of stock.tallies) tally.tally(token, 1, false);
    this.index(token, isNews);
    stock.listener?.shown(token);
  }

  /** For a written token that is free. The `Pager` has already passed its state to the first arcs. */
  unload(token: Token): void {
    const stock = this.stocks[token.place.index]!;
    const disk = stock.disk!;
    const isDelayed = disk.isDelayed(token);
    for (const index of stock.indexes) if (index.arc.slot > 0) index.unloading(token, disk.positionOf(token));
    stock.listener?.unloading(token);
    stock.delayed += Number(isDelayed) - Number(token.state === 'delayed');
    if (isDelayed) disk.nextDelayEnd = Math.min(disk.nextDelayEnd, token.at);
    token.state = 'unloaded';
    token.withdraw();
    stock.unload(token);
    token.position = NOT_RESIDENT;
    this.bytes -= token.bytes;
    disk.writtenBytes -= token.bytes;
    stock.listener?.withdrawn(token);
    for (const tally of stock.tallies) tally.tally(token, -1, false);
  }

  lock(token: Token): void {
    const stock = this.stocks[token.place.index]!;
    if (token.state === 'locked') return;
    if (token.state === 'delayed') stock.delayed--;
    stock.locked++;
    token.state = 'locked';
    token.withdraw();
    stock.listener?.withdrawn(token);
  }

  /** If it is not `visible`, no arc finds it until `reindex` is called. */
  unlock(token: Token, visible = true): void {
    const stock = this.stocks[token.place.index]!;
    stock.locked--;
    this.free(token, visible);
    stock.listener?.shown(token);
  }

  /** Keeps a token from this partition's arcs until `free`, without locking it. */
  setAside(token: Token): void {
    if (token.state === 'delayed') this.stocks[token.place.index]!.delayed--;
    token.state = 'offered';
    token.withdraw();
  }

  /** Makes a token available, or delayed if its time has not come. */
  free(token: Token, visible = true): void {
    token.state = token.at > this.now ? 'delayed' : 'available';
    if (token.state === 'delayed') this.stocks[token.place.index]!.delayed++;
    if (visible) this.index(token);
    else for (const index of this.stocks[token.place.index]!.indexes) index.hide(token);
  }

  remove(token: Token): void {
    const stock = this.stocks[token.place.index]!;
    this.lock(token);
    stock.locked--;
    token.state = 'gone';
    stock.delete(token);
    stock.lastRemoved = token;
    this.bytes -= token.bytes;
    stock.disk?.removed(token);
    for (const tally of stock.tallies) tally.tally(token, -1, true);
  }

  /** Inserts a token in the indexes of the arcs that may bind it. A copy is not present here, so its delay is not timed. */
  private index(token: Token, isNews = true): void {
    const { indexes } = this.stocks[token.place.index]!;
    const delayed = token.state === 'delayed';
    for (const index of indexes) if (!delayed || index.arc.early) index.insert(token, isNews);
    if (delayed && token.tenure !== 'copy') this.delays.add(new Entry(token), token.at, token.id);
  }

  /** Puts a token back in the indexes after it was hidden from some or all of them. */
  reindex(token: Token): void {
    if (token.state !== 'available' && token.state !== 'delayed') return;
    token.withdraw();
    this.index(token);
  }

  get nextDelayEnd(): number {
    return this.delays.size > 0 ? (this.delays.headRank as number) : Infinity;
  }

  advance(now: number): void {
    this.now = now;
    while (this.nextDelayEnd <= now) {
      const entry = this.delays.head as Entry;
      const { token } = entry;
      const stock = this.stocks[token.place.index]!;
      this.delays.remove(entry);
      token.state = 'available';
      stock.delayed--;
      for (const index of stock.indexes) if (!index.arc.early) index.insert(token);
      stock.listener?.shown(token);
    }
  }
}

function bytesOfOrigin({ origin }: Token): number {
  return origin === undefined ? 0 : ORIGIN_BYTES + origin.length;
}
