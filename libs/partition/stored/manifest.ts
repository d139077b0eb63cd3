/**
 * How tokens on disk are stored. A *checkpoint* appends what has changed in them to the snapshots' stream, as *pieces*, and
 * then logs a *manifest*, which lists the pieces that count. Applying those in order gives each place's *table*, which
 * a worker keeps in its *local copy*. The manifest and the pieces are a stored format.
 */

import type { Progress } from '../../engine/disk/progress.js';
import type { RunEntry } from '../../engine/disk/runs.js';
import type { TableLayout } from '../../engine/disk/table-layout.js';
import type { Row, TableReader } from '../../engine/disk/written-rows.js';
import type { Value } from '../../net/model.js';
import type { Origins } from './origin.js';

/** Stands for a place's id, in the table of idempotency keys. Each row is a receipt, with its expiry for its time. */
export const RECEIPTS = '\nreceipts';
export const RECEIPTS_LAYOUT: TableLayout = { indexes: [['key']], order: undefined, covering: false };

export interface StoredTable {
  readonly place: string;
  /** Never used again for another table. */
  readonly number: number;
  readonly count: number;
  /** The highest id that it has had. Tokens with higher ids are in the log. */
  readonly through: number;
  /** A hash of the colour that its rows are known to fit, or 0. */
  readonly colour: number;
  /** The ids of rows that were locked or borrowed. A new owner must load them to find out whose they are. */
  readonly held: readonly number[];
}

/** A record of the snapshots' stream, with its writer, so that a record of another history is not taken for it. */
export type Position = readonly [record: number, writer: string];

/** Consecutive records that hold pieces. `bytes` also counts the snapshots that follow them, which a trim would free too. */
export type Segment = readonly [first: number, last: number, writer: string, bytes: number];

export interface Manifest {
  /** It holds the tables as they were at the `Capture` fact with this number. */
  readonly generation: number;
  readonly tables: readonly StoredTable[];
  readonly nextTable: number;
  readonly segments: readonly Segment[];
  /** The end of the last piece that no longer counts. A copy that has not got so far may have missed removals. */
  readonly dropped: Position;
}

export const NO_MANIFEST: Manifest = { generation: 0, tables: [], nextTable: 1, segments: [], dropped: [0, ''] };

/** Whether the partition has ever had a table. If not, its format may not even allow a manifest. */
export function isInUse({ generation, nextTable }: Manifest): boolean {
  return generation > 0 || nextTable > NO_MANIFEST.nextTable;
}

/** Rows as columns, and then removals. `moved` rows come from a dropped piece, so a copy may have them already. */
export type Piece = readonly [
  table: number,
  ids: readonly number[],
  ats: readonly number[],
  values: readonly Value[],
  removed: readonly number[],
  moved: boolean,
  origins?: Origins,
];

export function rowsIn([, ids, ats, values, , , origins]: Piece): Row[] {
  return ids.map((id, i) => ({
    id,
    at: ats[i] as number,
    value: values[i] as Value,
    origin: origins?.[i] ?? undefined,
  }));
}

/** The local copy cannot be read, and has been erased. The partition must be opened again, which rebuilds it. */
export class CopyDamaged extends Error {}

/** What a partition reads of the local copy. */
export interface LocalTables {
  table(number: number): TableReader;
  /** With the generation of the checkpoint that it was saved for. */
  progress(): (Progress & { readonly generation: number }) | undefined;
  block(number: number): readonly RunEntry[];
}
