/**
 * The local copy's file. SQLite notices little damage by itself, so each entry has a CRC-32 of its key and value. Damage to
 * a key could hide that entry from a scan, so a scan also checks the entries on either side of its range.
 */

import { mkdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { messageOf, PetrimeshError } from '../../net/errors.js';
import { CopyDamaged } from '../../partition/stored/manifest.js';
import { type KeyValue, type OrderedStore, RESERVED_BYTES } from '../../runtime/disk/ordered-store.js';
import { Code, codeOf, isFull } from './sqlite.js';

/** A call into SQLite costs more than writing an entry, so one statement handles up to so many. */
const BATCH = 128;
/** SQLite's extended result codes for a read that has failed, and for one that found the file too short. */
const READ_FAILURES = [266, 522];

// NORMAL syncs only as the write-ahead log is folded in, and still leaves the file whole after a power cut.
const SETUP = `
  PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cell_size_check = ON;
  PRAGMA wal_autocheckpoint = 32768; PRAGMA cache_size = -16384;
  CREATE TABLE IF NOT EXISTS entries (k TEXT PRIMARY KEY, v BLOB) WITHOUT ROWID`;

/** Returning a row costs more than finding it, so all come as one blob: for each, two lengths in hex, the key and the value. */
const joined = (rows: string) =>
  `SELECT CAST(group_concat(concat(format('%08x%08x', octet_length(k), octet_length(v)), k, v), '') AS BLOB) FROM (${rows})`;
const LENGTH_DIGITS = 8;

const list = (count: number, item = '?') => Array(count).fill(item).join();
const STATEMENTS = {
  // With a bare `LIMIT ?`, SQLite compiles the statement again for every value that is bound, which takes longer than the scan.
  scan: () =>
    joined(`
      SELECT * FROM (SELECT k, v FROM entries WHERE k < ? ORDER BY k DESC LIMIT 1)
      UNION ALL SELECT * FROM (SELECT k, v FROM entries WHERE k >= ? AND k < ? ORDER BY k LIMIT +?)
      UNION ALL SELECT * FROM (SELECT k, v FROM entries WHERE k >= ? ORDER BY k LIMIT 1)`),
  keys: () => 'SELECT json_group_array(k) FROM entries WHERE k >= ? AND k < ?',
  get: (count: number) => joined(`SELECT k, v FROM entries WHERE k IN (${list(count)})`),
  put: (count: number) => `INSERT OR REPLACE INTO entries VALUES ${list(count, '(?, ?)')}`,
  delete: (count: number) => `DELETE FROM entries WHERE k IN (${list(count)})`,
  deleteRange: () => 'DELETE FROM entries WHERE k >= ? AND k < ?',
};

/** SQLite keeps it in the system's folder for temporary files, and deletes it however the process ends. */
export function temporaryStore(): OrderedStore {
  return new SqliteOrderedStore('');
}

export class SqliteOrderedStore implements OrderedStore {
  private isClosed = false;
  private db!: DatabaseSyncInstance;
  private statements = new Map<string, StatementSyncInstance>();

  /** A file that is no database is erased. */
  constructor(readonly file: string) {
    try {
      this.open();
    } catch (error) {
      if (!(error instanceof CopyDamaged)) throw error;
    }
  }

  get name(): string {
    return nameOf(this.file);
  }

  scan(from: string, to: string, limit: number): KeyValue[] {
    const entries = this.attempt(() => entriesIn(this.statement('scan').get(from, from, to, limit, to)));
    // Keys compare here as they do in SQLite: see `engine/disk/keys.ts`.
    return entries.filter(([key]) => key >= from && key < to);
  }

  keys(from: string, to: string): string[] {
    return this.attempt(() => JSON.parse(this.statement('keys').get(from, to)[0]));
  }

  get(keys: readonly string[]): KeyValue[] {
    return this.inBatches(keys, (some) => entriesIn(this.statement('get', some.length).get(...some))).flat();
  }

  put(entries: readonly KeyValue[]): void {
    for (const [key, value] of entries)
      Buffer.from(value.buffer, value.byteOffset).writeUInt32LE(crc32(value.subarray(RESERVED_BYTES), crc32(key)));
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
    this.attempt(() => this.db.exec('BEGIN IMMEDIATE'), true);
    try {
      write();
      this.attempt(() => this.db.exec('COMMIT'), true);
    } finally {
      if (this.db.isOpen && this.db.isTransaction) this.db.exec('ROLLBACK');
    }
  }

  erase(): void {
    // Another process may have the file by now.
    if (this.isClosed) throw new CopyDamaged('The local copy has been closed.');
    this.disconnect(true);
    try {
      if (this.file) mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
      this.connect();
    } catch (error) {
      throw writeFailure(this.file, error);
    }
  }

  damaged(what: string): Error {
    this.erase();
    return new CopyDamaged(`Cannot read ${this.name} (${what}).`);
  }

  close(discard: boolean): void {
    this.isClosed = true;
    this.disconnect(discard);
  }

  protected disconnect(discard: boolean): void {
    if (this.db?.isOpen) this.db.close();
    this.statements = new Map();
    for (const ending of discard && this.file ? ['', '-wal', '-shm', '-journal'] : [])
      rmSync(this.file + ending, { force: true });
  }

  private open(): void {
    this.attempt(() => this.connect(), true);
  }

  private connect(): void {
    this.db = new DatabaseSync(this.file);
    this.db.exec(SETUP);
    this.statement('scan');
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

  /** A write that fails is tried again. After any other failure the copy is not to be trusted. */
  private attempt<T>(operation: () => T, writes = this.db.isOpen && this.db.isTransaction): T {
    try {
      return operation();
    } catch (error) {
      throw writes && cannotWrite(error) ? writeFailure(this.file, error) : this.damaged(messageOf(error));
    }
  }
}

export function writeFailure(file: string, error: unknown): PetrimeshError {
  if (isFull(error)) return new PetrimeshError('full', `The disk of ${nameOf(file)} is full. Make room on it.`);
  const remedy = 'Check that its disk works and has room, and that this user may write there.';
  return new PetrimeshError('unavailable', `Cannot write ${nameOf(file)} (${messageOf(error)}). ${remedy}`);
}

function nameOf(file: string): string {
  return file ? `the local copy ${file}` : 'a temporary copy of the tokens on disk';
}

function entriesIn([blob]: [Uint8Array | null]): KeyValue[] {
  const bytes = blob ? Buffer.from(blob.buffer, blob.byteOffset, blob.length) : Buffer.alloc(0);
  const entries: KeyValue[] = [];
  for (let at = 0; at < bytes.length; ) {
    const keyAt = at + 2 * LENGTH_DIGITS;
    const valueAt = keyAt + hexAt(bytes, at);
    at = valueAt + hexAt(bytes, at + LENGTH_DIGITS);
    const key = bytes.toString('utf8', keyAt, valueAt);
    if (bytes.readUInt32LE(valueAt) !== crc32(bytes.subarray(valueAt + RESERVED_BYTES, at), crc32(key)))
      throw new Error('an entry fails its checksum');
    entries.push([key, bytes.subarray(valueAt, at)]);
  }
  return entries;
}

/** As `parseInt`, without making a string. */
function hexAt(bytes: Buffer, at: number): number {
  let number = 0;
  for (let i = at; i < at + LENGTH_DIGITS; i++)
    number = number * 16 + (((bytes[i] as number) + 9 * ((bytes[i] as number) >> 6)) & 15);
  return number;
}

function cannotWrite(error: unknown): boolean {
  if (READ_FAILURES.includes((error as { errcode?: number }).errcode ?? 0)) return false;
  return (
    isFull(error) ||
    [Code.Busy, Code.ReadOnly, Code.IoError, Code.CannotOpen].includes(codeOf(error)) ||
    'syscall' in (error as object)
  );
}
