import { setTimeout as sleep } from 'node:timers/promises';
import { unlessDown } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Inbox, Leases, Requests } from '../../runtime/backend.js';
import { DEFAULT_TIMING } from '../../runtime/environment.js';
import type { SharedBackend } from '../../runtime/shared-backend.js';
import type { Streams } from '../../runtime/storage/stream.js';
import { RemoteRequests } from '../requests.js';
import { ArchiveStream } from './archive-stream.js';
import { Database, type PostgresOptions } from './database.js';
import { Entries, keys } from './entries.js';
import { Exchange } from './exchange.js';
import { PostgresInbox } from './inbox.js';
import { Listener } from './listener.js';
import { PostgresMaintenance } from './maintenance.js';
import { PostgresPutQueue } from './put-queue.js';
import { PostgresRegistry } from './registry.js';
import { EXPIRE_SQL } from './schema.js';
import { prepare } from './start-up.js';
import { PostgresStream } from './stream.js';

const EXPIRE_MS = 60_000;
const CLOSE_MS = 1000;

/** Every net in one database. It keeps no state of its own, so any number of processes can use it. */
export class PostgresBackend implements SharedBackend {
  readonly description: string;
  readonly registry: PostgresRegistry;
  readonly leases: Leases;
  readonly requests: Requests;
  readonly puts: PostgresPutQueue;
  readonly maintenance: PostgresMaintenance;
  readonly keepsLogs = true;
  readonly staleReadsMs = 0;
  /** The database is shared with others, so an idle net polls it less than it does NATS. */
  readonly timing = { ...DEFAULT_TIMING, inboxPollMs: 2000, standbyPollMs: 600 };
  private readonly exchange: Exchange;
  private readonly expiring: NodeJS.Timeout;

  /** `name` is shown in `pg_stat_activity`. It creates or migrates the schema, if that is needed. */
  static async connect(
    { postgres, postgresListen, isUrgent }: PostgresOptions,
    name: string,
    limits: Limits,
    warn: (warning: string) => void = () => {},
  ): Promise<PostgresBackend> {
    const database = new Database(postgres, name);
    const listener = new Listener(postgresListen ?? postgres, name);
    if (isUrgent) return new PostgresBackend(database, listener, limits);
    try {
      await prepare(database, warn);
      const hears = await listener.probe(database);
      if (hears && postgresListen === undefined) await database.useSessions();
      if (!hears)
        warn(
          `PostgreSQL at ${database.address} passes on no notifications, as behind PgBouncer in transaction mode. So this process polls ten times a second, and answers more slowly. To avoid that, give --postgres-listen with a URL of the same database that is direct, or in session mode.`,
        );
      return new PostgresBackend(database, listener, limits);
    } catch (error) {
      listener.close();
      await database.close();
      throw error;
    }
  }

  private constructor(
    private readonly database: Database,
    private readonly listener: Listener,
    private readonly limits: Limits,
  ) {
    const entries = new Entries(database);
    const exchange = new Exchange(database, listener);
    this.exchange = exchange;
    this.description = `PostgreSQL at ${database.address}`;
    this.registry = new PostgresRegistry(database, listener, entries);
    this.leases = {
      read: (partition) => entries.get(keys.lease(partition)),
      swap: (partition, value, revision) => entries.swap(keys.lease(partition), value, revision),
      connect: (holder) => exchange.serve(`worker ${holder}`, async () => true),
      isConnected: async (holder) => (await unlessDown(exchange.isServed(`worker ${holder}`))) ?? false,
    };
    this.requests = new RemoteRequests(exchange, (partition) => `partition ${partition}`, this.registry, limits);
    this.puts = new PostgresPutQueue(database, listener);
    this.maintenance = new PostgresMaintenance(database, this.registry, entries);
    // A failure only leaves the rows for the next time.
    this.expiring = setInterval(() => database.query('delete old rows', EXPIRE_SQL).catch(() => {}), EXPIRE_MS).unref();
  }

  streams({ id }: Member): Streams {
    const { database } = this;
    return {
      log: new PostgresStream(database, id, 'log'),
      snapshots: new PostgresStream(database, id, 'snapshots'),
      archive: new ArchiveStream(database, id),
    };
  }

  inbox(partition: string): Inbox {
    return new PostgresInbox(this.database, this.listener, partition, this.limits.inboxBytes);
  }

  /** It does not wait long for a server that has stopped answering. */
  async close(): Promise<void> {
    const briefly = (closing: Promise<unknown>) => Promise.race([closing, sleep(CLOSE_MS, undefined, { ref: false })]);
    clearInterval(this.expiring);
    await briefly(this.exchange.close());
    this.listener.close();
    await briefly(this.database.close());
  }
}
