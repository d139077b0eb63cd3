/** What the two kinds of SQLite file share. */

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
