/** An effect's option `retry` (S21). */
import { checkCount, checkDuration, checkFunction, checkOptions } from '../checks.js';
import { type Duration, milliseconds } from '../duration.js';
import { messageOf, refuse } from '../errors.js';
import type { EffectError } from '../transition-types.js';

export const JITTER = 0.2;

export interface RetryOptions {
  /** The most tries, the first included. */
  attempts: number;
  /** The wait after the first try, which then doubles. A function gives each wait itself. By default a second. */
  backoff?: Duration | ((attempt: number, error: EffectError) => Duration);
  /** Where the doubling ends. By default an hour, or `backoff` if that is longer. */
  maxBackoff?: Duration;
  /** Each wait is longer by a random share, up to this. By default 0.2. */
  jitter?: number;
  /** Whether another try would be of no use. */
  final?: (error: EffectError) => boolean;
  /** A key's next firing of this transition starts only once the one before has had its last try. */
  inOrder?: boolean;
}

export function checkRetry(where: string, retry: RetryOptions): void {
  checkOptions(where, retry, ['attempts', 'backoff', 'maxBackoff', 'jitter', 'final', 'inOrder']);
  const { attempts, backoff = 0, maxBackoff = 0, jitter = 0, final, inOrder = false } = retry;
  checkCount(where, 'attempts', attempts);
  if (typeof backoff !== 'function') checkDuration(`${where}, backoff`, backoff);
  checkDuration(`${where}, maxBackoff`, maxBackoff);
  if (!(Number.isFinite(jitter) && jitter >= 0 && jitter <= 1)) refuse(`${where}: jitter is a number from 0 to 1.`);
  if (final !== undefined) checkFunction(where, 'final', final);
  if (typeof inOrder !== 'boolean') refuse(`${where}: inOrder is true or false.`);
}

/** The milliseconds until the next try, or undefined if there is to be none. Throws what should become an incident. */
export function backoffAfter(
  retry: RetryOptions | undefined,
  attempt: number,
  error: EffectError,
  random: () => number,
): number | undefined {
  if (!retry || attempt >= retry.attempts || error.kind === 'cancelled' || error.kind === 'interrupted')
    return undefined;
  const { backoff = '1s', maxBackoff, jitter = JITTER, final } = retry;
  try {
    if (final?.(error)) return undefined;
    const first = milliseconds(typeof backoff === 'function' ? backoff(attempt, error) : backoff);
    const most = maxBackoff === undefined ? Math.max(first, milliseconds('1h')) : milliseconds(maxBackoff);
    const ms = Math.min(most, typeof backoff === 'function' ? first : first * 2 ** Math.min(attempt - 1, 64));
    return Math.max(ms, error.retryAfterMs ?? 0) * (1 + jitter * random());
  } catch (thrown) {
    throw new Error(`A function of retry failed: ${messageOf(thrown)} The effect's error was: ${error.message}`);
  }
}
