/**
 * Carries out an owner's checkpoints, in this order:
 * 1. The search's progress is saved in the local copy.
 * 2. The changes are appended to the snapshots' stream, as pieces.
 * 3. The manifest is logged. Only now do the pieces count, so those of an owner that has been deposed never do.
 * 4. The pieces are applied to the local copy, and their tokens may leave memory.
 *
 * Old pieces come to hold mostly removed tokens. While less than half of the stream is still needed, each checkpoint
 * also writes the remaining rows of the oldest pieces again, and drops those. So what is written stays in proportion to
 * what has changed.
 */

import { isPetrimeshError } from '../../net/errors.js';
import type { Capture, Checkpoints } from '../../partition/state/checkpoints.js';
import { decode } from '../../partition/stored/codec.js';
import {
  type Manifest,
  type Piece,
  type Position,
  RECEIPTS,
  rowsIn,
  type Segment,
  type StoredTable,
} from '../../partition/stored/manifest.js';
import type { Retrier } from '../retrier.js';
import type { Writer } from '../storage/writer.js';
import type { LocalCopy } from './local-copy.js';
import { PieceWriter, piecesOf, readPieces } from './pieces.js';

const MAX_BYTES_PER_LIVE_BYTE = 2;
/** Each checkpoint drops up to so many times what it adds and removes. */
const DROP_RATIO = 3;
/** The manifest lists every segment, and so must not grow without end. */
const MAX_SEGMENTS = 4096;

export interface CheckpointHost {
  readonly checkpoints: () => Checkpoints;
  /** Runs an event of the partition, and schedules a step. */
  handle(event: () => void): void;
  /** Resolves once all that has happened so far is durable. */
  sync(): Promise<unknown>;
  onTrouble(): void;
}

export class Checkpointer {
  /** Why the local copy cannot be written, while it cannot. */
  trouble: string | undefined;
  /** Of snapshots that have been written since the last manifest. */
  private otherBytes = 0;
  /** A copy is compared with the manifest only if that has tables. Otherwise it may be left over from earlier ones. */
  private isChecked: boolean;

  constructor(
    private readonly copy: LocalCopy,
    public manifest: Manifest,
    private readonly retrier: Retrier,
    private readonly host: CheckpointHost,
  ) {
    this.isChecked = manifest.tables.length > 0;
  }

  /** What the snapshots' stream must keep for it, and roughly how much of that is tokens that are still there. */
  get size(): { bytes: number; live: number } {
    const { segments, tables } = this.manifest;
    return { bytes: bytesOf(segments), live: tables.length > 0 ? this.copy.bytes : 0 };
  }

  /** Why the local copy cannot be used, if it cannot. */
  probe(): string | undefined {
    try {
      this.eraseIfUnchecked();
      return undefined;
    } catch (error) {
      if (!isPetrimeshError(error)) throw error;
      return error.message;
    }
  }

  /** For when nothing is on disk any more. It is logged, or a standby would go on from pieces that have been trimmed. */
  async dropTables(): Promise<void> {
    const { manifest } = this;
    if (manifest.tables.length + manifest.segments.length === 0) return;
    const [, last, writer] = manifest.segments.at(-1) ?? [];
    await this.log({
      ...manifest,
      tables: [],
      segments: [],
      dropped: last && writer ? [last, writer] : manifest.dropped,
    });
  }

  snapshotWritten(bytes: number): void {
    this.otherBytes += bytes;
  }

  /** Call it once the capture's step is durable. Returns false if another writer got in between. */
  async run(writer: Writer, capture: Capture): Promise<boolean> {
    const { copy, host, retrier } = this;
    const { generation, progress } = capture;
    await this.write(async () => this.eraseIfUnchecked());
    if (progress) await this.write(() => copy.saveProgress(progress, generation));
    host.checkpoints().progressSaved(capture);

    const { tables, nextTable } = tablesAfter(this.manifest, capture);
    const segments = this.manifest.segments.map(
      (each, i, all): Segment => (i < all.length - 1 ? each : [each[0], each[1], each[2], each[3] + this.otherBytes]),
    );
    const pieces = new PieceWriter(writer, [...segments]);
    const written: [Uint8Array | undefined, Position][] = [];
    const append = async (piece: Uint8Array, moved = false) => {
      const end = await pieces.append(piece);
      // The copy has moved rows already.
      if (end) written.push([moved ? undefined : piece, end]);
      await this.pause();
      return end !== undefined;
    };
    for (const changes of capture.tables) {
      const table = tables.find(({ place }) => place === changes.place);
      for (const piece of table ? piecesOf(table.number, changes) : []) if (!(await append(piece))) return false;
    }
    const dropped = await this.dropOldest(writer, segments, pieces.bytes + this.otherBytes, capture, tables, append);
    if (!dropped) return false;

    const manifest = { generation, tables, nextTable, segments: after(pieces.segments, dropped), dropped: dropped.end };
    await this.log(manifest);

    await this.write(() => copy.setTables(tables, retrier.clock.now()));
    await copy.applyAll(written, (change) => this.write(change));
    const isBehind = written.some(([, [record]]) => record > copy.applied[0]);
    const mismatch = isBehind ? 'not taken what was written to it' : copy.mismatchWith(manifest);
    if (mismatch) throw copy.store.damaged(`it has ${mismatch}`);
    host.handle(() => host.checkpoints().written(manifest, copy));
    return true;
  }

  private async log(manifest: Manifest): Promise<void> {
    const { host } = this;
    host.handle(() => host.checkpoints().stored(manifest));
    await host.sync();
    this.manifest = manifest;
    this.otherBytes = 0;
  }

  private eraseIfUnchecked(): void {
    if (!this.isChecked) this.copy.erase();
    this.isChecked = true;
  }

  /** Returns nothing if an append fails. `addedBytes` are what this checkpoint adds to the stream. */
  private async dropOldest(
    { stream }: Writer,
    segments: readonly Segment[],
    addedBytes: number,
    capture: Capture,
    tables: readonly StoredTable[],
    append: (piece: Uint8Array, moved: boolean) => Promise<boolean>,
  ): Promise<Dropped | undefined> {
    const dropped = { end: this.manifest.dropped, bytes: 0 };
    const excess = bytesOf(segments) - MAX_BYTES_PER_LIVE_BYTE * this.copy.bytes;
    const rows = this.manifest.tables.reduce((sum, { count }) => sum + count, 0);
    const removedBytes =
      (capture.tables.reduce((sum, { removed }) => sum + removed.length, 0) * this.copy.bytes) / (rows || 1);
    const goal = Math.max(
      Math.min(excess, DROP_RATIO * (addedBytes + removedBytes)),
      segments.length > MAX_SEGMENTS ? bytesOf(segments.slice(0, 2)) : 0,
    );
    if (goal <= 0) return dropped;
    const removed = new Map(capture.tables.map(({ place, removed }) => [place, new Set(removed)]));
    for await (const [payload, end] of readPieces(stream, segments)) {
      const old = decode<Piece>(payload);
      const [number, ids] = old;
      const place = tables.find((table) => table.number === number)?.place;
      const present = place === undefined ? undefined : this.copy.table(number).present(ids);
      const added = rowsIn(old).filter(({ id }) => present?.has(id) && !removed.get(place as string)?.has(id));
      for (const piece of piecesOf(number, { added, removed: [] }, true))
        if (!(await append(piece, true))) return undefined;
      const passed = segments.filter(([, last]) => last <= end[0]);
      dropped.bytes = passed.at(-1)?.[1] === end[0] ? bytesOf(passed) : dropped.bytes + payload.length;
      dropped.end = end;
      if (dropped.bytes >= goal) break;
      await this.pause();
    }
    return dropped;
  }

  /** A full disk is waited out. Meanwhile the partition falls behind, and so takes nothing more on. */
  private async write(change: () => Promise<void>): Promise<void> {
    await this.retrier.retry(change, ({ message }) => {
      this.trouble = message;
      this.host.onTrouble();
    });
    this.trouble = undefined;
    await this.pause();
  }

  private pause(): Promise<void> {
    return new Promise((resolve) => this.retrier.clock.soon(resolve));
  }
}

export function tablesAfter(manifest: Manifest, capture: Capture): Pick<Manifest, 'tables' | 'nextTable'> {
  let { nextTable } = manifest;
  const tables = capture.tables.flatMap(({ place, added, removed, colour, held }): StoredTable[] => {
    const old = manifest.tables.find((table) => table.place === place);
    if (!old && place === RECEIPTS && added.length === 0) return [];
    const count = (old?.count ?? 0) + added.length - removed.length;
    const through = added.at(-1)?.id ?? old?.through ?? 0;
    return [{ place, number: old?.number ?? nextTable++, count, through, colour, held }];
  });
  return { tables, nextTable };
}

interface Dropped {
  readonly end: Position;
  readonly bytes: number;
}

function bytesOf(segments: readonly Segment[]): number {
  return segments.reduce((sum, [, , , bytes]) => sum + bytes, 0);
}

/** What is left of the segments. */
function after(segments: readonly Segment[], { end: [record], bytes }: Dropped): Segment[] {
  const [first, ...rest] = segments.filter(([, last]) => last > record);
  const droppedOfFirst = bytes - bytesOf(segments.filter(([, last]) => last <= record));
  return first ? [[Math.max(first[0], record + 1), first[1], first[2], first[3] - droppedOfFirst], ...rest] : [];
}
