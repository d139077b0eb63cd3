/** Writes a backup as the first facts and pieces of new partitions. */

import type { Value } from '../../net/model.js';
import { encode } from '../../partition/stored/codec.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { isHistory } from '../../partition/stored/history.js';
import { LATEST_FORMAT } from '../../partition/stored/records.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Clock } from '../../runtime/clock.js';
import type { LocalCopy } from '../../runtime/disk/local-copy.js';
import { NO_TIMERS, PieceWriter } from '../../runtime/disk/pieces.js';
import { Retrier } from '../../runtime/retrier.js';
import { Archiver } from '../../runtime/storage/archive.js';
import type { Streams } from '../../runtime/storage/stream.js';
import { Writer } from '../../runtime/storage/writer.js';
import { Distributor, type PartitionFacts } from './distributor.js';
import type { Item } from './items.js';

const BATCH_BYTES = 256 * 1024;

/** The streams must be empty, and unknown to any worker until this has ended. */
export async function restore(
  items: AsyncIterable<Item>,
  targets: readonly { readonly member: Member; readonly streams: Streams }[],
  writerId: string,
  clock: Clock,
): Promise<void> {
  const retrier = new Retrier(clock);
  const writers = targets.map(({ streams }) => ({
    log: new Writer(streams.log, writerId, 0, LATEST_FORMAT),
    pieces: new PieceWriter(new Writer(streams.snapshots, writerId, 0, LATEST_FORMAT)),
    // A background flush may be ignored, since the flushes awaited below fail with the same error.
    archiver: new Archiver(streams.archive, writerId, retrier, (task) => void task.catch(() => {}), isHistory),
  }));
  let distributor!: Distributor;
  for await (const item of items) {
    if (item.is === 'header')
      distributor = new Distributor(
        item,
        targets.map(({ member }) => member),
      );
    distributor.add(item);
    const archived = new Map(distributor.partitions.map((partition) => [partition, [] as Value[]]));
    if (item.is === 'archive')
      for (const value of item.values) archived.get(distributor.partitionFor(item.place, value))?.push(value);
    for (const [i, { log, pieces, archiver }] of writers.entries()) {
      const partition = distributor.partitions[i] as PartitionFacts;
      const values = archived.get(partition) as Value[];
      if (item.is === 'archive' && values.length > 0) {
        const first = partition.archived.get(item.place) ?? 0;
        partition.archived.set(item.place, first + values.length);
        archiver.add({ place: item.place, first, count: values.length, values: encode(values) });
      }
      if (archiver.bytes >= BATCH_BYTES || item.is === 'end') await archiver.flush();
      if (partition.bytes < BATCH_BYTES && item.is !== 'end') continue;
      for (const piece of partition.takePieces()) await pieces.appendAlone(piece);
      const facts = [...(item.is === 'end' ? partition.manifestFacts(pieces.segments) : []), ...partition.take()];
      if (facts.length > 0 && !(await log.append('batch', encode(facts))))
        throw new Error(`${log.stream.name} has another writer`);
    }
  }
  retrier.stop();
}

/** Loads a backup as a single partition's state, for commands that only inspect it. Tokens of disk places go to the empty `copy`. */
export async function stateFrom(
  items: AsyncIterable<Item>,
  copy: LocalCopy,
): Promise<{ durable: DurableState; takenAt: number }> {
  const durable = new DurableState();
  let distributor: Distributor | undefined;
  let takenAt = 0;
  durable.disk.copy = copy;
  for await (const item of items) {
    if (item.is === 'header') {
      distributor = new Distributor(item, [{ name: 'all', id: 'all' }]);
      takenAt = item.takenAt;
    }
    distributor?.add(item);
    const partition = distributor?.partitions[0] as PartitionFacts;
    if (partition.tables.size > 0) {
      await copy.setTables([...partition.tables.values()], NO_TIMERS);
      await copy.apply(partition.takePieces(), [0, '']);
    }
    durable.apply([...partition.take(), ...(item.is === 'end' ? partition.manifestFacts([]) : [])], 'The backup');
    if (item.is === 'header') for (const [place, count] of item.archived) durable.archived.set(place, count);
  }
  return { durable, takenAt };
}
