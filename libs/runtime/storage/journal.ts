/** A partition's log and snapshots: taking them over, appending batches, and trimming. */

import type { Sliced } from '../../engine/slices.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { sizeOf } from '../../net/plain.js';
import { decode, decodeAll, encode } from '../../partition/stored/codec.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import type { AnyFact } from '../../partition/stored/facts.js';
import { unframe } from '../../partition/stored/records.js';
import type { Stored, Stream } from '../ports.js';
import type { Slicer } from '../slicer.js';
import { Reader, Writer } from './writer.js';

/** What a record costs to replay beyond its bytes, so that many small ones bring on a snapshot too. */
const RECORD_COST_BYTES = 1024;
/** A snapshot is encoded in pieces of about this size, with other work between them. */
const PIECE_BYTES = 256 * 1024;

/** The last record of a snapshot. Until it is stored the snapshot does not exist. */
type SnapshotEnd = readonly [firstRecord: number, logSequence: number];

export class Journal {
  private constructor(
    private readonly log: Writer,
    private readonly snapshots: Stream,
    private readonly writerId: string,
    private cost: number,
    private snapshotBytes: number,
  ) {}

  /**
   * Replays what is stored, and appends after it. That append is what makes the caller the owner: every earlier one
   * is fenced from then on. `check` may refuse first, so that code which cannot run deposes nobody.
   */
  static async take(
    log: Stream,
    snapshots: Stream,
    writerId: string,
    slicer: Slicer,
    check: (image: DurableState, last: number) => Sliced<void>,
  ): Promise<{ journal: Journal; image: DurableState }> {
    for (;;) {
      const end = await snapshots.latest('end');
      try {
        const image = new DurableState();
        const apply = (payload: Uint8Array, where: string) => slicer.run(applyBatch(image, payload, where));
        const { covered, bytes } = await replaySnapshot(snapshots, end, apply);
        const tail = new Reader(log, covered);
        for (;;) {
          await tail.readThrough(await log.last(), apply);
          await slicer.run(check(image, tail.last));
          const writer = new Writer(log, writerId, tail.last);
          if (!(await writer.append('batch', new Uint8Array()))) continue;
          const cost = tail.bytes + (tail.last - covered) * RECORD_COST_BYTES;
          return { journal: new Journal(writer, snapshots, writerId, cost, bytes), image };
        }
      } catch (error) {
        // What seems to be missing may have been trimmed just now, by an owner that still runs.
        const trimmed =
          isPetrimeshError(error, 'damaged') && (await snapshots.latest('end'))?.sequence !== end?.sequence;
        if (!trimmed) throw error;
      }
    }
  }

  /** The number of the log's last record. */
  get last(): number {
    return this.log.last;
  }

  /** `batch` is lists of facts, each encoded, joined. */
  async append(batch: Uint8Array, format: number): Promise<void> {
    this.log.format = format;
    if (!(await this.log.append('batch', batch))) throw fenced();
    this.cost += batch.length + RECORD_COST_BYTES;
  }

  /** An idle owner writes nothing, so it must ask to learn that it has been deposed. */
  async checkOwnership(): Promise<void> {
    if (!(await this.log.isLast())) throw fenced();
  }

  /**
   * Only once the log outgrows the last snapshot, so that snapshots at most double what is written. But a log must not
   * fill up first, since a snapshot begins with an append to it.
   */
  wantsSnapshot(leastBytes: number): boolean {
    return this.cost >= Math.min(Math.max(leastBytes, this.snapshotBytes), (this.log.stream.maxBytes ?? Infinity) / 3);
  }

  /**
   * A snapshot's records follow on from the number read here, and it is written only after a later append to the log.
   * So any heir's snapshot comes after it in the stream, and neither can trim the other's away out of turn.
   */
  async prepareSnapshot(): Promise<Writer> {
    return new Writer(this.snapshots, this.writerId, await this.snapshots.last());
  }

  /** Call it right after the append that `facts` describe. `pause` is awaited between pieces, `ready` before the end. */
  async saveSnapshot(
    writer: Writer,
    facts: readonly Iterable<AnyFact>[],
    pause: () => Promise<void>,
    ready: () => Promise<void>,
  ): Promise<void> {
    const end: SnapshotEnd = [writer.last + 1, this.log.last];
    const { cost } = this;
    writer.format = this.log.format;
    let bytes = 0;
    for (const piece of piecesOf(facts)) {
      if (!(await writer.append('facts', piece))) return;
      bytes += piece.length;
      await pause();
    }
    await ready();
    if (!(await writer.append('end', encode(end)))) return;
    this.cost -= cost;
    this.snapshotBytes = bytes;
    await this.snapshots.trim(end[0]);
    await this.log.stream.trim(end[1] + 1);
  }
}

export function* applyBatch(image: DurableState, batch: Uint8Array, where: string): Sliced<void> {
  for (const facts of decodeAll<AnyFact[]>(batch)) {
    image.apply(facts, where);
    yield;
  }
}

/** Reads the snapshot that `end` closes. `covered` is the last record of the log that it includes. */
export async function replaySnapshot(
  snapshots: Stream,
  end: Stored | undefined,
  each: (batch: Uint8Array, where: string) => unknown,
): Promise<{ covered: number; bytes: number }> {
  if (!end) return { covered: 0, bytes: 0 };
  const { payload } = unframe(end.record, `Record ${end.sequence} of ${snapshots.name}`);
  const [first, covered] = decode<SnapshotEnd>(payload);
  const reader = new Reader(snapshots, first - 1);
  await reader.readThrough(end.sequence - 1, each);
  return { covered, bytes: reader.bytes };
}

function* piecesOf(parts: readonly Iterable<AnyFact>[]): Generator<Uint8Array> {
  let piece: AnyFact[] = [];
  let bytes = 0;
  for (const facts of parts) {
    for (const fact of facts) {
      piece.push(fact);
      bytes += sizeOf(fact);
      if (bytes < PIECE_BYTES) continue;
      yield encode(piece);
      [piece, bytes] = [[], 0];
    }
  }
  yield encode(piece);
}

function fenced(): PetrimeshError {
  return new PetrimeshError('fenced', 'Another process has taken this partition over.');
}
