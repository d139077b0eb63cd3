import { Nats } from '../../libs/jetstream/connection.js';
import { NatsMesh } from '../../libs/jetstream/nats-mesh.js';
import { startGateway } from '../gateway/gateway.js';
import { stopSignal, whenAborted } from './exit.js';
import { type CommonFlags, type ListenFlags, limitsFrom } from './flags.js';
import { newLogger } from './logger.js';

export async function gateway(flags: CommonFlags & ListenFlags & { readonly nats: string }): Promise<void> {
  const limits = limitsFrom(flags);
  const signal = stopSignal();
  const log = newLogger(flags.logLevel);
  const nats = await Nats.connect(flags.nats, 'petrimesh gateway');
  const mesh = Promise.resolve(new NatsMesh(nats, limits));
  const server = await startGateway({ mesh, host: flags.host, port: flags.port, limits, log });
  log.info({ url: server.url }, `Serving the nets of ${nats.address} at ${server.url}/v1/nets`);
  await whenAborted(signal);
  await server.close();
  await nats.close();
}
