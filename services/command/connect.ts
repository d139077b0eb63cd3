import { setTimeout as sleep } from 'node:timers/promises';
import { isPetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import type { Log } from '../../libs/runtime/environment.js';
import type { SharedBackend } from '../../libs/runtime/shared-backend.js';
import { openShared } from '../worker/shared-store.js';
import type { StoreFlags } from './flags.js';

const RETRY_MS = 500;

/** Retries for as long as the flags say, since in a deployment the store may start after its clients. */
export async function connectTo(
  flags: StoreFlags,
  name: string,
  limits: Limits,
  log: Log,
  signal?: AbortSignal,
): Promise<SharedBackend> {
  const deadline = performance.now() + ((flags.postgres === undefined ? flags.natsWait : flags.postgresWait) ?? 0);
  for (let lastLogged = ''; ; await sleep(RETRY_MS)) {
    signal?.throwIfAborted();
    try {
      return await openShared(flags, name, limits, (warning) => log.warn({}, warning));
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') || performance.now() > deadline) throw error;
      if (error.message !== lastLogged) log.warn({}, `${error.message} Trying again.`);
      lastLogged = error.message;
    }
  }
}
