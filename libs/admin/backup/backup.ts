/** Backs up a net while it runs: reads a consistent cut from its logs, and gives that out as items. */
import { PetrimeshError } from '../../net/errors.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import type { Clock } from '../../runtime/clock.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { relayed } from '../../runtime/storage/stream.js';
import { readCut, type Source } from './cut.js';
import { headerOf, type Item, itemsOf } from './items.js';

/**
 * When this resolves, the whole marking has been read into memory. Archives are read later, as the items are consumed.
 */
export async function backUp(
  backend: Backend,
  net: string,
  clock: Clock,
  withArchives: boolean,
): Promise<AsyncIterable<Item>> {
  const stableTable = async (layoutEpoch?: number) => {
    const { table } = await deploymentOf(backend, net);
    if (!table.move && table.epoch === (layoutEpoch ?? table.epoch)) return table;
    throw new PetrimeshError('moving', 'Keys are moving between partitions. Try again once they have arrived.');
  };
  const table = await stableTable();
  const sourceOf = (member: Member) => ({ ...member, streams: backend.streams(member) });
  const items = await backUpFrom([...table.partitions, ...table.retired].map(sourceOf), clock, withArchives);
  // If keys moved while the logs were read, the cut may lack a partition.
  await stableTable(table.epoch);
  return items;
}

export async function backUpFrom(
  sources: readonly Source[],
  clock: Clock,
  withArchives: boolean,
): Promise<AsyncIterable<Item>> {
  // SQLite's calls are synchronous. Without yielding before each, a backup would starve a net in the same process.
  const afterYielding = <T>(operation: () => Promise<T>) =>
    new Promise<void>((resolve) => clock.soon(resolve)).then(operation);
  const yielding = ({ streams: { log, snapshots, archive }, ...source }: Source) => ({
    ...source,
    streams: {
      log: relayed(log, afterYielding),
      snapshots: relayed(snapshots, afterYielding),
      archive: relayed(archive, afterYielding),
    },
  });
  const cut = await readCut(sources.map(yielding), (ms) => new Promise((resolve) => clock.after(ms, resolve)));
  return itemsOf(cut, headerOf(cut, clock.now()), withArchives);
}
