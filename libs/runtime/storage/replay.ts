/** Reads a partition's state back: its latest snapshot, and then the log that follows. Recovery, backups, copies and `repair` all use it. */

import type { Sliced } from '../../engine/slices.js';
import { decode, decodeAll } from '../../partition/stored/codec.js';
import type { DurableState } from '../../partition/stored/durable-state.js';
import type { AnyFact } from '../../partition/stored/facts.js';
import { unframe } from '../../partition/stored/records.js';
import type { Streams } from './stream.js';
import { Reader } from './writer.js';

/** The last record of a snapshot. Until it is stored the snapshot does not exist. */
export type SnapshotEnd = readonly [firstRecord: number, logSequence: number];

export interface Replayed {
  /** Reads the log, and can read on as that grows. */
  readonly tail: Reader;
  /** The last record of the log that the snapshot includes. */
  readonly covered: number;
  readonly snapshotBytes: number;
  /** The snapshot's own last record, or 0 if there is none. */
  readonly snapshotEnd: number;
}

/** `each` gets every batch in order, with where it was found, and is awaited. */
export async function replay(
  streams: Omit<Streams, 'archive'>,
  each: (batch: Uint8Array, where: string) => unknown,
): Promise<Replayed> {
  const replayed = await readSnapshot(streams, each);
  await replayed.tail.readThrough(await streams.log.last(), each);
  return replayed;
}

/** As `replay`, but leaves the log unread. */
export async function readSnapshot(
  { log, snapshots }: Omit<Streams, 'archive'>,
  each: (batch: Uint8Array, where: string) => unknown,
): Promise<Replayed> {
  const end = await snapshots.latest('end');
  const [first, covered] = end
    ? decode<SnapshotEnd>(unframe(end.record, `Record ${end.sequence} of ${snapshots.name}`).payload)
    : [1, 0];
  const snapshot = new Reader(snapshots, first - 1);
  if (end) await snapshot.readThrough(end.sequence - 1, each);
  return { tail: new Reader(log, covered), covered, snapshotBytes: snapshot.bytes, snapshotEnd: end?.sequence ?? 0 };
}

/** A batch holds the facts of one step or more. */
export function stepsIn(batch: Uint8Array): AnyFact[][] {
  return decodeAll<AnyFact[]>(batch);
}

export function* applyBatch(durable: DurableState, batch: Uint8Array, where: string): Sliced<void> {
  for (const facts of stepsIn(batch)) {
    durable.apply(facts, where);
    yield;
  }
}
