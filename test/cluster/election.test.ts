/** @module-tag full */

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { DEFAULT_TIMING } from '../../libs/runtime/environment.js';
import { netFile, signal } from '../support/command.js';
import { natsCluster } from '../support/nats-cluster.js';
import { eventually } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

test('an owner keeps its lease through the loss of the NATS leader that holds it', LONG, async () => {
  const nats = await natsCluster();
  const [owner] = await startWorkers(netFile('desk'), nats.url, ['only']);
  const standby = startWorker(netFile('desk'), nats.url, 'only');
  await standby.says(/Standing by/);
  const client = await Nats.connect(nats.url, 'test');
  const { cluster } = await client.manager.streams.info('KV_petrimesh');
  await client.close();

  signal(nats.nodes[Number(cluster.leader.slice(1))].pid, 'SIGKILL');
  await sleep(DEFAULT_TIMING.leaseMs + 3000);
  const api = (await startGateway(nats.url))('front desk/1');
  await eventually('a put landed', async () => (await api.put('notes', [{ key: 1, n: 1 }], 'k')).status === 200);
  expect((await api.get('/partitions')).partitions[0].pid).toBe(owner.child.pid);
  expect(standby.stderr).not.toMatch(/Owning/);
});
