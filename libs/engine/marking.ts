import type { Model, PlaceModel, Value } from '../net/model.js';
import type { ArcIndex } from './arc-index.js';
import { Footprints, overheadOf } from './footprint.js';
import { Heap } from './heap.js';
import { Stock } from './stock.js';
import { Entry, type Token } from './token.js';

/** Follows which tokens of a place are present. */
export interface Tally {
  tally(token: Token, change: 1 | -1): void;
}

/** Follows which tokens of a place could be taken. `shown` comes again when a token's delay ends. */
export interface PlaceListener {
  shown(token: Token): void;
  withdrawn(token: Token): void;
}

class Followed extends Stock {
  readonly indexes: ArcIndex[] = [];
  readonly tallies: Tally[] = [];
  onlooker: PlaceListener | undefined = undefined;
  readonly footprints = new Footprints();
  overhead = 0;
  /** Most firings put some resource back as they took it, and then its size need not be estimated again. */
  lastRemoved: Token | undefined = undefined;
}

/** One partition's tokens and their states (S6). It keeps every index in step with them. */
export class Marking {
  now = 0;
  /** The memory that the tokens are estimated to take. */
  bytes = 0;
  private readonly stocks: readonly Followed[];
  private readonly delays = new Heap();

  constructor(model: Model) {
    this.stocks = model.places.map((place) => new Followed(place));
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

  setListener(place: PlaceModel, onlooker: PlaceListener): void {
    this.stocks[place.index]!.onlooker = onlooker;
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
    stock.onlooker?.withdrawn(token);
  }

  /** Unless it is `seen`, no arc finds it before `reindex`. */
  unlock(token: Token, seen = true): void {
    const stock = this.stocks[token.place.index]!;
    stock.locked--;
    this.free(token, seen);
    stock.onlooker?.shown(token);
  }

  /** Keeps a token from this partition's arcs until `free`, without locking it. */
  setAside(token: Token): void {
    if (token.state === 'delayed') this.stocks[token.place.index]!.delayed--;
    token.state = 'offered';
    token.withdraw();
  }

  free(token: Token, seen = true): void {
    token.state = token.at > this.now ? 'delayed' : 'available';
    if (token.state === 'delayed') this.stocks[token.place.index]!.delayed++;
    if (seen) this.index(token);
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

  /** Enters a token in the indexes that its state allows. A copy is in those alone: it is not present. */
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
      stock.onlooker?.shown(token);
    }
  }
}
