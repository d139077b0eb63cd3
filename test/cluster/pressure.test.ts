/** @module-tag full */
import { expect, test } from 'vitest';
import { netFile, signal } from '../support/command.js';
import { freePorts, ownNats } from '../support/nats.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

test('a producer whose consumer is frozen stops once the inbox and its outbox are full, and nothing is lost', async () => {
  const { url } = await ownNats();
  const limits = ['inboxBytes=2000000', 'outboxBytes=500000'].flatMap((limit) => ['--limit', limit]);
  const [producer, consumer] = await startWorkers(netFile('flood'), url, ['p1', 'p2'], limits);
  const api = (await startGateway(url))('flood');
  const { partitions } = await api.until('it flowed', ({ firings }) => firings.consume > 300);
  expect([partitions.p1.places.queue, partitions.p2.places.source]).toEqual([0, 0]);

  // Its word that the queue is full is forgotten with the session, so now only the link can hold the producer.
  signal(consumer.child.pid, 'SIGSTOP');
  producer.killAll();
  await producer.ended;
  await startWorker(netFile('flood'), url, 'p1', limits).says(/cannot add to another partition's inbox/);
  let last = -1;
  await api.until('the producer stopped', ({ firings, running }) => {
    const same = firings.produce === last && running === 0;
    last = firings.produce;
    return same;
  });
  signal(consumer.child.pid, 'SIGCONT');
  const { places } = await api.until(
    'every token that was produced had arrived',
    (now) => now.missing.length === 0 && now.places.queue + now.firings.consume === 100 * now.firings.produce,
  );
  expect(places.queue).toBeLessThan(10_000);
});

test('while NATS is full puts are held back, a standby waits, and all go on once there is room', async () => {
  const folder = scratch();
  const config = (megabytes) => ({ jetstream: { sync_interval: 'always', max_file_store: megabytes * 2 ** 20 } });
  const small = await ownNats(config(6), { folder, port: (await freePorts(1))[0] });
  const refused = await startWorker(netFile('desk'), small.url, 'x', ['--partitions', 'x,y']).ended;
  expect(refused).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/no room for 2 partition\(s\).*inboxBytes/),
  });

  const flags = ['--limit', 'inboxBytes=1000000', '--lease', '1s'];
  const [owner] = await startWorkers(netFile('desk'), small.url, ['only'], flags);
  const standby = startWorker(netFile('desk'), small.url, 'only', flags);
  await standby.says(/Standing by/);
  const api = (await startGateway(small.url))('front desk/1');
  const note = (key) => [{ key, n: 0, body: { $bytes: Buffer.alloc(900_000).toString('base64') } }];
  const put = (key) =>
    eventually(`put ${key} landed`, async () => (await api.put('notes', note(key), `k${key}`)).status === 200);
  const puts = Promise.all(range(9).map(put));
  await owner.says(/Give JetStream more storage/);
  await standby.says(/Give JetStream more storage/);
  await small.stop();
  await ownNats(config(100), { folder, port: small.port });
  await puts;
  expect((await api.rest()).places.notes).toBe(9);
  expect([owner.status, standby.status]).toEqual([undefined, undefined]);
});
