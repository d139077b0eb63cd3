import { resolve } from 'node:path';
import { MemoryBackend } from '../../libs/backends/memory/memory-backend.js';
import { SqliteBackend } from '../../libs/backends/sqlite/sqlite-backend.js';
import { quoted } from '../../libs/net/checks.js';
import { refuse } from '../../libs/net/errors.js';
import { importedNets } from '../../libs/partition/routing/imports.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import type { Backend } from '../../libs/runtime/backend.js';
import { DEFAULT_TIMING } from '../../libs/runtime/environment.js';
import { SoleOwner } from '../../libs/runtime/workers/sole-owner.js';
import { DISK_FOLDER, environmentOf, type Hosting, newId, setUp } from './hosting.js';

export const EMBEDDED_PARTITION = 'p1';
/** Its callers are in this process, and never give up on an answer. */
const TIMING = { ...DEFAULT_TIMING, putWaitMs: 60_000 };

/** A net that this process has started, in itself or in workers. */
export interface Started {
  readonly backend: Backend;
  /** Resolves once it has stopped and closed everything, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  stop(graceMs: number): Promise<void>;
}

/** Runs a net as one partition in this process: on SQLite in the folder `data`, or without one in memory. */
export async function startEmbedded(hosting: Hosting, data: string | undefined): Promise<Started> {
  const { model } = hosting;
  const imports = importedNets(model);
  if (imports.length > 0) {
    refuse(
      `Net '${model.name}' imports from ${quoted(imports)}. Run them together with compose(), or each over one NATS or PostgreSQL.`,
    );
  }
  const backend =
    data === undefined ? new MemoryBackend({ newId, fixed: true, keepsLogs: false }) : SqliteBackend.open(data);
  const { registry } = backend;
  let tearDown = async () => {};
  const close = () => tearDown().finally(() => backend.close());
  try {
    tearDown = await setUp(hosting);
    const structure = structureOf(model);
    const self = registry.newMember(EMBEDDED_PARTITION, false);
    const { table } = await registry.create(model.name, [self], structure.places);
    await registry.describe(structure);
    const diskFolder = hosting.diskFolder ?? (data && resolve(data, DISK_FOLDER));
    const sole = await SoleOwner.open(environmentOf({ ...hosting, diskFolder }, backend, TIMING), self, table);
    const ended = sole.ended.then((error) => close().then(() => error));
    return {
      backend,
      ended,
      async stop(graceMs) {
        await sole.stop(graceMs);
        await ended;
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
