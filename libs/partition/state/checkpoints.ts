/** Decides when tokens should go to disk, and captures what a checkpoint must write. `runtime/disk/` writes it. */

import { REMOVAL_WEIGHT } from '../../engine/disk/pager.js';
import { captureProgress, type ProgressUpdate, progressSaved } from '../../engine/disk/progress.js';
import type { TableChanges, TableReader, WrittenRows } from '../../engine/disk/written-rows.js';
import type { Engine } from '../../engine/engine.js';
import type { Limits } from '../../net/limits.js';
import { Fact } from '../stored/facts.js';
import { type LocalTables, type Manifest, RECEIPTS } from '../stored/manifest.js';
import { colourHash } from '../stored/structure.js';
import type { Ledger } from './ledger.js';
import { RECEIPT_BYTES, type Receipts } from './receipts.js';
import type { Work } from './work.js';

/** Shares of the cache: a checkpoint is due with this much unwritten, and with this much nothing more is taken on. */
const DUE_AT = 0.5;
const BEHIND_AT = 1.1;
/** Reading counts too, so that a restart never has much of a search to repeat. */
const BYTES_PER_READ = 8;
/** A restart takes about 100 µs for each removal that it must look up. */
const MAX_COSTLY_REMOVALS = 4096;
const MAX_CACHE_SHARE = 1 / 5;

export function cacheBytesOf({ diskCacheBytes, memoryBytes }: Limits): number {
  return Math.min(diskCacheBytes, memoryBytes * MAX_CACHE_SHARE);
}

/** What has a table: a disk place, one that is being migrated, or the receipts. */
export interface Spilling {
  readonly rows: WrittenRows;
  changes(): TableChanges;
  written(table: TableReader, through: number, stamp: number): void;
}

export interface CapturedTable extends TableChanges {
  readonly place: string;
  readonly colour: number;
  readonly held: readonly number[];
}

export interface Capture {
  readonly generation: number;
  readonly tables: readonly CapturedTable[];
  readonly progress: ProgressUpdate | undefined;
}

/** Of one disk place: how many of its tokens are in memory, and the size of the values in its table. */
export interface DiskUse {
  readonly place: string;
  readonly resident: number;
  readonly bytes: number;
}

export class Checkpoints {
  /** By id: disk places that the code no longer has, while they are migrated. */
  readonly migrating = new Map<string, Spilling & { readonly count: number }>();
  private readonly cacheBytes: number;
  private costAtCapture = 0;
  private warned = false;

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly receipts: Receipts,
    /** Of the next capture. */
    private generation: number,
    /** It is cleared if the local copy proves unusable before anything needs it. */
    public hasDisk: boolean,
  ) {
    this.cacheBytes = cacheBytesOf(engine.limits);
    for (const disk of engine.pager?.places ?? []) disk.stamp = generation;
  }

  /** Whether some tokens can be stored only by checkpoints, so that every snapshot needs one. */
  get areNeeded(): boolean {
    return this.isAllowed && (this.engine.pager !== undefined || this.migrating.size > 0 || !!this.receipts.rows.table);
  }

  get isDue(): boolean {
    const { engine, receipts, cacheBytes } = this;
    if (!this.isAllowed) return false;
    const reading = ((engine.pager?.cost ?? 0) - this.costAtCapture) * BYTES_PER_READ;
    if (Math.max(reading, this.unwrittenBytes + receipts.inMemory * RECEIPT_BYTES) >= DUE_AT * cacheBytes) return true;
    if (engine.pager?.places.some(({ costlyRemovals }) => costlyRemovals >= MAX_COSTLY_REMOVALS)) return true;
    return receipts.size >= engine.limits.idempotencyKeys && receipts.hasExpiredRows;
  }

  get areBehind(): boolean {
    return this.unwrittenBytes >= BEHIND_AT * this.cacheBytes && this.isAllowed;
  }

  /** Ends a step. Until the net's format allows checkpoints, disk places are in memory and need no record of removals. */
  step(): void {
    const { engine, ledger } = this;
    if (!engine.pager || this.isAllowed) return;
    for (const { rows } of engine.pager.places) rows.removed.clear();
    if (!this.warned)
      ledger.warn(
        'Disk places stay in memory while the net is in stored format 1. Once every process is upgraded, run `petrimesh format raise`.',
      );
    this.warned = true;
  }

  /** Call it right after the step that gave `work`, and before that is stored. */
  capture(work: Work): Capture {
    const { pager } = this.engine;
    const generation = this.generation++;
    for (const disk of pager?.places ?? []) disk.costlyRemovals = 0;
    for (const [place, { count, rows }] of this.migrating)
      if (count === 0 && rows.removed.size === 0) this.migrating.delete(place);
    const progress = pager && captureProgress(pager, this.ledger.nextToken);
    const tables = Array.from(this.spilling, ([place, spilling]): CapturedTable => {
      const disk = pager?.places.find((each) => each === spilling);
      const held = progress?.progress.places.find(({ id }) => id === place)?.held ?? [];
      return { place, ...spilling.changes(), colour: disk ? colourHash(disk.place) : 0, held };
    });
    for (const disk of pager?.places ?? []) disk.stamp = this.generation;
    this.costAtCapture = pager?.cost ?? 0;
    work.facts?.push([Fact.Capture, generation, tables.map(({ place }) => place)]);
    return { generation, tables, progress };
  }

  /** What a removal is stamped with now. */
  get stamp(): number {
    return this.generation;
  }

  /** The capture's pieces are in the shared store. */
  stored(manifest: Manifest): void {
    this.ledger.record([Fact.Disk, manifest]);
  }

  progressSaved({ progress }: Capture): void {
    if (this.engine.pager && progress) progressSaved(this.engine.pager, progress);
  }

  /** The local copy matches the manifest, so its tokens need no longer be in memory. */
  written({ tables, generation }: Manifest, copy: LocalTables): void {
    const { spilling } = this;
    for (const { place, number, through } of tables)
      spilling.get(place)?.written(copy.table(number), through, generation);
  }

  report(): DiskUse[] {
    return (this.engine.pager?.places ?? []).map(({ place, stock, rows }) => ({
      place: place.name,
      resident: stock.residents,
      bytes: rows.table?.bytes ?? 0,
    }));
  }

  private get spilling(): Map<string, Spilling> {
    const places = this.engine.pager?.places.map((disk) => [disk.place.id, disk] as const) ?? [];
    return new Map<string, Spilling>([...places, ...this.migrating, [RECEIPTS, this.receipts]]);
  }

  private get isAllowed(): boolean {
    return this.hasDisk && this.ledger.mayRecord(Fact.Disk);
  }

  private get unwrittenBytes(): number {
    let bytes = this.engine.pager?.unwrittenBytes ?? 0;
    for (const { rows } of this.migrating.values()) bytes += rows.removed.size * REMOVAL_WEIGHT;
    return bytes;
  }
}
