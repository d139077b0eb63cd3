/** Runs a net on each store, in this process or in workers. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { NetClient } from '../../../dist/libs/admin/client/net-client.js';
import { Nats } from '../../../dist/libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../../dist/libs/backends/jetstream/jetstream-backend.js';
import { DEFAULT_LIMITS as limits } from '../../../dist/libs/net/limits.js';
import { modelOf } from '../../../dist/libs/net/net.js';
import { Worker } from '../../../dist/libs/runtime/workers/worker.js';
import { startEmbedded } from '../../../dist/services/worker/embedded.js';
import { environmentOf, setUp } from '../../../dist/services/worker/hosting.js';
import { openShared } from '../../../dist/services/worker/shared-store.js';
import { untilIdle } from '../../../dist/services/worker/until-idle.js';
import { folder, startNats, startPostgres } from './servers.js';
import { range } from './workload.js';

export const COMMAND = fileURLToPath(new URL('../../../dist/services/cli/main.js', import.meta.url));

const TOKENS_PER_PUT = 10_000;
/** As the commands have one, so that the local copy is written in a thread of its own. */
const watchdog = { setBusy() {}, keepLease: () => () => {}, startPulse() {} };
const log = { info() {}, warn() {}, error: console.error };

/** Each gives a new, empty store. */
export const STORES = {
  memory: () => ({}),
  SQLite: () => ({ data: folder() }),
  JetStream: () => startNats(1),
  'JetStream, 3 replicas': () => startNats(3),
  PostgreSQL: startPostgres,
};

export async function host(net, { data, url, replicas, historyMs = 0 }) {
  const hosting = { model: modelOf(net), limits: { ...limits, historyMs }, log, diskFolder: url && folder(), watchdog };
  const started = url ? await startShared(hosting, url, replicas) : await startEmbedded(hosting, data);
  const client = new NetClient(started.backend, hosting.model.name);
  return { client, rest: () => untilIdle(client, started), stop: () => started.stop(0) };
}

async function startShared(hosting, url, replicas) {
  const backend = await openShared(
    { [url.startsWith('postgres') ? 'postgres' : 'nats']: url, replicas },
    'bench',
    limits,
  );
  const options = { partition: 'p1', partitions: ['p1'], setUp: () => setUp(hosting) };
  const worker = await new Promise((resolve, reject) => {
    const started = new Worker(environmentOf(hosting, backend, backend.timing), {
      ...options,
      onOwning: () => resolve(started),
    });
    started.ended.then(reject);
  });
  const stop = (graceMs) => worker.stop(graceMs).then(() => backend.close());
  return { backend, ended: worker.ended, stop };
}

/** The real `worker` command for each partition, on a new NATS. */
export async function hostInWorkers(file, net, count) {
  const server = await startNats(1);
  const names = range(count).map((i) => `p${i + 1}`);
  const workers = names.map((name) => {
    const args = [
      'worker',
      fileURLToPath(file),
      '--nats',
      server.url,
      '--partition',
      name,
      '--partitions',
      names.join(),
    ];
    return spawn(process.execPath, [COMMAND, ...args, '--log-level', 'warn'], {
      stdio: ['ignore', 'ignore', 'inherit'],
    });
  });
  process.on('exit', () => workers.map((worker) => worker.kill('SIGKILL')));
  const nats = await Nats.connect(server.url, 'bench');
  const client = new NetClient(new JetStreamBackend(nats, limits), net);
  while ((await client.marking().catch(() => {}))?.status !== 'finished') await sleep(200);
  return {
    client,
    pids: [...server.pids, ...workers.map(({ pid }) => pid)],
    rest: () => untilIdle(client, { ended: Promise.race(workers.map((worker) => once(worker, 'exit'))) }),
    stop: () => Promise.all(workers.map((worker) => worker.kill() && once(worker, 'exit'))),
  };
}

export async function putAll(client, place, tokens) {
  for (let at = 0; at < tokens.length; at += TOKENS_PER_PUT)
    await client.put(place, tokens.slice(at, at + TOKENS_PER_PUT));
}
