/** Calls to a session's net, retried through back pressure and the restart of a worker or of NATS. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPetrimeshError } from '../../libs/net/errors.js';
import type { Session } from './session.js';

const TOKENS_PER_PUT = 2000;
const RETRY_MS = 200;

/** Retries transient errors until the user stops the command or the net ends. */
export async function retryUntilStopped<T>({ ended, signal }: Session, attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'full')) throw error;
      signal.throwIfAborted();
      const failure = await Promise.race([ended, sleep(RETRY_MS)]);
      if (failure) throw failure;
    }
  }
}

/** Each batch has one idempotency key for all its tries, so it is put once. */
export async function putInBatches(
  session: Session,
  { name }: { name: string },
  tokens: readonly unknown[],
): Promise<void> {
  for (let at = 0; at < tokens.length; at += TOKENS_PER_PUT) {
    const options = { key: randomUUID() };
    await retryUntilStopped(session, () => session.client.put(name, tokens.slice(at, at + TOKENS_PER_PUT), options));
  }
}
