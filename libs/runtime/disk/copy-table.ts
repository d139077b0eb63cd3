/**
 * One table of the local copy. A row has an entry in the index by id, in each index of its layout, and in the index by
 * time while its delay has not been seen to end. An entry's key is the table, the index, the prefix and the position. Its
 * value is the row's id (6 B) and time (8 B), and in the index by id, or a covering one, the token's value.
 */

import { END, idPosition, past, positionOf, prefixOf, timerPosition } from '../../engine/disk/keys.js';
import { BY_ID, BY_TIME, type TableLayout } from '../../engine/disk/table-layout.js';
import { type Cursor, isAfter, type Listed, type Row, type TableReader } from '../../engine/disk/written-rows.js';
import type { Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import { decodeRow, encodeRow } from '../../partition/stored/codec.js';
import { type KeyValue, type OrderedStore, RESERVED_BYTES } from './ordered-store.js';

const ID_AT = RESERVED_BYTES;
const ID_BYTES = 6;
const TIME_AT = ID_AT + ID_BYTES;
const VALUE_AT = TIME_AT + 8;
const MAX_COVERED_BYTES = 256;
/** In place of an index's number: how many rows there are in each *span* of so many ids. */
const SPANS = -3;
const SPAN_IDS = 4096;
const MAX_READ_BYTES = 16 * 2 ** 20;

export interface TableState {
  readonly place: string;
  readonly layout: TableLayout;
  count: number;
  bytes: number;
  /** The size of the largest value that it has had. */
  largest: number;
  timers: number;
  cursor: Cursor;
}

export class CopyTable implements TableReader {
  private readonly name: string;

  constructor(
    private readonly store: OrderedStore,
    number: number,
    private readonly stateOf: () => TableState,
  ) {
    this.name = idPosition(number);
  }

  get count(): number {
    return this.state.count;
  }

  get bytes(): number {
    return this.state.bytes;
  }

  get maxRows(): number {
    return Math.ceil(MAX_READ_BYTES / (this.state.largest + VALUE_AT));
  }

  get timers(): number {
    return this.state.timers;
  }

  get cursor(): Cursor {
    return this.state.cursor;
  }

  scan(index: number, prefix: string, from: string, limit: number): Listed[] {
    const base = this.keyOf(index) + prefix;
    return this.store.scan(base + from, base + END, limit).map(([key, bytes]) => {
      const { id, at } = headOf(bytes);
      return {
        position: key.slice(base.length),
        id,
        at,
        read: () => rowOf(bytes.length > VALUE_AT ? bytes : this.bytesOf(id)),
      };
    });
  }

  /**
   * Which of the ids it has, among others. A caller may discard the rest for good. Damage to the store's own structure could
   * hide a row without failing a checksum, so the rows around each id are counted too.
   */
  present(ids: readonly number[]): Set<number> {
    const found = new Set<number>();
    for (const [span, count] of this.countsOf(ids.map(spanOf))) {
      const keys = new Set(this.store.keys(this.rowKeyOf(span * SPAN_IDS), this.rowKeyOf((span + 1) * SPAN_IDS)));
      const inSpan = Array.from({ length: SPAN_IDS }, (_, i) => span * SPAN_IDS + i).filter((id) =>
        keys.has(this.rowKeyOf(id)),
      );
      if (inSpan.length !== count) throw this.store.damaged('it has lost a token');
      for (const id of inSpan) found.add(id);
    }
    return found;
  }

  add(rows: readonly Row[]): void {
    const { state } = this;
    // Each index's entries are kept together, so that consecutive writes go to the same pages.
    const byId: KeyValue[] = [];
    const others: KeyValue[] = [];
    for (const row of rows) {
      const value = encodeRow(row.origin === undefined ? row.value : [row.value, row.origin]);
      const isCovered = state.layout.covering && value.length <= MAX_COVERED_BYTES;
      byId.push([this.rowKeyOf(row.id), entryOf(row, value)]);
      for (const key of this.indexKeysOf(row)) others.push([key, entryOf(row, isCovered ? value : undefined)]);
      state.count++;
      state.largest = Math.max(state.largest, value.length);
      state.bytes += value.length + VALUE_AT;
      if (!isAfter(row.at, row.id, state.cursor)) continue;
      others.push([this.timerKeyOf(row.at, row.id), entryOf(row, undefined)]);
      state.timers++;
    }
    this.recount(
      rows.map(({ id }) => id),
      1,
    );
    this.store.put(byId.concat(others.sort(([a], [b]) => (a < b ? -1 : 1))));
  }

  /** An id that it lacks is passed over: the row was in a piece that has been dropped. */
  remove(ids: readonly number[]): void {
    const { state, store } = this;
    const keys: string[] = [];
    const removed: number[] = [];
    for (const bytes of this.take(ids)) {
      const { id, at } = headOf(bytes);
      if (state.layout.indexes.length > 0) keys.push(...this.indexKeysOf(rowOf(bytes)));
      removed.push(id);
      state.count--;
      state.bytes -= bytes.length;
      if (!isAfter(at, id, state.cursor)) continue;
      keys.push(this.timerKeyOf(at, id));
      state.timers--;
    }
    this.recount(removed, -1);
    if (store.delete(keys.sort()) !== keys.length) throw store.damaged('an index lacks a token');
  }

  /** The search has seen every delay end that comes up to the cursor. */
  advance(cursor: Cursor): void {
    const { state } = this;
    if (!isAfter(...cursor, state.cursor)) return;
    state.timers -= this.store.deleteRange(this.keyOf(BY_TIME), past(this.timerKeyOf(...cursor)));
    state.cursor = cursor;
  }

  drop(): void {
    this.store.deleteRange(this.name, `${this.name}\ud7ff`);
  }

  private get state(): TableState {
    return this.stateOf();
  }

  private *take(ids: readonly number[]): Generator<Uint8Array> {
    for (let at = 0, most = this.maxRows; at < ids.length; at += most)
      for (const [, bytes] of this.store.take(ids.slice(at, at + most).map(this.rowKeyOf))) yield bytes;
  }

  private countsOf(spans: readonly number[]): Map<number, number> {
    const counts = new Map(spans.map((span) => [span, 0]));
    for (const [, bytes] of this.store.get([...counts.keys()].map(this.spanKeyOf)))
      counts.set(headOf(bytes).id, headOf(bytes).at);
    return counts;
  }

  /** A span's entry is laid out as a row's, with its number for the id and its count for the time. */
  private recount(ids: readonly number[], change: 1 | -1): void {
    const counts = this.countsOf(ids.map(spanOf));
    for (const span of ids.map(spanOf)) counts.set(span, (counts.get(span) as number) + change);
    const all = Array.from(counts, ([id, at]) => ({ id, at }));
    this.store.put(all.filter(({ at }) => at > 0).map((span) => [this.spanKeyOf(span.id), entryOf(span, undefined)]));
    this.store.delete(all.filter(({ at }) => at === 0).map(({ id }) => this.spanKeyOf(id)));
  }

  private readonly spanKeyOf = (span: number): string => this.keyOf(SPANS) + idPosition(span);

  private bytesOf(id: number): Uint8Array {
    const [entry] = this.store.get([this.rowKeyOf(id)]);
    if (!entry) throw this.store.damaged('an index names a token that is missing');
    return entry[1];
  }

  private keyOf(index: number): string {
    return this.name + String.fromCharCode(50 + index);
  }

  private readonly rowKeyOf = (id: number): string => this.keyOf(BY_ID) + idPosition(id);

  private timerKeyOf(at: number, id: number): string {
    return this.keyOf(BY_TIME) + timerPosition(at, id);
  }

  private indexKeysOf({ id, value }: Row): string[] {
    const { indexes, order } = this.state.layout;
    const position = indexes.length > 0 ? positionOf(order, value, id) : '';
    return indexes.map((fields, index) => this.keyOf(index) + prefixOf(fields, value) + position);
  }
}

function spanOf(id: number): number {
  return Math.floor(id / SPAN_IDS);
}

function entryOf({ id, at }: Pick<Row, 'id' | 'at'>, value: Uint8Array | undefined): Buffer {
  const bytes = Buffer.allocUnsafe(VALUE_AT + (value?.length ?? 0));
  bytes.writeUIntLE(id, ID_AT, ID_BYTES);
  bytes.writeDoubleLE(at, TIME_AT);
  if (value) bytes.set(value, VALUE_AT);
  return bytes;
}

function headOf(bytes: Uint8Array): Pick<Row, 'id' | 'at'> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, VALUE_AT);
  return { id: buffer.readUIntLE(ID_AT, ID_BYTES), at: buffer.readDoubleLE(TIME_AT) };
}

function rowOf(bytes: Uint8Array): Row {
  const { id, at } = headOf(bytes);
  // A token is never a list.
  const stored = decodeRow<Value | [Value, string]>(bytes.subarray(VALUE_AT));
  return Array.isArray(stored)
    ? { id, at, value: revive(stored[0]), origin: stored[1] }
    : { id, at, value: revive(stored) };
}
