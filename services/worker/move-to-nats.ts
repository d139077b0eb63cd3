/** When a data folder is first run with --partitions, its SQLite store is copied to a NATS of its own, as the net's first partition. */

import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../libs/backends/jetstream/jetstream-backend.js';
import { LocalServer, type LocalServerOptions } from '../../libs/backends/jetstream/server/local-server.js';
import { temporaryStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { openSqliteStore, SQLITE_FILE, syncFolder } from '../../libs/backends/sqlite/sqlite-store.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import { LocalCopy } from '../../libs/runtime/disk/local-copy.js';
import { copyStore } from '../../libs/runtime/storage/copy.js';
import { systemClock } from './clock.js';
import { EMBEDDED_PARTITION } from './embedded.js';
import { type Hosting, newId } from './hosting.js';

/**
 * The copy is made in a draft folder and then renamed, so after a crash before that the SQLite store is still the only
 * one.
 */
export async function moveToNats(hosting: Hosting, data: string, { program, folder }: LocalServerOptions) {
  const { model, limits, log } = hosting;
  const file = join(data, SQLITE_FILE);
  const draft = `${folder}.draft`;
  if (existsSync(folder) || !(existsSync(file) || existsSync(`${file}.made`))) return;
  const sqlite = openSqliteStore(data);
  const copy = new LocalCopy(temporaryStore);
  try {
    log.info({}, `Copying the SQLite store in ${data} to NATS`);
    await LocalServer.erase(draft);
    const server = await LocalServer.start({ program, folder: draft });
    try {
      const nats = await Nats.connect(server.url, 'petrimesh copy');
      const structure = structureOf(model);
      const member = { name: EMBEDDED_PARTITION, id: sqlite.id };
      const backend = new JetStreamBackend(nats, limits, 1);
      await backend.registry
        .create(model.name, [member], structure.places)
        .then(() => copyStore(sqlite, backend.streams(member), model, newId(), systemClock, copy))
        .finally(() => nats.close());
    } finally {
      await server.stop();
    }
    renameSync(draft, folder);
    syncFolder(data);
  } finally {
    sqlite.close();
    copy.close(true);
    await LocalServer.erase(draft);
  }
  renameSync(file, `${file}.old`);
  log.info({}, `${file}.old is no longer used, and may be deleted`);
}
