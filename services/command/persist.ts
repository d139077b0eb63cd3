/** Calls to a session's net that outlast back pressure, and the restart of a worker or of NATS. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPetrimeshError } from '../../libs/net/errors.js';
import type { Session } from './session.js';

export const TOKENS_PER_PUT = 2000;
const RETRY_MS = 200;

export async function persist<T>({ ended, signal }: Session, attempt: () => Promise<T>): Promise<T> {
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

export async function feed(session: Session, { name }: { name: string }, tokens: readonly unknown[]): Promise<void> {
  for (let at = 0; at < tokens.length; at += TOKENS_PER_PUT) {
    const remember = { key: randomUUID() };
    await persist(session, () => session.client.put(name, tokens.slice(at, at + TOKENS_PER_PUT), remember));
  }
}
