import type { Model, PlaceModel, Value } from '../net/model.js';
import type { ArcIndex } from './arc-index.js';
import { Footprints, overheadOf } from './footprint.js';
import { Heap } from './heap.js';
import { Stock } from './stock.js';
import { Entry, type Token } from './token.js';

/** Is told when a token enters a place (1) or leaves it (-1), whatever its state. */
export interface Tally {
  tally(token: Token, change: 1 | -1): void;
}

/** Is told when a token of a place is unlocked or locked. `shown` is called a second time when a token's delay ends. */
export interface PlaceListener {
  shown(token: Token): void;
  withdrawn(token: Token): void;
}

/** A place's stock, with all that must be told when it changes. */
class IndexedStock extends Stock {
  readonly indexes: ArcIndex[] = [];
  readonly tallies: Tally[] = [];
  listener: PlaceListener | undefined = undefined;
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
    return lastRemoved?.value === value ? lastRemoved.bytes : overhead + footprints.of(value);
  }

  /** Whether a token of the place has ever held bytes, which cannot be frozen. */
  hasHadBytes(place: PlaceModel): boolean {
    return this.stocks[place.index]!.footprints.sawBytes;
  }

  stock(place: PlaceModel): Stock {
    return this.stocks[place.index]!;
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
    token.bytes = this.bytesFor(token.place, token.value);
    this.bytes += token.bytes;
    stock.add(token);
    stock.locked++;
    for (const tally of stock.tallies) tally.tally(token, 1);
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
    for (const tally of stock.tallies) tally.tally(token, -1);
  }

  /** Inserts a token in the indexes of the arcs that may bind it. A copy is not present here, so its delay is not timed. */
  private index(token: Token): void {
    const { indexes } = this.stocks[token.place.index]!;
    const delayed = token.state === 'delayed';
    for (const index of indexes) if (!delayed || index.arc.early) index.insert(token);
    if (delayed && token.tenure !== 'copy') this.delays.add(new Entry(token), token.at, token.id);
  }

  /** Puts a token back in the indexes after it was hidden from some or all of them. */
  reindex(token: Token): void {
    if (token.state === 'locked' || token.state === 'gone' || token.state === 'offered') return;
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
