import { PetrimeshError } from '../../net/errors.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import type { Clock } from '../../runtime/clock.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { relayed } from '../../runtime/storage/stream.js';
import { readCut, type Source } from './cut.js';
import { headerOf, type Item, itemsOf } from './items.js';

/** The marking is in memory once this resolves. Archives are read as the items are. */
export async function backUp(
  backend: Backend,
  net: string,
  clock: Clock,
  withArchives: boolean,
): Promise<AsyncIterable<Item>> {
  const settledTable = async (epoch?: number) => {
    const { table } = await deploymentOf(backend, net);
    if (!table.move && table.epoch === (epoch ?? table.epoch)) return table;
    throw new PetrimeshError('moving', 'Keys are moving between partitions. Try again once they have arrived.');
  };
  const table = await settledTable();
  const sourceOf = (member: Member) => ({ ...member, streams: backend.streams(member) });
  const items = await backUpFrom([...table.partitions, ...table.retired].map(sourceOf), clock, withArchives);
  await settledTable(table.epoch);
  return items;
}

export async function backUpFrom(
  sources: readonly Source[],
  clock: Clock,
  withArchives: boolean,
): Promise<AsyncIterable<Item>> {
  // SQLite answers at once, and would keep a net in the same process from its turns.
  const polite = <T>(operation: () => Promise<T>) =>
    new Promise<void>((resolve) => clock.soon(resolve)).then(operation);
  const politely = ({ streams: { log, snapshots, archive }, ...source }: Source) => ({
    ...source,
    streams: { log: relayed(log, polite), snapshots: relayed(snapshots, polite), archive: relayed(archive, polite) },
  });
  const cut = await readCut(sources.map(politely), (ms) => new Promise((resolve) => clock.after(ms, resolve)));
  return itemsOf(cut, headerOf(cut, clock.now()), withArchives);
}
