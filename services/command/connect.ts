import { setTimeout as sleep } from 'node:timers/promises';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { isPetrimeshError } from '../../libs/net/errors.js';
import type { Log } from '../../libs/runtime/environment.js';
import type { NatsFlags } from './flags.js';

const RETRY_MS = 500;

/** Where everything starts at once, NATS may come last. */
export async function connectTo(
  flags: NatsFlags & { readonly nats: string },
  name: string,
  log: Log,
  signal?: AbortSignal,
): Promise<Nats> {
  const deadline = performance.now() + (flags.natsWait ?? 0);
  for (let said = ''; ; await sleep(RETRY_MS)) {
    signal?.throwIfAborted();
    try {
      return await Nats.connect(flags.nats, name, flags, (warning) => log.warn({}, warning));
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') || performance.now() > deadline) throw error;
      if (error.message !== said) log.warn({}, `${error.message} Trying again.`);
      said = error.message;
    }
  }
}
