/** What the two kinds of SQLite file share. */
import type { DatabaseSyncInstance } from '@photostructure/sqlite';

/** SQLite's primary result codes. */
export enum Code {
  Busy = 5,
  ReadOnly = 8,
  IoError = 10,
  Corrupt = 11,
  Full = 13,
  CannotOpen = 14,
  NotADatabase = 26,
}

export function codeOf(error: unknown): Code {
  return ((error as { errcode?: number }).errcode ?? 0) & 0xff;
}

export function isFull(error: unknown): boolean {
  return codeOf(error) === Code.Full || ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException).code ?? '');
}

/** The driver keeps the file locked until its statements are garbage collected, so the lock is given up first. */
export function close(db: DatabaseSyncInstance): void {
  if (!db.isOpen) return;
  try {
    db.exec('PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; SELECT 1 FROM sqlite_schema');
  } catch {
    // A damaged file or a full disk. What was committed stays in the write-ahead log.
  }
  db.close();
}
