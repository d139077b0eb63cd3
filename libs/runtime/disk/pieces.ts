/** Writes and reads the pieces that a manifest lists. */

import type { Row, TableChanges } from '../../engine/disk/written-rows.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { encode } from '../../partition/stored/codec.js';
import type { DurableState } from '../../partition/stored/durable-state.js';
import type { Manifest, Piece, Position, Segment } from '../../partition/stored/manifest.js';
import { originsOf } from '../../partition/stored/origin.js';
import { damaged } from '../../partition/stored/records.js';
import type { Stream } from '../storage/stream.js';
import { Reader, type Writer } from '../storage/writer.js';
import type { LocalCopy } from './local-copy.js';

/** A piece is applied in one turn of the event loop, so it must be small. */
const PIECE_BYTES = 256 * 1024;
const PIECE_ROWS = 4096;
const TOPIC = 'rows';
/** As the time, it leaves no delay to be indexed. */
export const NO_TIMERS = Number.MAX_VALUE;

/** The pieces that hold the changes, encoded. */
export function* piecesOf(table: number, { added, removed }: TableChanges, moved = false): Generator<Uint8Array> {
  let rows: Row[] = [];
  let bytes = 0;
  for (const [i, row] of added.entries()) {
    bytes += sizeOf(row.value);
    if (rows.push(row) < PIECE_ROWS && bytes < PIECE_BYTES && i < added.length - 1) continue;
    yield encode([
      table,
      rows.map(({ id }) => id),
      rows.map(({ at }) => at),
      rows.map(({ value }) => value),
      [],
      moved,
      ...originsOf(rows),
    ] satisfies Piece);
    rows = [];
    bytes = 0;
  }
  const sorted = removed.toSorted((a, b) => a - b);
  for (let i = 0; i < sorted.length; i += PIECE_ROWS)
    yield encode([table, [], [], [], sorted.slice(i, i + PIECE_ROWS), false] satisfies Piece);
}

/** Appends pieces, and keeps the list of segments that a manifest needs. */
export class PieceWriter {
  bytes = 0;

  constructor(
    private readonly writer: Writer,
    readonly segments: Segment[] = [],
  ) {}

  /** Takes an encoded piece. Returns where it ends, or nothing if another writer got in between. */
  async append(payload: Uint8Array): Promise<Position | undefined> {
    const { writer, segments } = this;
    const first = writer.last + 1;
    if (!(await writer.append(TOPIC, payload))) return undefined;
    const last = segments.at(-1);
    const before = last?.[1] === first - 1 && last[2] === writer.id ? segments.pop() : undefined;
    segments.push([before?.[0] ?? first, writer.last, writer.id, (before?.[3] ?? 0) + payload.length]);
    this.bytes += payload.length;
    return [writer.last, writer.id];
  }

  /** For a stream that nobody else knows of yet. */
  async appendAlone(payload: Uint8Array): Promise<void> {
    if (!(await this.append(payload))) throw new Error(`${this.writer.stream.name} has another writer`);
  }
}

/** The pieces that end after the record `after`, encoded, each with where it ends. */
export async function* readPieces(
  stream: Stream,
  segments: readonly Segment[],
  after = 0,
): AsyncGenerator<[Uint8Array, Position]> {
  for (const [first, last, writer] of segments.filter(([, last]) => last > after)) {
    const reader = new Reader(stream, Math.max(after, first - 1));
    for await (const [payload] of reader.payloadsThrough(last)) yield [payload, [reader.last, writer]];
  }
}

/** Lets a state's tokens on disk be read, in order of arrival, from a copy that no engine uses. */
export async function copyTables(
  { disk }: DurableState,
  stream: Stream,
  copy: LocalCopy,
  pause = async () => {},
): Promise<void> {
  if (disk.manifest.tables.length === 0) return;
  if (copy.misfit(disk.manifest, disk.generation, NO_TIMERS)) copy.erase();
  await catchUp(copy, stream, disk.manifest, NO_TIMERS, (change) => pause().then(change));
  disk.copy = copy;
}

/** Adds the pieces that the copy lacks. It must have no `misfit`. `write` runs each write to it, and may pause or retry. */
export async function catchUp(
  copy: LocalCopy,
  stream: Stream,
  manifest: Manifest,
  now: number,
  write: (change: () => Promise<void>) => Promise<void>,
): Promise<void> {
  const isNew = copy.applied[0] === 0;
  await write(() => copy.setTables(manifest.tables, now));
  await copy.applyAll(readPieces(stream, manifest.segments, copy.applied[0]), write);
  const cause = copy.mismatchWith(manifest);
  if (!cause) return;
  const ofCopy = copy.store.damaged(`it has ${cause}`);
  throw isNew ? damaged(`The pieces in ${stream.name} give ${cause}`) : ofCopy;
}
