/**
 * A worker's own copy of a partition's tables, with the indexes that its code needs. It takes only pieces that a logged
 * manifest lists, and is erased and rebuilt from those whenever it is in doubt. So it needs no migration and no backup.
 */

import { END, idPosition } from '../../engine/disk/keys.js';
import type { Progress, ProgressUpdate } from '../../engine/disk/progress.js';
import type { RunEntry } from '../../engine/disk/runs.js';
import { layoutOf, PLAIN_LAYOUT, type TableLayout } from '../../engine/disk/table-layout.js';
import type { Cursor } from '../../engine/disk/written-rows.js';
import type { Model, Value } from '../../net/model.js';
import { decode, encode } from '../../partition/stored/codec.js';
import {
  CopyDamaged,
  type LocalTables,
  type Manifest,
  type Piece,
  type Position,
  RECEIPTS,
  RECEIPTS_LAYOUT,
} from '../../partition/stored/manifest.js';
import { CopyTable, type TableHost, type TableState } from './copy-table.js';
import { type OrderedStore, RESERVED_BYTES } from './ordered-store.js';

/** Raise it with any change to keys or values. A copy of another version is erased. */
const VERSION = 1;
const STATE = '!state';
const PROGRESS = '!progress';
const BLOCKS = '!block';

interface CopyState {
  readonly version: number;
  /** The end of the last piece that it has. */
  applied: Position;
  readonly tables: Record<number, TableState>;
  /** Of the saved progress: its generation, and each place's cursor. */
  generation: number;
  cursors: readonly (readonly [place: string, cursor: Cursor])[];
}

const emptyState = (): CopyState => ({ version: VERSION, applied: [0, ''], tables: {}, generation: 0, cursors: [] });

export class LocalCopy implements LocalTables, TableHost {
  private opened: OrderedStore | undefined;
  private known: CopyState | undefined;
  private closed = false;

  /** It opens the store only when it first needs it. Without a model, tokens can be read only in order of arrival. */
  constructor(
    private readonly open: () => OrderedStore,
    private readonly model?: Model,
  ) {}

  get store(): OrderedStore {
    if (this.closed) throw new CopyDamaged('The local copy has been closed.');
    this.opened ??= this.open();
    return this.opened;
  }

  get applied(): Position {
    return this.state.applied;
  }

  /** Roughly what its rows take in pieces. */
  get bytes(): number {
    return Object.values(this.state.tables).reduce((sum, { bytes }) => sum + bytes, 0);
  }

  stateOf(table: number): TableState {
    return this.state.tables[table] as TableState;
  }

  table(number: number): CopyTable {
    return new CopyTable(this, number);
  }

  progress(): (Progress & { generation: number }) | undefined {
    const progress = this.read<Progress>(PROGRESS);
    return progress && { ...progress, generation: this.state.generation };
  }

  block(number: number): readonly RunEntry[] {
    const entries = this.read<RunEntry[]>(BLOCKS + idPosition(number));
    if (!entries) throw this.damaged('a part of the saved search is missing');
    return entries;
  }

  damaged(what: string): CopyDamaged {
    this.store.erase();
    this.known = undefined;
    return new CopyDamaged(`${this.store.name} is damaged (${what}).`);
  }

  /** Why it cannot be brought up to the manifest by adding pieces, if it cannot. `generation` is that of the next capture. */
  misfit({ segments, dropped, tables }: Manifest, generation: number, now: number): string | undefined {
    const { state } = this;
    const [record, writer] = state.applied;
    const isInSegment = segments.some(([first, last, by]) => by === writer && record >= first && record <= last);
    const isOfThisHistory = record === 0 || isInSegment || (record === dropped[0] && writer === dropped[1]);
    if (state.version !== VERSION) return 'another release made it';
    if (!isOfThisHistory || state.generation >= generation) return 'it is out of date';
    for (const { number, place } of tables) {
      const table = state.tables[number];
      const layout = this.layoutFor(place);
      if (table && table.place !== place) return 'it is out of date';
      if (table && layout && JSON.stringify(layout) !== JSON.stringify(table.layout))
        return 'the code needs other indexes';
    }
    // It no longer knows of the delays up to a cursor, and they have not ended after all.
    const cursors = [
      ...Object.values(state.tables).map(({ cursor }) => cursor),
      ...state.cursors.map(([, cursor]) => cursor),
    ];
    return cursors.some(([at]) => at > now) ? 'the clock has been set back' : undefined;
  }

  erase(): void {
    this.store.erase();
    this.known = undefined;
  }

  /** Makes the tables that it lacks, and drops those that the manifest does not have. */
  prepare(tables: readonly { readonly number: number; readonly place: string }[], now: number): void {
    const known = Object.keys(this.state.tables).map(Number);
    if (known.length === tables.length && tables.every(({ number }) => known.includes(number))) return;
    this.write((state) => {
      for (const number of known.filter((each) => !tables.some(({ number }) => number === each))) {
        this.table(number).drop();
        delete state.tables[number];
      }
      for (const { number, place } of tables) {
        // The saved progress knows of no delay that has ended since. Every receipt must be found when it expires.
        const cursor = new Map(state.cursors).get(place) ?? [place === RECEIPTS ? 0 : now, Number.MAX_SAFE_INTEGER];
        const layout = this.layoutFor(place) ?? PLAIN_LAYOUT;
        state.tables[number] ??= { place, layout, count: 0, bytes: 0, timers: 0, cursor };
      }
    });
  }

  /** Pieces of tables that it does not have are passed over. `end` is where the last one ends. */
  apply(pieces: readonly Piece[], end: Position): void {
    this.write((state) => {
      for (const [number, ids, ats, values, removed, moved] of pieces.filter(([number]) => state.tables[number])) {
        const table = this.table(number);
        const present = moved ? table.present(ids) : undefined;
        const rows = ids.map((id, i) => ({ id, at: ats[i] as number, value: values[i] as Value }));
        table.add(present ? rows.filter(({ id }) => !present.has(id)) : rows);
        table.remove(removed);
      }
      state.applied = end;
    });
  }

  saveProgress({ progress, blocks, finishedBlocks }: ProgressUpdate, generation: number): void {
    this.write((state) => {
      const { store } = this;
      store.deleteRange(BLOCKS + idPosition(progress.nextBlock), BLOCKS + END);
      store.put([
        entryOf(PROGRESS, progress),
        ...blocks.map(([block, entries]) => entryOf(BLOCKS + idPosition(block), entries)),
      ]);
      store.delete(finishedBlocks.map((block) => BLOCKS + idPosition(block)));
      state.generation = generation;
      state.cursors = progress.places.map(({ id, cursor }) => [id, cursor]);
      for (const [number, { place }] of Object.entries(state.tables)) {
        const cursor = new Map(state.cursors).get(place);
        if (cursor) this.table(Number(number)).advance(cursor);
      }
    });
  }

  /** Throws if it cannot be written. */
  check(): void {
    this.write(() => {});
  }

  close(discard = false): void {
    if (!this.closed) this.opened?.close(discard);
    this.closed = true;
  }

  private get state(): CopyState {
    this.known ??= this.read<CopyState>(STATE) ?? emptyState();
    return this.known;
  }

  private layoutFor(id: string): TableLayout | undefined {
    const place = this.model?.places.find((each) => each.id === id && each.disk);
    return this.model && (place ? layoutOf(this.model, place) : id === RECEIPTS ? RECEIPTS_LAYOUT : undefined);
  }

  private read<T>(key: string): T | undefined {
    const [entry] = this.store.scan(key, `${key}\x01`, 1);
    return entry && decode<T>(entry[1].subarray(RESERVED_BYTES));
  }

  private write(change: (state: CopyState) => void): void {
    const before = this.state;
    const state = structuredClone(before);
    this.known = state;
    try {
      this.store.transact(() => {
        change(state);
        this.store.put([entryOf(STATE, state)]);
      });
    } catch (error) {
      this.known = error instanceof CopyDamaged ? undefined : before;
      throw error;
    }
  }
}

function entryOf(key: string, value: unknown): [string, Uint8Array] {
  return [key, Buffer.concat([Buffer.alloc(RESERVED_BYTES), encode(value)])];
}
