/** `restore`. A new folder gets its name, and a net on a shared store is registered, only once the restore is complete. */

import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { restore } from '../../../../libs/admin/backup/restore.js';
import { findNatsServer } from '../../../../libs/backends/jetstream/server/find.js';
import { LocalServer } from '../../../../libs/backends/jetstream/server/local-server.js';
import { openSqliteStore, syncFolder } from '../../../../libs/backends/sqlite/sqlite-store.js';
import { messageOf, PetrimeshError } from '../../../../libs/net/errors.js';
import type { Structure } from '../../../../libs/partition/stored/structure.js';
import type { SharedBackend } from '../../../../libs/runtime/shared-backend.js';
import { type LimitFlags, limitsFrom, partitionNames, type StoreFlags } from '../../../command/flags.js';
import { print } from '../../../command/remote.js';
import { NATS_FOLDER } from '../../../command/session.js';
import { systemClock } from '../../../worker/clock.js';
import { EMBEDDED_PARTITION } from '../../../worker/embedded.js';
import { newId } from '../../../worker/hosting.js';
import { namesStore, openShared } from '../../../worker/shared-store.js';
import { BackupSummary, readBackup } from './backup.js';

interface RestoreFlags extends LimitFlags, StoreFlags {
  readonly data?: string;
  readonly partitions?: number;
  readonly names?: string;
  readonly json?: boolean;
}

export async function restoreFrom(file: string, flags: RestoreFlags): Promise<void> {
  const { data, partitions, names: given } = flags;
  if ((data !== undefined) === namesStore(flags))
    throw new PetrimeshError('input', 'Give either --data with a new folder, or --nats or --postgres.');
  const names = partitionNames(given ?? Array.from({ length: partitions ?? 1 }, (_, i) => `p${i + 1}`).join());
  const summary = new BackupSummary();
  let structure!: Structure;
  for await (const item of summary.counting(readBackup(file))) if (item.is === 'header') structure = item.structure;
  const onShared = async (store: StoreFlags) => {
    const backend = await openShared(store, 'petrimesh restore', limitsFrom(flags), console.error);
    await restoreOn(backend, file, structure, names).finally(() => backend.close());
  };
  if (data === undefined) await onShared(flags);
  else
    await inNewFolder(resolve(data), async (folder) => {
      if (partitions === undefined && given === undefined) {
        const streams = openSqliteStore(folder);
        const targets = [{ member: { name: EMBEDDED_PARTITION, id: streams.id }, streams }];
        return restore(readBackup(file), targets, newId(), systemClock).finally(() => streams.close());
      }
      const program = await findNatsServer({ say: console.error });
      const server = await LocalServer.start({ program, folder: join(folder, NATS_FOLDER) });
      await onShared({ ...flags, nats: server.url }).finally(() => server.stop());
    });
  print(
    flags,
    { ...summary, partitions: names },
    () => `Restored ${summary.describe()}. Its partitions are ${names.join(', ')}.`,
  );
}

async function inNewFolder(given: string, fill: (folder: string) => Promise<void>): Promise<void> {
  const data = existsSync(given) ? realpathSync(given) : given;
  let draft: string;
  try {
    if (existsSync(data) && readdirSync(data).length > 0) throw new Error('it is not empty');
    if (existsSync(data) && statSync(data).dev !== statSync(dirname(data)).dev)
      throw new Error('it is a mount point, so only a folder inside it can be made');
    mkdirSync(dirname(data), { recursive: true });
    draft = mkdtempSync(`${data}.restoring-`);
  } catch (error) {
    throw new PetrimeshError('input', `Cannot restore into ${data} (${messageOf(error)}). Give a new folder.`);
  }
  try {
    await fill(draft);
    renameSync(draft, data);
    syncFolder(dirname(data));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

async function restoreOn(
  backend: SharedBackend,
  file: string,
  structure: Structure,
  names: readonly string[],
): Promise<void> {
  const members = names.map((name) => backend.registry.newMember(name, false));
  const targets = members.map((member) => ({ member, streams: backend.streams(member) }));
  if (
    await backend.maintenance.createFilled(structure, members, () =>
      restore(readBackup(file), targets, newId(), systemClock),
    )
  )
    return;
  throw new PetrimeshError(
    'input',
    `${backend.description} has a net '${structure.net}' already. Restore somewhere else, or remove it with \`petrimesh delete\`.`,
  );
}
