/**
 * What went wrong, for programs to branch on:
 * - `definition`: a net breaks a rule, or does not fit what is stored.
 * - `input`: a token, flag or file is wrong. Nothing was changed.
 * - `not-found`, `forbidden`, `conflict`: a request names the wrong thing, or contradicts an earlier one.
 * - `moving`: the net's partitions are being changed already. Try again once that has ended.
 * - `full`: back pressure. Try again later.
 * - `unavailable`: a partition or store does not answer, or is in use.
 * - `damaged`: stored state fails its checks.
 * - `fenced`: another process owns the partition now.
 */
export type ErrorCode =
  | 'definition'
  | 'input'
  | 'not-found'
  | 'forbidden'
  | 'conflict'
  | 'moving'
  | 'full'
  | 'unavailable'
  | 'damaged'
  | 'fenced';

/** A failure whose message names the cause and the remedy, and so needs no stack trace. */
export class PetrimeshError extends Error {
  override readonly name = 'PetrimeshError';
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** By name, not `instanceof`: a net file may be using another copy of this package. */
export function isPetrimeshError(error: unknown, code?: ErrorCode): error is PetrimeshError {
  if (!(error instanceof Error) || error.name !== 'PetrimeshError') return false;
  return code === undefined || (error as PetrimeshError).code === code;
}

export function refuse(message: string): never {
  throw new PetrimeshError('definition', message);
}

const MAX_MESSAGE_LENGTH = 2000;

/** Whatever was thrown, as short text that a token can hold. */
export function messageOf(thrown: unknown): string {
  try {
    const text = String(thrown instanceof Error ? thrown.message || thrown.name : thrown);
    return text.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
  } catch {
    return 'a value that cannot be shown as text';
  }
}
