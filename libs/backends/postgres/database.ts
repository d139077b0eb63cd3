/**
 * A pool of connections. Each call is one statement, and so a transaction of its own. So a process that freezes holds no
 * lock, and a pooler may give each statement to another connection.
 */
import { createHash } from 'node:crypto';
import pg from 'pg';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../net/errors.js';
import { explain } from './failures.js';

const MAX_CONNECTIONS = 3;
const CONNECT_TIMEOUT_MS = 5000;
/** A connection that is silent for this long is dropped. Its statement may still commit. */
const QUERY_TIMEOUT_MS = 30_000;
/**
 * The server must give up too, or abandoned statements would pile up behind a lock. A plan that was made while a queue's
 * table was empty must still use its index once the table is full.
 */
const SESSION_SETTINGS = 'set statement_timeout = 25000; set enable_seqscan = off; set jit = off';

export interface PostgresOptions {
  readonly postgres: string;
  /** Where to listen for notifications, if `postgres` is a pooler that passes none on. */
  readonly postgresListen?: string | undefined;
  /** For a process that only keeps leases, and whose main thread has made every check already. */
  readonly isUrgent?: boolean;
}

export class Database {
  /** Without the user and the password. */
  readonly address: string;
  private hasSessions = false;
  private readonly pool: pg.Pool;
  private readonly names = new Map<string, string>();

  constructor(url: string, name: string) {
    const config = configOf(url, name);
    const { host, port, database } = parsed(config);
    this.address = `${host}:${port}/${database}`;
    const onConnect = async (client: pg.ClientBase) =>
      void (this.hasSessions && (await client.query(SESSION_SETTINGS)));
    this.pool = new pg.Pool({ ...config, max: MAX_CONNECTIONS, idleTimeoutMillis: 60_000, onConnect });
    // An idle connection that breaks is only dropped. The next statement says what is wrong.
    this.pool.on('error', () => {});
  }

  /**
   * Call it once it is known that each connection has a session of its own, and before two statements have run at once.
   * Only then do prepared statements and settings last.
   */
  async useSessions(): Promise<void> {
    this.hasSessions = true;
    await this.query('be reached', SESSION_SETTINGS);
  }

  /** `what` completes "PostgreSQL cannot …" in an error. */
  async query<Row = object>(what: string, text: string, values: readonly unknown[] = []): Promise<Row[]> {
    const name = this.hasSessions && values.length > 0 ? this.nameOf(text) : undefined;
    try {
      return (await this.pool.query({ name, text, values: values as unknown[] })).rows;
    } catch (error) {
      throw explain(what, error, this.address);
    }
  }

  /** For a statement that may take long, and has no client that waits for it in a hurry. */
  async migrate(text: string): Promise<void> {
    try {
      await this.pool.query({ text, query_timeout: 3_600_000 } as pg.QueryConfig);
    } catch (error) {
      throw explain('create or migrate the schema petrimesh', error, this.address);
    }
  }

  close(): Promise<void> {
    return this.pool.ending ? Promise.resolve() : this.pool.end();
  }

  private nameOf(text: string): string {
    // Made from the text, so that a name means the same statement on whichever connection it is found.
    const name = this.names.get(text) ?? `petrimesh_${digestOf(text)}`;
    this.names.set(text, name);
    return name;
  }
}

/** Short enough for an identifier. `petrimesh.put` computes the same. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

export function configOf(url: string, name: string): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  // Sequence numbers stay far below 2^53.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  return {
    ...{ connectionString: url, fallback_application_name: name, types, keepAlive: true },
    ...{ connectionTimeoutMillis: CONNECT_TIMEOUT_MS, query_timeout: QUERY_TIMEOUT_MS },
  };
}

/** Throws if the URL is wrong. The message never quotes it, since it may hold a password. */
export function parsed(config: pg.ClientConfig): pg.Client {
  const wrong = (cause: string) =>
    new PetrimeshError(
      'input',
      `The URL for PostgreSQL cannot be used (${cause}). Write it as postgres://user:password@host:5432/database, with special characters percent-encoded.`,
    );
  try {
    const url = config.connectionString ?? '';
    if (!/^postgres(ql)?:\/\//.test(url)) throw wrong('it does not begin with postgres://');
    // A password with a bare '/', '?' or '#' would be read as the host and database, which errors name.
    if (/^\w+:\/\/[^/?#]*[/?#].*@/s.test(url)) throw wrong("there is a '/', '?' or '#' before an '@'");
    return new pg.Client(config);
  } catch (error) {
    if (isPetrimeshError(error)) throw error;
    throw wrong((error as NodeJS.ErrnoException).syscall ? messageOf(error) : 'it is not a URL');
  }
}
