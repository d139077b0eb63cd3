/** `gateway`: serves the HTTP API for every net on a NATS or a PostgreSQL. */
import { connectTo } from '../../../command/connect.js';
import { stopSignal, whenAborted } from '../../../command/exit.js';
import { type CommonFlags, type ListenFlags, limitsFrom, type StoreFlags } from '../../../command/flags.js';
import { listen } from '../../../command/listen.js';
import { newLogger } from '../../../command/logger.js';

export async function gateway(flags: CommonFlags & ListenFlags & StoreFlags): Promise<void> {
  const limits = limitsFrom(flags);
  const signal = stopSignal();
  const log = newLogger(flags);
  const backend = await connectTo(flags, 'petrimesh gateway', limits, log, signal);
  const server = await listen(flags, { backend: Promise.resolve(backend), limits, log });
  log.info({ url: server.url }, `Serving the nets of ${backend.description} at ${server.url}/v1/nets`);
  await whenAborted(signal);
  await server.close();
  await backend.close();
}
