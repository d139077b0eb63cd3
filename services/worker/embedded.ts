import { hostname } from 'node:os';
import type { Mesh } from '../../libs/admin/client/mesh.js';
import { MemoryStream } from '../../libs/backends/memory/memory-stream.js';
import { openSqliteStore } from '../../libs/backends/sqlite/sqlite-store.js';
import { quoted } from '../../libs/net/checks.js';
import { PetrimeshError, refuse } from '../../libs/net/errors.js';
import { importedNets } from '../../libs/partition/routing/imports.js';
import { LATEST_FORMAT } from '../../libs/partition/stored/records.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import type { Store } from '../../libs/runtime/ports.js';
import { type Hosting, newId, newRetrier, openOwner, setUp } from './hosting.js';

export const EMBEDDED_PARTITION = 'p1';

/** A net that this process has started, in itself or in workers. */
export interface Started {
  readonly mesh: Mesh;
  /** Resolves once it has stopped and closed everything, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  stop(graceMs: number): Promise<void>;
}

/** Runs a net as one partition in this process: on SQLite in the folder `data`, or without one in memory. */
export async function startEmbedded(hosting: Hosting, data: string | undefined): Promise<Started> {
  const { model, log } = hosting;
  const imports = importedNets(model);
  if (imports.length > 0) {
    refuse(
      `Net '${model.name}' imports from ${quoted(imports)}. Run them together with compose(), or each over one NATS.`,
    );
  }
  const sqlite = data === undefined ? undefined : openSqliteStore(data);
  const store: Store = sqlite ?? { archive: new MemoryStream('the archive in memory') };
  const self = { name: EMBEDDED_PARTITION, id: sqlite?.id ?? newId() };
  const table = firstTable(model.name, [self]);
  let tearDown = async () => {};
  const close = () => tearDown().finally(() => sqlite?.close());
  try {
    tearDown = await setUp(hosting);
    const owner = await openOwner(hosting, { table, self, store, patience: newRetrier(log) });
    const { places, transitions } = structureOf(model);
    const [deployment, empty] = [{ table, places, transitions }, new MemoryStream('no log')];
    const ended = owner.ended.then((error) => close().then(() => error));
    return {
      mesh: {
        nets: async () => [model.name],
        deployment: async (net) => (net === model.name ? deployment : undefined),
        async change(_, edit) {
          if (edit(table) === table) return table;
          throw new PetrimeshError(
            'input',
            `Net '${model.name}' runs in one process, with no NATS. To have partitions, run it with --partitions.`,
          );
        },
        remains: async () => undefined,
        ask: (_, request) => owner.serve(request),
        presence: async () => ({ pid: process.pid, host: hostname(), reads: LATEST_FORMAT, trouble: owner.trouble }),
        streams: () => sqlite ?? { log: empty, snapshots: empty, archive: store.archive },
        newMember: (name, dedicated) => ({ name, id: newId(), dedicated }),
      },
      ended,
      async stop(graceMs) {
        await owner.stop(graceMs);
        await ended;
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
