import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { startGateway } from '../../services/gateway/gateway.js';
import { startEmbedded } from '../../services/worker/embedded.js';
import { Api } from './api.js';
import { MOUNTED } from './routes.js';
import { scratch } from './scratch.js';

/** A net on SQLite behind a gateway on a real socket, both in this process, which is much quicker to start than a command. */
export async function served(net, { limits: changes, ...options } = {}) {
  const lines = [];
  const log = pino({ level: 'info' }, { write: (line) => lines.push(JSON.parse(line)) });
  const limits = limitsWith(changes);
  const started = await startEmbedded({ model: modelOf(net), limits, log }, scratch());
  onTestFinished(() => started.stop(0));
  const gateway = await startGateway({
    backend: Promise.resolve(started.backend),
    mounted: MOUNTED,
    host: '127.0.0.1',
    port: 0,
    limits,
    log,
    ...options,
  });
  onTestFinished(() => gateway.close());
  return { url: gateway.url, api: new Api(gateway.url, net.name), lines };
}
