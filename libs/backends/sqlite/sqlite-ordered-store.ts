/**
 * The local copy's file. SQLite notices little damage by itself, so each entry has a CRC-32 of its key and value. Damage to
 * a key could hide that entry from a scan, so a scan also checks the entries on either side of its range.
 */

import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { messageOf, PetrimeshError } from '../../net/errors.js';
import { CopyDamaged } from '../../partition/stored/manifest.js';
import { type KeyValue, type OpenStore, type OrderedStore, RESERVED_BYTES } from '../../runtime/disk/ordered-store.js';
import { Code, close, codeOf, isFull } from './sqlite.js';

/** A call into SQLite costs more than writing an entry, so one statement handles up to so many. */
const BATCH = 128;

// NORMAL syncs only as the write-ahead log is folded in, and still leaves the file whole after a power cut.
const SETUP = `
  PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;
  PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16384; PRAGMA cache_size = -32768;
  PRAGMA cell_size_check = ON;
  CREATE TABLE IF NOT EXISTS entries (k TEXT PRIMARY KEY, v BLOB) WITHOUT ROWID`;
const SCAN = `
  SELECT k, v FROM entries WHERE k >= coalesce((SELECT max(k) FROM entries WHERE k < ?), '') ORDER BY k LIMIT ?`;

const list = (count: number, item = '?') => Array(count).fill(item).join();
const STATEMENTS = {
  scan: () => SCAN,
  get: (count: number) => `SELECT k, v FROM entries WHERE k IN (${list(count)})`,
  put: (count: number) => `INSERT OR REPLACE INTO entries VALUES ${list(count, '(?, ?)')}`,
  delete: (count: number) => `DELETE FROM entries WHERE k IN (${list(count)})`,
  deleteRange: () => 'DELETE FROM entries WHERE k >= ? AND k < ?',
};

/** Keeps each partition's copy in the folder. Several processes may share that: each takes the first file that is free. */
export function storesIn(folder: string): OpenStore {
  return (partition) =>
    partition === undefined
      ? temporaryStore()
      : new SqliteOrderedStore((slot) => join(folder, `${partition}-${slot}.db`), folder);
}

/** SQLite keeps it in the system's folder for temporary files, and deletes it however the process ends. */
export function temporaryStore(): OrderedStore {
  return new SqliteOrderedStore(() => '');
}

class SqliteOrderedStore implements OrderedStore {
  private db!: DatabaseSyncInstance;
  private file = '';
  private statements = new Map<string, StatementSyncInstance>();

  constructor(
    private readonly fileOf: (slot: number) => string,
    private readonly folder?: string,
  ) {
    this.open();
  }

  get name(): string {
    return this.file ? `the local copy ${this.file}` : 'a temporary copy of the tokens on disk';
  }

  scan(from: string, to: string, limit: number): KeyValue[] {
    const entries = this.attempt(() => this.checked(this.statement('scan').all(from, limit + 1)));
    // Keys compare here as they do in SQLite: see `engine/disk/keys.ts`.
    return entries.filter(([key]) => key >= from && key < to).slice(0, limit);
  }

  get(keys: readonly string[]): KeyValue[] {
    return this.inBatches(keys, (some) => this.checked(this.statement('get', some.length).all(...some))).flat();
  }

  put(entries: readonly KeyValue[]): void {
    for (const [key, value] of entries) viewOf(value).writeUInt32LE(checksumOf(key, value));
    this.inBatches(entries, (some) => this.statement('put', some.length).run(...some.flat()));
  }

  take(keys: readonly string[]): KeyValue[] {
    const entries = this.get(keys);
    this.delete(keys);
    return entries;
  }

  delete(keys: readonly string[]): number {
    const counts = this.inBatches(keys, (some) => Number(this.statement('delete', some.length).run(...some).changes));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  deleteRange(from: string, to: string): number {
    return this.attempt(() => Number(this.statement('deleteRange').run(from, to).changes));
  }

  transact(write: () => void): void {
    this.attempt(() => this.db.exec('BEGIN'), true);
    try {
      write();
      this.attempt(() => this.db.exec('COMMIT'), true);
    } finally {
      if (this.db.isOpen && this.db.isTransaction) this.db.exec('ROLLBACK');
    }
  }

  erase(): void {
    this.close(true);
    this.open();
  }

  close(discard: boolean): void {
    // While the file is still locked, so that no other process has opened it.
    if (discard) this.deleteFiles();
    if (!discard) close(this.db);
    else if (this.db.isOpen) this.db.close();
    this.statements = new Map();
  }

  private open(): void {
    for (let slot = 1, erased = false; ; ) {
      this.file = this.fileOf(slot);
      try {
        // Tokens may hold secrets.
        if (this.folder) mkdirSync(this.folder, { recursive: true, mode: 0o700 });
        this.db = new DatabaseSync(this.file);
        this.db.exec(SETUP);
        this.statement('scan');
        return;
      } catch (error) {
        if (this.db?.isOpen) this.db.close();
        this.statements = new Map();
        if (codeOf(error) === Code.Busy) slot++;
        else if (erased || cannotWrite(error)) throw this.writeFailure(error);
        else {
          this.deleteFiles();
          erased = true;
        }
      }
    }
  }

  private deleteFiles(): void {
    for (const ending of this.file ? ['-wal', '-journal', ''] : []) rmSync(this.file + ending, { force: true });
  }

  private statement(kind: keyof typeof STATEMENTS, count = 0): StatementSyncInstance {
    let statement = this.statements.get(kind + count);
    if (!statement) {
      statement = this.db.prepare(STATEMENTS[kind](count));
      statement.setReturnArrays(true);
      this.statements.set(kind + count, statement);
    }
    return statement;
  }

  /** In batches whose sizes are powers of two, so that few statements are needed. */
  private inBatches<T, R>(items: readonly T[], run: (some: readonly T[]) => R): R[] {
    const results: R[] = [];
    for (let at = 0, size = BATCH; at < items.length; at += size) {
      while (at + size > items.length) size /= 2;
      results.push(this.attempt(() => run(items.slice(at, at + size))));
    }
    return results;
  }

  private checked(entries: KeyValue[]): KeyValue[] {
    for (const [key, value] of entries)
      if (viewOf(value).readUInt32LE() !== checksumOf(key, value)) throw new Error('an entry fails its checksum');
    return entries;
  }

  /** A write that fails is tried again. After any other failure the copy is not to be trusted. */
  private attempt<T>(operation: () => T, writes = this.db.isOpen && this.db.isTransaction): T {
    try {
      return operation();
    } catch (error) {
      if (writes && cannotWrite(error)) throw this.writeFailure(error);
      const { name } = this;
      this.erase();
      throw new CopyDamaged(`Cannot read ${name} (${messageOf(error)}).`, { cause: error });
    }
  }

  private writeFailure(error: unknown): PetrimeshError {
    if (isFull(error)) return new PetrimeshError('full', `The disk of ${this.name} is full. Make room on it.`);
    const remedy = 'Check that its disk works and has room, and that this user may write there.';
    return new PetrimeshError('unavailable', `Cannot write ${this.name} (${messageOf(error)}). ${remedy}`);
  }
}

function cannotWrite(error: unknown): boolean {
  return (
    isFull(error) ||
    [Code.ReadOnly, Code.IoError, Code.CannotOpen].includes(codeOf(error)) ||
    'syscall' in (error as object)
  );
}

function checksumOf(key: string, value: Uint8Array): number {
  return crc32(value.subarray(RESERVED_BYTES), crc32(key));
}

function viewOf(value: Uint8Array): Buffer {
  return Buffer.from(value.buffer, value.byteOffset, RESERVED_BYTES);
}
