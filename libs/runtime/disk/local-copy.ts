/**
 * A worker's own copy of a partition's tables, with the indexes that its code needs. It takes only pieces that a logged
 * manifest lists, and is erased and rebuilt from those whenever it is in doubt. So it needs no migration and no backup.
 */

import type { Progress, ProgressUpdate } from '../../engine/disk/progress.js';
import type { RunEntry } from '../../engine/disk/runs.js';
import { layoutOf, PLAIN_LAYOUT, type TableLayout } from '../../engine/disk/table-layout.js';
import type { Model } from '../../net/model.js';
import {
  CopyDamaged,
  type LocalTables,
  type Manifest,
  type Position,
  RECEIPTS,
  RECEIPTS_LAYOUT,
} from '../../partition/stored/manifest.js';
import { CopyTable, type TableState } from './copy-table.js';
import {
  blockKey,
  type CopyState,
  carryOut,
  PROGRESS,
  readEntry,
  readState,
  VERSION,
  type Write,
} from './copy-writer.js';
import type { OrderedStore } from './ordered-store.js';

/** How many bytes of pieces one transaction takes. Large ones are quicker, but without a thread they stall the partition. */
const BATCH_BYTES = 1;
const BATCH_BYTES_IN_THREAD = 4 * 2 ** 20;

export interface CopyStore extends OrderedStore {
  /** Carries a write out in another thread, while this one goes on reading. One at a time. */
  writeInThread?(write: Write): Promise<void>;
}

/** Opens a partition's local copy. */
export type OpenStore = (partition: string) => CopyStore;

export class LocalCopy implements LocalTables {
  private opened: CopyStore | undefined;
  private known: CopyState | undefined;
  private closed = false;

  /** It opens the store only when it first needs it. Without a model, tokens can be read only in order of arrival. */
  constructor(
    private readonly open: () => CopyStore,
    private readonly model?: Model,
  ) {}

  get store(): CopyStore {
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

  table(number: number): CopyTable {
    return new CopyTable(this.store, number, () => this.state.tables[number] as TableState);
  }

  progress(): (Progress & { generation: number }) | undefined {
    const progress = readEntry<Progress>(this.store, PROGRESS);
    return progress && { ...progress, generation: this.state.generation };
  }

  block(number: number): readonly RunEntry[] {
    const entries = readEntry<RunEntry[]>(this.store, blockKey(number));
    if (!entries) throw this.store.damaged('a part of the saved search is missing');
    return entries;
  }

  /** Why it cannot be brought up to the manifest by adding pieces, if it cannot. `generation` is that of the next capture. */
  misfit({ segments, dropped, tables }: Manifest, generation: number, now: number): string | undefined {
    // It may have been erased since it was last read.
    this.known = undefined;
    const { state } = this;
    if (state.version !== VERSION) return 'another release made it';
    const [record, writer] = state.applied;
    const isInSegment = segments.some(([first, last, by]) => by === writer && record >= first && record <= last);
    const isOfThisHistory = record === 0 || isInSegment || (record === dropped[0] && writer === dropped[1]);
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

  /** For a copy that has taken all of the manifest's pieces. */
  mismatchWith({ tables }: Manifest): string | undefined {
    const wrong = tables.find(({ number, count }) => this.table(number).count !== count);
    return wrong && `${this.table(wrong.number).count} token(s) where there should be ${wrong.count}`;
  }

  erase(): void {
    this.store.erase();
    this.known = undefined;
  }

  /** These three write at once if there is no thread. */
  async setTables(wanted: readonly { readonly number: number; readonly place: string }[], now: number): Promise<void> {
    const known = Object.keys(this.state.tables).map(Number);
    if (known.length === wanted.length && wanted.every(({ number }) => known.includes(number))) return;
    const tables = wanted.map(({ number, place }) => [number, place, this.layoutFor(place) ?? PLAIN_LAYOUT] as const);
    await this.write({ is: 'tables', tables, now });
  }

  apply(pieces: readonly Uint8Array[], end: Position): Promise<void> {
    return this.write({ is: 'pieces', pieces, end });
  }

  saveProgress(update: ProgressUpdate, generation: number): Promise<void> {
    return this.write({ is: 'progress', update, generation });
  }

  /** Applies encoded pieces in batches. `attempt` runs each write, and may pause or retry. */
  async applyAll(
    pieces: Iterable<readonly [Uint8Array | undefined, Position]> | AsyncIterable<readonly [Uint8Array, Position]>,
    attempt: (write: () => Promise<void>) => Promise<void>,
  ): Promise<void> {
    const most = this.store.writeInThread ? BATCH_BYTES_IN_THREAD : BATCH_BYTES;
    let batch = { payloads: [] as Uint8Array[], bytes: 0, end: undefined as Position | undefined };
    const flush = async () => {
      const { payloads, end } = batch;
      batch = { payloads: [], bytes: 0, end: undefined };
      if (end) await attempt(() => this.apply(payloads, end));
    };
    for await (const [payload, end] of pieces) {
      if (payload) batch.payloads.push(payload);
      batch.bytes += payload?.length ?? 0;
      batch.end = end;
      if (batch.bytes >= most) await flush();
    }
    await flush();
  }

  close(discard = false): void {
    if (!this.closed) this.opened?.close(discard);
    this.closed = true;
  }

  private get state(): CopyState {
    this.known ??= readState(this.store);
    return this.known;
  }

  private layoutFor(id: string): TableLayout | undefined {
    const place = this.model?.places.find((each) => each.id === id && each.disk);
    return this.model && (place ? layoutOf(this.model, place) : id === RECEIPTS ? RECEIPTS_LAYOUT : undefined);
  }

  private async write(write: Write): Promise<void> {
    const { store } = this;
    try {
      if (store.writeInThread) await store.writeInThread(write);
      else carryOut(store, write);
    } finally {
      this.known = undefined;
    }
  }
}
