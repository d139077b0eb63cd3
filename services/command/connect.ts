import { setTimeout as sleep } from 'node:timers/promises';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { isPetrimeshError } from '../../libs/net/errors.js';
import type { Log } from '../../libs/runtime/environment.js';
import type { NatsFlags } from './flags.js';

const RETRY_MS = 500;

/** Retries for as long as --nats-wait says, since in a deployment NATS may start after its clients. */
export async function connectTo(
  flags: NatsFlags & { readonly nats: string },
  name: string,
  log: Log,
  signal?: AbortSignal,
): Promise<Nats> {
  const deadline = performance.now() + (flags.natsWait ?? 0);
  for (let lastLogged = ''; ; await sleep(RETRY_MS)) {
    signal?.throwIfAborted();
    try {
      return await Nats.connect(flags.nats, name, flags, (warning) => log.warn({}, warning));
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') || performance.now() > deadline) throw error;
      if (error.message !== lastLogged) log.warn({}, `${error.message} Trying again.`);
      lastLogged = error.message;
    }
  }
}
