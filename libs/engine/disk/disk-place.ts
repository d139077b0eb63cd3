/**
 * The part of a place that is on disk. Three words are used throughout this folder:
 * - A token is *written* once a checkpoint has put it in the local copy.
 * - It is *resident* while it has a `Token` in the marking. Only a resident token can be locked or removed.
 * - It is *absent* if it is written and not resident.
 */
import type { PlaceModel, Value } from '../../net/model.js';
import { isToken, type Stock } from '../stock.js';
import { NOT_RESIDENT, Token, WRITTEN } from '../token.js';
import { END, idPosition, past, positionOf, prefixOf, START, timerPosition } from './keys.js';
import { BY_ID, BY_TIME, type Lookup, lookupFor, nearestLookup, type TableLayout } from './table-layout.js';
import {
  type Cursor,
  isAfter,
  type Listed,
  type Row,
  type TableChanges,
  type TableReader,
  WrittenRows,
} from './written-rows.js';

/** With more matches than this, reading the place in order of arrival finds them soon enough. */
const MAX_SORTED_MATCHES = 10_000;
/** A search that has passed over so many delayed tokens notes where it has got to, and lets the step end. */
export const MAX_SKIPPED = 1024;
const MAX_SAMPLES = 100;
const LAST_ID = Number.MAX_SAFE_INTEGER;

/** What a `DiskPlace` needs of the marking. */
export interface Loader {
  readonly now: number;
  load(token: Token, isNews: boolean): void;
}

export class DiskPlace {
  readonly rows = new WrittenRows();
  /** The memory that its resident tokens are estimated to take. */
  writtenBytes = 0;
  unwrittenBytes = 0;
  /** How many written tokens have been removed whose removal a restart would have to look up. See `removeAbsent`. */
  costlyRemovals = 0;
  /** What removals are stamped with. See `WrittenRows`. */
  stamp = 0;
  /** An absent token after this cursor counts as delayed, until `endDelays` has loaded it. */
  cursor: Cursor;
  /** No absent token's delay ends before this. */
  nextDelayEnd = Infinity;
  private readonly identity: Lookup | undefined;
  /**
   * The value of the token last removed, until tokens are next written. No absent token can have its identity, so a firing
   * that takes a unique token and puts it back needs no read.
   */
  private justRemoved: Value | undefined;
  /** A long scan asks for the same matches in each of its slices. */
  private lastMatches: { readonly name: string; readonly ids: number[] | undefined } | undefined;

  constructor(
    readonly place: PlaceModel,
    readonly layout: TableLayout,
    readonly stock: Stock,
    private readonly loader: Loader,
  ) {
    this.cursor = [loader.now, LAST_ID];
    this.identity = place.identity && this.lookupFor(place.identity);
  }

  get absent(): number {
    return this.stock.size - this.stock.residents;
  }

  /** After a restart, before any token is added. */
  open(table: TableReader, through: number): void {
    this.rows.written(table, through, 0);
    this.stock.size += table.count;
    this.stock.delayed += table.timers;
    this.cursor = table.cursor;
    if (table.timers > 0) this.nextDelayEnd = -Infinity;
  }

  /** A checkpoint has been applied to the local copy. Its tokens stay resident for now. */
  written(table: TableReader, through: number, stamp: number): void {
    this.rows.written(table, through, stamp);
    this.justRemoved = undefined;
    const bytes = this.stock.markWritten(through);
    this.unwrittenBytes -= bytes;
    this.writtenBytes += bytes;
  }

  changes(): TableChanges {
    return { added: this.stock.freeze().filter(isToken), removed: this.rows.removedIds() };
  }

  removed(token: Token): void {
    this.justRemoved = token.value;
    if (token.position === WRITTEN && this.needsRemovedTokens) this.costlyRemovals++;
    if (token.position === WRITTEN) this.writtenBytes -= token.bytes;
    else this.unwrittenBytes -= token.bytes;
    this.rows.removed.set(token.id, this.stamp);
  }

  /** For a token that the log says was removed. It need not be loaded if nothing depends on its value or its time. */
  removeAbsent(id: number): boolean {
    if (this.needsRemovedTokens || id > this.rows.through || this.stock.get(id)) return false;
    this.rows.removed.set(id, this.stamp);
    this.stock.size--;
    return true;
  }

  private get needsRemovedTokens(): boolean {
    return this.place.tested || this.stock.delayed > 0;
  }

  lookupFor(fields: readonly string[]): Lookup {
    return lookupFor(this.layout, this.place, fields);
  }

  positionOf(token: Token): string {
    // See `Token.rank` for where copies go.
    if (token.tenure === 'copy') return token.id > 0 ? END : START;
    return positionOf(this.place.order, token.value, token.id);
  }

  isDelayed({ at, id }: Pick<Row, 'at' | 'id'>): boolean {
    return isAfter(at, id, this.cursor);
  }

  /** The absent tokens that have this prefix, in the place's order, delayed or not. */
  *scan(index: number, prefix: string, from: string, expected?: number): Generator<Listed> {
    if (this.absent === 0) return;
    for (const listed of this.rows.scan(index, prefix, from, expected)) if (!this.stock.get(listed.id)) yield listed;
  }

  /** Whether an absent token, delayed or not, equals `probe` in all of the probe's fields. */
  hasAbsent({ index, fields }: Lookup, probe: Value): boolean {
    const isExact = fields.length === Object.keys(probe).length;
    for (const listed of this.scan(index, prefixOf(fields, probe), START, 1))
      if (isExact || matches(listed.read().value, probe)) return true;
    return false;
  }

  /** Whether an absent token has this value's identity (S6). */
  absorbs(value: Value): boolean {
    const { identity, justRemoved } = this;
    if (!identity || (justRemoved && identity.fields.every((field) => justRemoved[field] === value[field])))
      return false;
    return !this.scan(identity.index, prefixOf(identity.fields, value), START, 1).next().done;
  }

  /** A token that is in no index. It may be looked at, and `load` makes it resident. */
  tokenOf({ id, value, at, origin }: Row): Token {
    const token = new Token(id, this.place, value, at, 'own', origin);
    token.state = at > this.loader.now ? 'delayed' : 'available';
    token.position = NOT_RESIDENT;
    return token;
  }

  /** With `isNews`, whatever waits for such a token is woken, as for one that has just been put. */
  load(token: Token, isNews = false): Token {
    this.loader.load(token, isNews || (token.state === 'available' && this.isDelayed(token)));
    return token;
  }

  /** Loads it if need be. */
  find(id: number, isNews = false): Token | undefined {
    const resident = this.stock.get(id);
    const row = resident ? undefined : this.rows.get(id);
    return row ? this.load(this.tokenOf(row), isNews) : resident;
  }

  /** Its tokens from `id` on, in order of arrival. It may leave out those that do not equal `probe`, and loads none. */
  *from(id: number, probe: Value = {}): Generator<Token> {
    const { index, fields } = nearestLookup(this.layout, Object.keys(probe));
    // The tokens of one whole prefix are in order of arrival, unless the place has an order of its own.
    const isInOrder = !this.layout.order && fields.length === this.layout.indexes[index]?.length;
    const matching = isInOrder || index === BY_ID ? undefined : this.matching(index, prefixOf(fields, probe));
    const rows = isInOrder ? this.rows.scan(index, prefixOf(fields, probe), idPosition(id), 16) : this.rows.from(id);
    for (const each of matching?.filter((each) => each >= id) ?? []) {
      const token = this.stock.get(each) ?? this.rows.get(each);
      if (token) yield token instanceof Token ? token : this.tokenOf(token);
    }
    for (const listed of matching ? [] : rows) yield this.stock.get(listed.id) ?? this.tokenOf(listed.read());
    yield* this.stock.from(id);
  }

  /** As `Stock.sample`. A token that follows a gap in the ids is drawn more often than others. */
  sample(max: number, random: () => number): Token[] {
    const [first] = this.from(0);
    if (!first || this.absent === 0) return this.stock.sample(max, random);
    const ids = Array.from({ length: MAX_SAMPLES }, () => first.id + random() * (this.rows.through - first.id));
    return ids.flatMap((id) => this.from(Math.ceil(id)).next().value ?? []);
  }

  /** Loads tokens whose delays have ended, the first and then while it `mayRead`. Returns whether it has loaded all of them. */
  endDelays(mayRead: () => boolean): boolean {
    const { now } = this.loader;
    if (this.nextDelayEnd <= now) {
      this.nextDelayEnd = Infinity;
      const before = this.cursor;
      for (const listed of this.rows.scan(BY_TIME, '', past(timerPosition(...this.cursor)), 8)) {
        if (listed.at > now || (this.cursor !== before && !mayRead())) {
          this.nextDelayEnd = listed.at;
          break;
        }
        this.find(listed.id, true);
        this.cursor = [listed.at, listed.id];
      }
    }
    if (this.nextDelayEnd <= now) return false;
    this.cursor = [now, LAST_ID];
    return true;
  }

  /** The ids of the written tokens with this prefix, in order. Undefined if there are too many. */
  private matching(index: number, prefix: string): number[] | undefined {
    const name = `${this.rows.through} ${index} ${prefix}`;
    if (this.lastMatches?.name === name) return this.lastMatches.ids;
    const ids: number[] = [];
    for (const { id } of this.rows.scan(index, prefix, START)) if (ids.push(id) > MAX_SORTED_MATCHES) break;
    this.lastMatches = { name, ids: ids.length > MAX_SORTED_MATCHES ? undefined : ids.sort((a, b) => a - b) };
    return this.lastMatches.ids;
  }
}

export function matches(value: Value, probe: Value): boolean {
  for (const field in probe) if (value[field] !== probe[field]) return false;
  return true;
}
