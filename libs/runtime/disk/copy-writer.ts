/** All that is written to a local copy. Each write is plain data and one transaction, so another thread can carry it out. */

import { END, idPosition } from '../../engine/disk/keys.js';
import type { ProgressUpdate } from '../../engine/disk/progress.js';
import type { TableLayout } from '../../engine/disk/table-layout.js';
import type { Cursor } from '../../engine/disk/written-rows.js';
import { unhandled } from '../../net/errors.js';
import { decode, encode } from '../../partition/stored/codec.js';
import { type Piece, type Position, RECEIPTS, rowsIn } from '../../partition/stored/manifest.js';
import { CopyTable, type TableState } from './copy-table.js';
import { type KeyValue, type OrderedStore, RESERVED_BYTES } from './ordered-store.js';

/** Raise it with any change to keys or values. A copy of another version is erased. */
export const VERSION = 1;
export const PROGRESS = '!progress';
const STATE = '!state';
const BLOCKS = '!block';

export interface CopyState {
  readonly version: number;
  /** The end of the last piece that it has. */
  applied: Position;
  readonly tables: Record<number, TableState>;
  /** Of the saved progress: its generation, and each place's cursor. */
  generation: number;
  cursors: readonly (readonly [place: string, cursor: Cursor])[];
}

export type Write =
  /** Makes the tables that the copy lacks, and drops any others. */
  | {
      readonly is: 'tables';
      readonly now: number;
      readonly tables: readonly (readonly [number, place: string, TableLayout])[];
    }
  /** Encoded pieces, the last of which ends at `end`. Those of tables that the copy does not have are passed over. */
  | { readonly is: 'pieces'; readonly pieces: readonly Uint8Array[]; readonly end: Position }
  | { readonly is: 'progress'; readonly update: ProgressUpdate; readonly generation: number };

export function blockKey(block: number): string {
  return BLOCKS + idPosition(block);
}

export function readEntry<T>(store: OrderedStore, key: string): T | undefined {
  const [entry] = store.scan(key, `${key}\x01`, 1);
  return entry && decode<T>(entry[1].subarray(RESERVED_BYTES));
}

export function readState(store: OrderedStore): CopyState {
  return readEntry(store, STATE) ?? { version: VERSION, applied: [0, ''], tables: {}, generation: 0, cursors: [] };
}

export function carryOut(store: OrderedStore, write: Write): void {
  store.transact(() => {
    const state = readState(store);
    const tableOf = (number: number | string) =>
      new CopyTable(store, Number(number), () => state.tables[Number(number)] as TableState);
    switch (write.is) {
      case 'tables':
        setTables(state, write, tableOf);
        break;
      case 'pieces':
        for (const payload of write.pieces) applyPiece(state, decode<Piece>(payload), tableOf);
        state.applied = write.end;
        break;
      case 'progress':
        saveProgress(store, state, write, tableOf);
        break;
      default:
        unhandled(write);
    }
    store.put([entryOf(STATE, state)]);
  });
}

type TableOf = (number: number | string) => CopyTable;

function setTables(state: CopyState, { tables, now }: Extract<Write, { is: 'tables' }>, tableOf: TableOf): void {
  for (const number of Object.keys(state.tables).map(Number)) {
    if (tables.some(([wanted]) => wanted === number)) continue;
    tableOf(number).drop();
    delete state.tables[number];
  }
  for (const [number, place, layout] of tables) {
    // The saved progress knows of no delay that has ended since. Every receipt must be found when it expires.
    const cursor = new Map(state.cursors).get(place) ?? [place === RECEIPTS ? 0 : now, Number.MAX_SAFE_INTEGER];
    state.tables[number] ??= { place, layout, count: 0, bytes: 0, largest: 0, timers: 0, cursor };
  }
}

function applyPiece(state: CopyState, piece: Piece, tableOf: TableOf): void {
  const [number, ids, , , removed, moved] = piece;
  if (!state.tables[number]) return;
  const table = tableOf(number);
  const present = moved ? table.present(ids) : undefined;
  const rows = rowsIn(piece);
  table.add(present ? rows.filter(({ id }) => !present.has(id)) : rows);
  table.remove(removed);
}

function saveProgress(
  store: OrderedStore,
  state: CopyState,
  { update, generation }: Extract<Write, { is: 'progress' }>,
  tableOf: TableOf,
): void {
  const { progress, blocks, finishedBlocks } = update;
  store.deleteRange(blockKey(progress.nextBlock), BLOCKS + END);
  store.put([entryOf(PROGRESS, progress), ...blocks.map(([block, entries]) => entryOf(blockKey(block), entries))]);
  store.delete(finishedBlocks.map(blockKey));
  state.generation = generation;
  state.cursors = progress.places.map(({ id, cursor }) => [id, cursor]);
  for (const [number, { place }] of Object.entries(state.tables)) {
    const cursor = new Map(state.cursors).get(place);
    if (cursor) tableOf(number).advance(cursor);
  }
}

function entryOf(key: string, value: unknown): KeyValue {
  return [key, Buffer.concat([Buffer.alloc(RESERVED_BYTES), encode(value)])];
}
