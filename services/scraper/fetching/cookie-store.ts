/** Holds each site's cookies as one text in SQLite, so that the workers on a machine share them. */
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';

/** Beyond this, the sites that have not set a cookie for the longest lose theirs. */
const MAX_STORE_BYTES = 128 * 2 ** 20;
const FORMAT = 1;
const SQLITE_BUSY = 5;
const BUSY_TIMEOUT_MS = 5000;
/** How often it looks for sites whose first cookie another worker has stored. */
const REFRESH_MS = 20;
const FILTER_BYTES = 2 ** 22;

/** A replaced row gets a new rowid, so the lowest are those written longest ago. */
const STATEMENTS = {
  get: 'SELECT cookies FROM sites WHERE site = ?',
  since: 'SELECT rowid, site FROM sites WHERE rowid > ? ORDER BY rowid LIMIT 10000',
  set: 'REPLACE INTO sites VALUES (?, ?)',
  size: `SELECT (page_count - freelist_count) * page_size AS bytes
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
  evict: 'DELETE FROM sites WHERE rowid IN (SELECT rowid FROM sites ORDER BY rowid LIMIT 16)',
};

type Open = { readonly db: DatabaseSyncInstance } & Readonly<Record<keyof typeof STATEMENTS, StatementSyncInstance>>;

export class CookieStore {
  /** The first cookie creates the database, so a crawl that gets none pays for none. */
  private open: Open | undefined;
  /** Is 1 at the hash of each site that has cookies, so that a request to another site needs no query. */
  private filter: Uint8Array | undefined;
  private lastRow = 0;
  private refreshedAt = Number.NEGATIVE_INFINITY;

  /** Without a file, it is in memory. */
  constructor(
    private readonly file: string | undefined,
    private readonly maxBytes = MAX_STORE_BYTES,
  ) {}

  /** Call it before `get`. Unless `now`, it may miss what other workers have stored in the last moment. */
  refresh(now: boolean): void {
    if (this.file === undefined || (!now && performance.now() - this.refreshedAt < REFRESH_MS)) return;
    if (this.open || existsSync(this.file)) {
      this.use(({ since }) => {
        for (let rows = since.all(this.lastRow); rows.length > 0; rows = since.all(this.lastRow)) {
          for (const { site } of rows) this.mark(site);
          this.lastRow = rows.at(-1).rowid;
        }
      });
    }
    this.refreshedAt = performance.now();
  }

  get isEmpty(): boolean {
    return this.filter === undefined;
  }

  get(site: string): string | undefined {
    return this.filter?.[crc32(site) % FILTER_BYTES] ? this.use(({ get }) => get.get(site)?.cookies) : undefined;
  }

  /** In one transaction, since another worker may be crawling another host of the site. */
  update(site: string, change: (text: string | undefined) => string): void {
    this.mark(site);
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

  private mark(site: string): void {
    this.filter ??= new Uint8Array(FILTER_BYTES);
    this.filter[crc32(site) % FILTER_BYTES] = 1;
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
      if (((error as { errcode: number }).errcode & 0xff) !== SQLITE_BUSY) throw error;
    }
    const { user_version: format } = db.prepare('PRAGMA user_version').get();
    if (format > FORMAT) throw new Error('a later release wrote it');
    if (format < FORMAT) db.exec(`PRAGMA user_version = ${FORMAT}`);
    db.exec('PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS sites (site TEXT UNIQUE, cookies TEXT)');
    const prepared = Object.entries(STATEMENTS).map(([name, sql]) => [name, db.prepare(sql)]);
    return { db, ...Object.fromEntries(prepared) };
  } catch (error) {
    db.close();
    throw error;
  }
}
