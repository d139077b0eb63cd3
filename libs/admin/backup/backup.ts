/** Backs up a net while it runs: reads a consistent cut from its logs, and gives that out as items. */

import { PetrimeshError } from '../../net/errors.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import type { Clock } from '../../runtime/clock.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { LocalCopy } from '../../runtime/disk/local-copy.js';
import type { OrderedStore } from '../../runtime/disk/ordered-store.js';
import { relayed } from '../../runtime/storage/stream.js';
import { readCut, type Source } from './cut.js';
import { headerOf, type Item, itemsOf } from './items.js';

export interface BackupOptions {
  readonly clock: Clock;
  readonly withArchives: boolean;
  /** Makes a temporary store, for one partition's tokens on disk. */
  openStore(): OrderedStore;
}

/** The whole marking is read before the first item is given, and the archives as their items are. */
export async function* backUp(backend: Backend, net: string, options: BackupOptions): AsyncGenerator<Item> {
  const stableTable = async (layoutEpoch?: number) => {
    const { table } = await deploymentOf(backend, net);
    if (!table.move && table.epoch === (layoutEpoch ?? table.epoch)) return table;
    throw new PetrimeshError('moving', 'Keys are moving between partitions. Try again once they have arrived.');
  };
  const table = await stableTable();
  const sourceOf = (member: Member) => ({ ...member, streams: backend.streams(member) });
  for await (const item of backUpFrom([...table.partitions, ...table.retired].map(sourceOf), options)) {
    // If keys moved while the logs were read, the cut may lack a partition.
    if (item.is === 'header') await stableTable(table.epoch);
    yield item;
  }
}

export async function* backUpFrom(
  sources: readonly Source[],
  { clock, withArchives, openStore }: BackupOptions,
): AsyncGenerator<Item> {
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
  const copies = sources.map(() => new LocalCopy(openStore));
  try {
    const cut = await readCut(
      sources.map(yielding),
      copies,
      (ms) => new Promise((resolve) => clock.after(ms, resolve)),
    );
    for await (const item of itemsOf(cut, headerOf(cut, clock.now()), withArchives))
      yield await afterYielding(async () => item);
  } finally {
    for (const copy of copies) copy.close(true);
  }
}
