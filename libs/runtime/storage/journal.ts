/** A partition's log and snapshots: taking them over, appending batches, and trimming. */

import { PetrimeshError } from '../../net/errors.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { encode } from '../../partition/stored/codec.js';
import type { AnyFact } from '../../partition/stored/facts.js';
import type { Replayed, SnapshotEnd } from './replay.js';
import type { Stream } from './stream.js';
import { Writer } from './writer.js';

/** What a record costs to replay beyond its bytes. With it, a log of many small records leads to a snapshot too. */
const RECORD_COST_BYTES = 1024;
/** A snapshot is encoded in pieces of about this size, with other work between them. */
const PIECE_BYTES = 256 * 1024;

/** A stream with a size must hold two snapshots for a moment. Puts are refused when one would take more than this fraction of it. */
const MAX_STATE_SHARE = 0.45;
/** From here snapshots are taken more often, so that the state's size is known well before puts are refused. */
const MEASURE_FROM_SHARE = 0.25;
/** Tokens on disk need more room than a snapshot: their pieces take twice their size, and dropping old ones writes some again. */
const LIVE_PIECES_WEIGHT = 1.5;
const MAX_STREAM_SHARE = 0.95;

/** A point in the log, which a snapshot is of. */
export interface LogPoint {
  readonly last: number;
  readonly cost: number;
  readonly bytesSince: number;
}

export class Journal {
  /** What checkpoints' pieces take of the snapshots' stream, and how much of that is still needed. */
  pieces = { bytes: 0, live: 0 };
  /** The size of the state at the last attempt at a snapshot, as far as that got. */
  private stateBytes: number;

  private constructor(
    private readonly log: Writer,
    private readonly snapshots: Stream,
    private readonly writerId: string,
    private cost: number,
    private snapshotBytes: number,
    /** What has been logged since `stateBytes` was measured. */
    private bytesSince: number,
    /** The last record of the latest snapshot that is known to be finished. */
    private lastEnd: number,
  ) {
    this.stateBytes = snapshotBytes;
  }

  /**
   * Appends after what has been replayed. That append is what makes the caller the owner: every earlier one is fenced from
   * then on. Returns nothing if the log has grown meanwhile.
   */
  static async take(
    log: Stream,
    snapshots: Stream,
    writerId: string,
    { tail, covered, snapshotBytes, snapshotEnd }: Replayed,
  ): Promise<Journal | undefined> {
    const writer = new Writer(log, writerId, tail.last);
    if (!(await writer.append('batch', new Uint8Array()))) return undefined;
    const cost = tail.bytes + (tail.last - covered) * RECORD_COST_BYTES;
    return new Journal(writer, snapshots, writerId, cost, snapshotBytes, tail.bytes, snapshotEnd);
  }

  /** The number of the log's last record. */
  get last(): number {
    return this.log.last;
  }

  get format(): number {
    return this.log.format;
  }

  get point(): LogPoint {
    return { last: this.log.last, cost: this.cost, bytesSince: this.bytesSince };
  }

  /** Whether the state may soon be too large for the snapshots' stream. It is at most the last snapshot and the log since. */
  get isOutgrown(): boolean {
    return (
      this.stateBytes + this.bytesSince + LIVE_PIECES_WEIGHT * this.pieces.live >
      MAX_STATE_SHARE * (this.snapshots.maxBytes ?? Infinity)
    );
  }

  /** `batch` is lists of facts, each encoded, joined. */
  async append(batch: Uint8Array, format: number, puts?: readonly number[]): Promise<void> {
    this.log.format = format;
    if (!(await this.log.append('batch', batch, puts))) throw fenced();
    this.cost += batch.length + RECORD_COST_BYTES;
    this.bytesSince += batch.length;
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
    const { maxBytes = Infinity } = this.snapshots;
    const logRoom = (this.log.stream.maxBytes ?? Infinity) / 3;
    // Counted from the last attempt, so that one which did not fit is not repeated at once.
    if (this.stateBytes + this.bytesSince > MEASURE_FROM_SHARE * maxBytes)
      return this.bytesSince > Math.min(maxBytes / 16, logRoom / 2);
    return this.cost >= Math.min(Math.max(leastBytes, this.snapshotBytes), logRoom);
  }

  /**
   * Reads where the snapshots' stream ends. Call it before the next append to the log: if that succeeds, this was still the
   * owner at the read. So any later owner's snapshot comes after this one, and this one's trim cannot remove it.
   */
  async prepareSnapshot(): Promise<Writer> {
    return new Writer(this.snapshots, this.writerId, await this.snapshots.last());
  }

  /** `facts` describe the point. `pause` is awaited between pieces, `ready` before the end. Returns nothing if it is given up. */
  async saveSnapshot(
    writer: Writer,
    { last, cost, bytesSince }: LogPoint,
    facts: readonly Iterable<AnyFact>[],
    pause: () => Promise<void>,
    ready: () => Promise<void>,
  ): Promise<{ end: SnapshotEnd; bytes: number } | undefined> {
    const end: SnapshotEnd = [writer.last + 1, last];
    const room = MAX_STREAM_SHARE * (this.snapshots.maxBytes ?? Infinity) - this.snapshotBytes - this.pieces.bytes;
    const topic = room < Infinity ? await this.dropUnfinished(writer) : 'facts';
    if (topic === undefined) return undefined;
    let bytes = 0;
    for (const piece of piecesOf(facts)) {
      bytes += piece.length;
      // It is given up, since waiting for room would keep a later and smaller snapshot from being taken.
      if (bytes > room) break;
      if (!(await writer.append(topic, piece))) return undefined;
      await pause();
    }
    this.stateBytes = bytes;
    this.bytesSince -= bytesSince;
    if (bytes > room) return undefined;
    await ready();
    if (!(await writer.append('end', encode(end)))) return undefined;
    this.lastEnd = writer.last;
    this.cost -= cost;
    this.snapshotBytes = bytes;
    return { end, bytes };
  }

  /** Drops what the snapshot has replaced. `firstPiece` is the first record that its manifest needs. */
  async trim([first, covered]: SnapshotEnd, firstPiece = Infinity): Promise<void> {
    await this.snapshots.trim(Math.min(first, firstPiece));
    await this.log.stream.trim(covered + 1);
  }

  /**
   * Frees the room that unfinished snapshots take, and returns the topic for the next one's pieces. All attempts after one
   * finished snapshot share a topic. The first append keeps an earlier owner from finishing the attempt that is dropped.
   */
  private async dropUnfinished(writer: Writer): Promise<string | undefined> {
    if (!(await writer.append('facts', encode([])))) return undefined;
    const lastEnd = (await this.snapshots.latest('end'))?.sequence ?? 0;
    // A stale answer would name the topic of the snapshot that is in use.
    if (lastEnd < this.lastEnd) return undefined;
    const topic = `facts after ${lastEnd}`;
    await this.snapshots.trim(writer.last, topic);
    return topic;
  }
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
      piece = [];
      bytes = 0;
    }
  }
  yield encode(piece);
}

function fenced(): PetrimeshError {
  return new PetrimeshError('fenced', 'Another process has taken this partition over.');
}
