/** The embedded store: log, snapshots and archives in one SQLite file, every commit synced. */

import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../net/errors.js';
import { checkVersion, damaged, FIRST_FORMAT } from '../../partition/stored/records.js';
import type { Stored, Stream, Streams } from '../../runtime/storage/stream.js';
import { type Heads, HighWaterMarks, readHighWaterMarks, TABLES, type Table } from './high-water-marks.js';
import { Code, codeOf, isFull } from './sqlite.js';

export const SQLITE_FILE = 'petrimesh.db';

const RECORD_BYTES = 4 * 2 ** 20;
const PAGE_RECORDS = 256;
const PAGE_BYTES = 2 ** 20;

const SCHEMA = `
  CREATE TABLE partition (id TEXT NOT NULL);
  CREATE TABLE heads (stream TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE log (sequence INTEGER PRIMARY KEY, topic TEXT NOT NULL, record BLOB NOT NULL);
  CREATE TABLE snapshots (sequence INTEGER PRIMARY KEY, topic TEXT NOT NULL, record BLOB NOT NULL);
  CREATE TABLE archive (sequence INTEGER PRIMARY KEY, topic TEXT NOT NULL, record BLOB NOT NULL);
  CREATE INDEX archive_by_topic ON archive (topic, sequence);
  INSERT INTO heads VALUES ('log', 0), ('snapshots', 0), ('archive', 0);
  PRAGMA user_version = ${FIRST_FORMAT};`;

export interface SqliteStore extends Streams {
  /** The id of the one partition that it holds. */
  readonly id: string;
  close(): void;
}

/** Opens or makes the store in `folder`, and keeps every other process out of it until `close`. */
export function openSqliteStore(folder: string): SqliteStore {
  const file = join(resolve(folder), SQLITE_FILE);
  // The file of high-water marks is made with the store, so an emptied or deleted store is not taken for a new one.
  const marksFile = `${file}.made`;
  if (existsSync(marksFile) && !statSync(file, { throwIfNoEntry: false })?.size)
    throw damaged(`${file} is empty or gone`);
  // A kill during a change of the journal mode leaves this file, and only a writer can roll it back.
  if (existsSync(`${file}-journal`)) openExclusively(folder, file).close();
  checkNotBehind(folder, file, marksFile);
  const db = openExclusively(folder, file);
  try {
    // Without fullfsync, macOS leaves a synced write in the drive's cache.
    db.exec(
      'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864',
    );
    if (!db.prepare('SELECT 1 FROM sqlite_schema').get()) {
      db.exec(`BEGIN; ${SCHEMA} INSERT INTO partition VALUES ('${randomBytes(8).toString('hex')}'); COMMIT`);
    }
    checkVersion(db.prepare('PRAGMA user_version').get().user_version, file);
    // Finding the latest snapshot must not pass over every piece of the tokens on disk. Earlier releases ignore an index.
    db.exec('CREATE INDEX IF NOT EXISTS snapshots_by_topic ON snapshots (topic, sequence)');
    const { id } = db.prepare('SELECT id FROM partition').get();
    const marks = new HighWaterMarks(marksFile, id, readHeads(db).heads);
    const stream = (table: Table) => new SqliteStream(db, table, file, marks);
    return {
      id,
      log: stream('log'),
      snapshots: stream('snapshots'),
      archive: stream('archive'),
      close() {
        close(db);
        marks.close();
      },
    };
  } catch (error) {
    close(db);
    throw explain(error, folder, 'damaged');
  }
}

/**
 * Throws if the store is behind its high-water marks. It opens the store read-only, since closing one that was opened
 * for writing would delete the rest of a damaged write-ahead log.
 */
function checkNotBehind(folder: string, file: string, marksFile: string): void {
  let db: DatabaseSyncInstance | undefined;
  try {
    const marked = readHighWaterMarks(marksFile);
    if (!marked) return;
    db = new DatabaseSync(file, { readOnly: true });
    const { id = marked.id, heads } = readHeads(db);
    const behind = TABLES.find((table) => heads[table] < marked.heads[table]);
    // With another id, another store's file has been put here on purpose.
    if (!behind || id !== marked.id) return;
    throw new PetrimeshError(
      'damaged',
      `The SQLite store ${file} has gone backwards: its ${behind} ends at record ${heads[behind]}, and had reached ` +
        `${marked.heads[behind]}. Its -wal file is damaged or lost, or it is an old copy. Nothing was changed. Restore the ` +
        `store from a backup. To go on without what was lost, delete ${marksFile}.`,
    );
  } catch (error) {
    throw explain(error, folder, 'damaged');
  } finally {
    db?.close();
    // Only a read-only connection makes the -shm file. The writer has an exclusive lock, and needs none.
    if (db) rmSync(`${file}-shm`, { force: true });
  }
}

/**
 * Reads through a user-defined SQL function, since a prepared statement keeps the file locked until it is garbage
 * collected.
 */
function readHeads(db: DatabaseSyncInstance): { id: string | undefined; heads: Heads } {
  const found = new Map<unknown, unknown>();
  db.function('found', (name: unknown, value: unknown) => found.set(name, value).size);
  db.exec('SELECT found(name, 0) FROM sqlite_schema');
  if (found.has('heads')) db.exec("SELECT found(stream, last) FROM heads; SELECT found('id', id) FROM partition");
  const heads = Object.fromEntries(TABLES.map((table) => [table, Number(found.get(table) ?? 0)])) as Heads;
  return { id: found.get('id') as string | undefined, heads };
}

/** A lock that the operating system drops with the process, however that ends. Returns how to release it. */
export function lockFolder(folder: string): () => void {
  const db = openExclusively(folder, join(resolve(folder), 'lock'));
  return () => db.close();
}

function openExclusively(folder: string, file: string): DatabaseSyncInstance {
  let db: DatabaseSyncInstance | undefined;
  try {
    makeFolder(resolve(folder));
    db = new DatabaseSync(file);
    db.exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT');
    return db;
  } catch (error) {
    db?.close();
    throw explain(error, folder, 'input');
  }
}

/** The driver keeps the file locked until its statements are garbage collected, so the lock is given up first. */
function close(db: DatabaseSyncInstance): void {
  if (!db.isOpen) return;
  try {
    db.exec('PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; SELECT 1 FROM sqlite_schema');
  } catch {
    // A damaged file or a full disk. What was committed stays in the write-ahead log.
  }
  db.close();
}

/** SQLite syncs its files into their folder, but a new folder must be synced into its parent. */
function makeFolder(folder: string): void {
  if (existsSync(folder)) return;
  // Not Node's recursive mkdir, which loops for ever where a parent exists and refuses with ENOENT.
  makeFolder(dirname(folder));
  try {
    mkdirSync(folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  }
  syncFolder(dirname(folder));
}

export function syncFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const descriptor = openSync(folder, 'r');
  fsyncSync(descriptor);
  closeSync(descriptor);
}

class SqliteStream implements Stream {
  readonly name: string;
  readonly recordBytes = RECORD_BYTES;
  private readonly statements;

  constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly table: Table,
    private readonly file: string,
    private readonly marks: HighWaterMarks,
  ) {
    this.name = `the ${table} in ${file}`;
    const select = `SELECT sequence, CAST(record AS BLOB) AS record FROM ${table}`;
    this.statements = {
      // The head is kept apart from the records, so that a lost tail is noticed and a trimmed stream stays fenced.
      advance: db.prepare(`UPDATE heads SET last = last + 1 WHERE stream = '${table}' AND last = ?`),
      head: db.prepare(`SELECT last FROM heads WHERE stream = '${table}'`),
      insert: db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?)`),
      read: db.prepare(`${select} WHERE sequence >= ? ORDER BY sequence`),
      readTopic: db.prepare(`${select} WHERE sequence >= ? AND topic = ? ORDER BY sequence`),
      latest: db.prepare(`${select} WHERE topic = ? ORDER BY sequence DESC LIMIT 1`),
      trim: db.prepare(`DELETE FROM ${table} WHERE sequence < ?`),
      trimTopic: db.prepare(`DELETE FROM ${table} WHERE sequence < ? AND topic = ?`),
    };
  }

  append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    return this.attempt(() => {
      this.db.exec('BEGIN');
      try {
        const isLast = this.statements.advance.run(after).changes === 1;
        if (isLast) this.statements.insert.run(after + 1, topic, record);
        this.db.exec('COMMIT');
        if (isLast) this.marks.reached(this.table, after + 1);
        return isLast;
      } finally {
        if (this.db.isTransaction) this.db.exec('ROLLBACK');
      }
    });
  }

  last(): Promise<number> {
    return this.attempt(() => this.statements.head.get().last);
  }

  read(from: number, topic?: string, most = PAGE_RECORDS): Promise<Stored[]> {
    const { read, readTopic } = this.statements;
    return this.attempt(() => (topic === undefined ? page(read, most, from) : page(readTopic, most, from, topic)));
  }

  latest(topic: string): Promise<Stored | undefined> {
    return this.attempt(() => this.statements.latest.get(topic));
  }

  trim(before: number, topic?: string): Promise<void> {
    const { trim, trimTopic } = this.statements;
    return this.attempt(() => void (topic === undefined ? trim.run(before) : trimTopic.run(before, topic)));
  }

  private async attempt<T>(operation: () => T): Promise<T> {
    try {
      return operation();
    } catch (error) {
      throw explain(error, this.file, 'unavailable');
    }
  }
}

function page(statement: StatementSyncInstance, most: number, ...parameters: unknown[]): Stored[] {
  const rows: Stored[] = [];
  let bytes = 0;
  for (const row of statement.iterate(...parameters) as Iterable<Stored>) {
    bytes += row.record.length;
    if (rows.push(row) === most || bytes >= PAGE_BYTES) break;
  }
  return rows;
}

function explain(error: unknown, path: string, otherwise: 'input' | 'damaged' | 'unavailable'): PetrimeshError {
  if (isPetrimeshError(error)) return error;
  const code = codeOf(error);
  const cause = messageOf(error);
  if (code === Code.Busy) {
    return new PetrimeshError(
      'input',
      `The data folder ${path} is in use by another run. Stop that one, or use another folder.`,
    );
  }
  const { syscall } = error as NodeJS.ErrnoException;
  if (isFull(error)) return new PetrimeshError('full', `The disk of ${path} is full. Make room on it.`);
  if (code === Code.IoError)
    return new PetrimeshError(
      'unavailable',
      `Cannot read or write ${path} (${cause}). Check that its disk works and has room.`,
    );
  const unusable = code === Code.ReadOnly || code === Code.CannotOpen || syscall !== undefined;
  if (code === Code.Corrupt || code === Code.NotADatabase || (otherwise === 'damaged' && !unusable)) {
    return damaged(`The SQLite store at ${path} is damaged (${cause})`);
  }
  const remedy = 'Check that it is a folder that this user may write to.';
  return new PetrimeshError(otherwise, `Cannot use ${path} (${cause}). ${remedy}`, { cause: error });
}
