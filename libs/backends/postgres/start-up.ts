/** What each process checks when it connects: the server's settings, and the schema's version. */
import { PetrimeshError } from '../../net/errors.js';
import type { Database } from './database.js';
import { SCHEMA_SQL, SCHEMA_VERSION } from './schema.js';

const OLDEST_SERVER = 13;

interface Settings {
  readonly release: number;
  readonly encoding: string;
  readonly commits: string;
  readonly isolation: string;
  readonly fsync: string;
  readonly autovacuum: string;
  readonly replica: boolean;
  readonly installed: boolean;
}

export async function prepare(database: Database, warn: (warning: string) => void): Promise<void> {
  const [settings] = await database.query<Settings>(
    'be reached',
    `select current_setting('server_version_num')::int / 10000 as release, current_setting('server_encoding') as encoding,
       current_setting('synchronous_commit') as commits, current_setting('fsync') as fsync,
       current_setting('default_transaction_isolation') as isolation,
       current_setting('autovacuum') as autovacuum, pg_is_in_recovery() as replica,
       exists (select from pg_catalog.pg_tables where schemaname = 'petrimesh' and tablename = 'schema_version') as installed`,
  );
  checkSettings(settings as Settings, `PostgreSQL at ${database.address}`, warn);
  const [{ version = 0 } = {}] = settings?.installed
    ? await database.query<{ version?: number }>('read the schema', 'select version from petrimesh.schema_version')
    : [];
  if (version < SCHEMA_VERSION) await database.migrate(SCHEMA_SQL);
  if (version <= SCHEMA_VERSION) return;
  throw new PetrimeshError(
    'damaged',
    `The schema petrimesh at ${database.address} has version ${version}, and this release knows up to ${SCHEMA_VERSION}. Nothing was changed. Use the release that made it.`,
  );
}

function checkSettings(settings: Settings, server: string, warn: (warning: string) => void): void {
  const refusal = (cause: string) => new PetrimeshError('input', `${server} ${cause}.`);
  if (settings.release < OLDEST_SERVER) throw refusal(`is release ${settings.release}. Use ${OLDEST_SERVER} or later`);
  if (settings.encoding !== 'UTF8')
    throw refusal(`has the encoding ${settings.encoding}, which cannot hold every token. Use a database in UTF8`);
  if (settings.replica)
    throw new PetrimeshError('unavailable', `${server} is a read-only replica. Give the address of the primary.`);
  if (settings.commits === 'off')
    throw refusal(
      'has synchronous_commit=off, so a crash would lose what was acknowledged. Run: alter role NAME set synchronous_commit = on',
    );
  if (settings.isolation !== 'read committed')
    throw refusal(
      `has the default isolation ${settings.isolation}, under which partitions would abort each other's commits. Run: alter role NAME set default_transaction_isolation = 'read committed'`,
    );
  if (settings.fsync === 'off')
    warn(`${server} has fsync=off, so a power cut can lose what was acknowledged. Turn it on.`);
  if (settings.autovacuum === 'off')
    warn(`${server} has autovacuum=off, so the tables of the schema petrimesh will grow for ever. Turn it on.`);
}
