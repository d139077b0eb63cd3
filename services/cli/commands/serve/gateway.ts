/** `gateway`: serves the HTTP API for every net on a NATS. */
import { JetStreamBackend } from '../../../../libs/backends/jetstream/jetstream-backend.js';
import { connectTo } from '../../../command/connect.js';
import { stopSignal, whenAborted } from '../../../command/exit.js';
import { type CommonFlags, type ListenFlags, limitsFrom, type NatsFlags } from '../../../command/flags.js';
import { listen } from '../../../command/listen.js';
import { newLogger } from '../../../command/logger.js';

export async function gateway(flags: CommonFlags & ListenFlags & NatsFlags & { readonly nats: string }): Promise<void> {
  const limits = limitsFrom(flags);
  const signal = stopSignal();
  const log = newLogger(flags);
  const nats = await connectTo(flags, 'petrimesh gateway', log, signal);
  const backend = Promise.resolve(new JetStreamBackend(nats, limits));
  const server = await listen(flags, { backend, limits, log });
  log.info({ url: server.url }, `Serving the nets of ${nats.address} at ${server.url}/v1/nets`);
  await whenAborted(signal);
  await server.close();
  await nats.close();
}
