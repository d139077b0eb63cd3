/** `repair` and `delete`. They work on the store itself, while the net's workers are stopped. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { findNatsServer } from '../../../../libs/backends/jetstream/server/find.js';
import { LocalServer } from '../../../../libs/backends/jetstream/server/local-server.js';
import { deleteNet, planDeletion, rebuildTable } from '../../../../libs/backends/maintenance.js';
import { lockFolder } from '../../../../libs/backends/sqlite/sqlite-store.js';
import { quoted } from '../../../../libs/net/checks.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import { DEFAULT_LIMITS } from '../../../../libs/net/limits.js';
import { holdersOf } from '../../../../libs/partition/stored/routing-table.js';
import type { SharedBackend } from '../../../../libs/runtime/shared-backend.js';
import { Interrupted } from '../../../command/exit.js';
import type { StoreFlags } from '../../../command/flags.js';
import { printable } from '../../../command/logger.js';
import { print } from '../../../command/remote.js';
import { NATS_FOLDER } from '../../../command/session.js';
import { counted, figure } from '../../../command/text.js';
import { namesStore, openShared } from '../../../worker/shared-store.js';

interface Flags extends StoreFlags {
  readonly data?: string;
  readonly json?: boolean;
}

export async function repair(net: string, flags: Flags & { readonly from?: string }): Promise<void> {
  const { table, changed } = await withStore(flags, (backend) => rebuildTable(backend, net, flags.from));
  const partitions = holdersOf(table).map(({ name }) => name);
  const summary = `epoch ${table.epoch}, the partitions ${quoted(partitions)} and ${counted(table.pins.length, 'pin')}`;
  print(flags, { changed, epoch: table.epoch, partitions }, () =>
    changed
      ? `Rebuilt the routing table of net '${net}', with ${summary}. Start its workers.`
      : `The routing table of net '${net}' agrees with the logs, with ${summary}. Nothing was changed.`,
  );
}

export function deleteNets(nets: string[], flags: Flags & { readonly yes?: boolean }): Promise<void> {
  return withStore(flags, async (backend) => {
    let plan = await planDeletion(backend, nets);
    const summaries = Array.from(plan, ([net, partitions]) => {
      const bytes = partitions.reduce((sum, each) => sum + each.bytes, 0);
      return printable(`net '${net}' (${counted(partitions.length, 'partition')}, ${figure(bytes)} bytes)`);
    });
    if (!flags.yes) {
      await confirm(`This deletes ${summaries.join(' and ')} for good, with all tokens and archives.`, nets.join(' '));
      // A worker may have been started while the question waited.
      plan = await planDeletion(backend, nets);
    }
    for (const [net, partitions] of plan) await deleteNet(backend, net, partitions);
    print(flags, { deleted: nets }, () => `Deleted ${summaries.join(' and ')}.`);
  });
}

async function confirm(warning: string, expected: string): Promise<void> {
  if (!process.stdin.isTTY) throw new PetrimeshError('input', `${warning} Nothing was deleted. Confirm it with --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject.
  const typed = await terminal.question(`${warning}\nType ${printable(expected)} to confirm: `).catch(() => undefined);
  terminal.close();
  if (typed === undefined) {
    console.error('\nNothing was deleted.');
    throw new Interrupted('SIGINT');
  }
  if (typed.trim() !== expected) throw new PetrimeshError('input', 'That is not the name. Nothing was deleted.');
}

async function withStore<T>(flags: Flags, use: (backend: SharedBackend) => Promise<T>): Promise<T> {
  const { data } = flags;
  const at = async (store: StoreFlags) => {
    const backend = await openShared(store, 'petrimesh maintenance', DEFAULT_LIMITS, console.error);
    return use(backend).finally(() => backend.close());
  };
  if (data === undefined && !namesStore(flags))
    throw new PetrimeshError('input', 'Give --nats, --postgres, or --data with the folder of a run.');
  if (data === undefined) return at(flags);
  const folder = join(data, NATS_FOLDER);
  if (!existsSync(folder))
    throw new PetrimeshError(
      'input',
      `${data} holds no partitions over NATS. A net on SQLite needs no repair, and to delete it you delete its folder.`,
    );
  const unlock = lockFolder(data);
  try {
    const server = await LocalServer.start({ program: await findNatsServer({ say: console.error }), folder });
    return await at({ nats: server.url }).finally(() => server.stop());
  } finally {
    unlock();
  }
}
