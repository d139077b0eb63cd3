/** Holds each site's cookies as one text in SQLite, so that the workers on a machine share them. */
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { Code, codeOf } from '../../../libs/backends/sqlite/sqlite.js';

/** Beyond this, the sites that have not set a cookie for the longest lose theirs. */
const MAX_STORE_BYTES = 128 * 2 ** 20;
const BUSY_TIMEOUT_MS = 5000;

/** A replaced row gets a new rowid, so the lowest are those written longest ago. */
const STATEMENTS = {
  get: 'SELECT cookies FROM sites WHERE site = ?',
  set: 'REPLACE INTO sites VALUES (?, ?)',
  size: `SELECT (page_count - freelist_count) * page_size AS bytes
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
  evict: 'DELETE FROM sites WHERE rowid IN (SELECT rowid FROM sites ORDER BY rowid LIMIT 16)',
};

type Open = { readonly db: DatabaseSyncInstance } & Readonly<Record<keyof typeof STATEMENTS, StatementSyncInstance>>;

export class CookieStore {
  /** The first cookie creates the database, so a crawl that gets none pays for none. */
  private open: Open | undefined;

  /** Without a file, it is in memory. */
  constructor(
    private readonly file: string | undefined,
    private readonly maxBytes = MAX_STORE_BYTES,
  ) {}

  get exists(): boolean {
    return this.open !== undefined || (this.file !== undefined && existsSync(this.file));
  }

  get(site: string): string | undefined {
    return this.use(({ get }) => get.get(site)?.cookies);
  }

  /** In one transaction, since another worker may be crawling another host of the site. */
  update(site: string, change: (text: string | undefined) => string): void {
    this.use(({ db, get, set, size, evict }) => {
      db.exec('BEGIN IMMEDIATE');
      try {
        const before: string | undefined = get.get(site)?.cookies;
        const after = change(before);
        if (after !== before) {
          set.run(site, after);
          if (size.get().bytes > this.maxBytes) evict.run();
        }
        db.exec('COMMIT');
      } finally {
        if (db.isTransaction) db.exec('ROLLBACK');
      }
    });
  }

  close(): void {
    this.open?.db.close();
    this.open = undefined;
  }

  private use<T>(work: (open: Open) => T): T {
    try {
      this.open ??= openDatabase(this.file);
      return work(this.open);
    } catch (error) {
      const cause = error instanceof SyntaxError ? 'it is damaged' : (error as Error).message;
      throw new Error(
        `Cookies cannot be kept in ${this.file ?? 'memory'} (${cause}). Make the file writable, delete it, or pass --no-cookies.`,
      );
    }
  }
}

function openDatabase(file: string | undefined): Open {
  // Closing a descriptor drops this process's locks on the file, so one that exists is not opened here.
  if (file !== undefined && !existsSync(file)) {
    mkdirSync(dirname(file), { recursive: true });
    // Cookies may be logins. SQLite gives its side files the same mode.
    closeSync(openSync(file, 'a', 0o600));
  }
  const db = new DatabaseSync(file ?? ':memory:', { timeout: BUSY_TIMEOUT_MS });
  try {
    try {
      db.exec('PRAGMA journal_mode = WAL');
    } catch (error) {
      // This does not wait for another worker that is setting the same mode, which then holds for both.
      if (codeOf(error) !== Code.Busy) throw error;
    }
    db.exec('PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS sites (site TEXT UNIQUE, cookies TEXT)');
    const prepared = Object.entries(STATEMENTS).map(([name, sql]) => [name, db.prepare(sql)]);
    return { db, ...Object.fromEntries(prepared) };
  } catch (error) {
    db.close();
    throw error;
  }
}
