import { inspect } from 'node:util';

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

/** Throws the error for a net that is wrongly defined. */
export function refuse(message: string): never {
  throw new PetrimeshError('definition', message);
}

const MAX_MESSAGE_LENGTH = 2000;
const NO_TEXT = 'a value that cannot be shown as text';
/** Causes may form a cycle. */
const MAX_CAUSES = 5;

/** What was thrown, as plain data that a token can hold. */
export interface ErrorDetails {
  readonly message: string;
  readonly name?: string;
  readonly code?: string | number;
  readonly cause?: ErrorDetails;
  /** A `retry` waits at least so long. */
  readonly retryAfterMs?: number;
}

export function detailsOf(thrown: unknown, depth = 0): ErrorDetails {
  const message = messageOf(thrown);
  try {
    const { name, code, cause, retryAfterMs } = Object(thrown);
    return {
      message,
      ...(typeof name === 'string' && { name: messageOf(name) }),
      ...(typeof code === 'string' && { code: messageOf(code) }),
      // Adding 0 turns -0, which no token can hold, into 0.
      ...(Number.isFinite(code) && { code: code + 0 }),
      ...(Number.isFinite(retryAfterMs) && retryAfterMs > 0 && { retryAfterMs }),
      ...(cause != null && depth < MAX_CAUSES && { cause: detailsOf(cause, depth + 1) }),
    };
  } catch {
    // One of its fields is a getter that throws.
    return { message };
  }
}

/** Whatever was thrown, as short text that a token can hold. */
export function messageOf(thrown: unknown): string {
  try {
    return textOf(thrown).slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
  } catch {
    return NO_TEXT;
  }
}

function textOf(thrown: unknown): string {
  // Node gives such an error no message when it has failed to connect to each of a host's addresses.
  if (thrown instanceof AggregateError && !thrown.message && thrown.errors.length > 0)
    return thrown.errors.map((each) => each?.message ?? each).join('; ');
  if (thrown instanceof Error) return String(thrown.message || thrown.name);
  if (typeof thrown !== 'object' || thrown === null) return String(thrown);
  if ('message' in thrown && typeof thrown.message === 'string') return thrown.message;
  if (typeof thrown.toString === 'function' && thrown.toString !== Object.prototype.toString) return String(thrown);
  // Only its own fields: what lies deeper, such as a request's headers, may hold a secret.
  return Object.keys(thrown).length > 0 ? inspect(thrown, { depth: 0, breakLength: Infinity }) : NO_TEXT;
}

/** The stacks of an error and of its causes. */
export function stackOf(thrown: unknown): string | undefined {
  const stacks = [];
  for (let error = thrown; error instanceof Error && stacks.length <= MAX_CAUSES; error = error.cause)
    stacks.push(error.stack);
  return stacks.join('\nCaused by: ') || undefined;
}

/** States what must hold at this point of a protocol. If it does not, the partition stops before it stores anything more. */
export function invariant(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Error(`Petrimesh has a bug; please report it. This should always hold: ${what}`);
}

/** For the `default` of a `switch`. It does not compile until every kind has a case. */
export function unhandled(kind: never): never {
  throw new Error(`Petrimesh has a bug; please report it. No code handles ${inspect(kind, { depth: 0 })}`);
}

/** Turns an `unavailable` error into undefined, for callers that carry on and report which partitions did not answer. */
export async function unlessDown<T>(asked: Promise<T>): Promise<T | undefined> {
  try {
    return await asked;
  } catch (error) {
    if (isPetrimeshError(error, 'unavailable')) return undefined;
    throw error;
  }
}
