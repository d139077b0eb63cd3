/** Workers and a gateway started one by one, as a deployment does. */

import { expect, test } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { netFile, signal } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const DESK = netFile('desk');
const NET = 'front desk/1';
const notes = (from, count) => range(count).map((i) => ({ key: from + i, n: 0 }));

test(
  'a partition that is down is named as missing, its archive stays readable, and its tokens wait for it',
  FULL,
  async () => {
    const { url } = await ownNats();
    const [, second] = await startWorkers(DESK, url, ['one', 'two *']);
    const api = (await startGateway(url))(NET);
    await api.put('notes', notes(0, 40));
    await api.put('stamps', notes(0, 20));
    const before = await api.rest();
    second.child.kill('SIGTERM');
    expect(await second.ended).toMatchObject({ status: 0 });

    expect(await api.get('/marking')).toMatchObject({
      status: 'running',
      missing: ['two *'],
      places: before.partitions.one.places,
    });
    expect((await api.get('/partitions')).partitions).toMatchObject([
      { up: true },
      { name: 'two *', up: false, pid: null },
    ]);
    expect((await api.call('/partitions/two */marking')).status).toBe(503);
    const page = await api.get('/places/filed/tokens');
    expect([page.tokens.length, page.missing]).toEqual([20, ['two *']]);

    const put = api.put('stamps', notes(20, 20), 'late');
    startWorker(DESK, url, 'two *');
    expect((await put).status).toBe(200);
    expect((await api.rest()).places).toEqual({ notes: 0, stamps: 0, filed: 40 });
    expect(JSON.parse(second.stderr.split('\n')[0])).toMatchObject({ level: 30, net: NET, partition: 'two *' });
  },
);

test('a standby takes over after SIGTERM, after kill -9, and from a frozen owner, which then stands by', async () => {
  const { url } = await ownNats();
  const flags = ['--lease', '5s'];
  let [owner] = await startWorkers(DESK, url, ['only'], flags);
  const api = (await startGateway(url))(NET);
  for (const [i, fault] of ['SIGTERM', 'SIGKILL', 'SIGSTOP'].entries()) {
    const standby = startWorker(DESK, url, 'only', flags);
    await standby.says(/Standing by/);
    await api.put('notes', notes(20 * i, 10));
    signal(owner.child.pid, fault);
    expect((await api.put('notes', notes(20 * i + 10, 10), `during ${fault}`)).status).toBe(200);
    await standby.says(/Owning partition/);
    if (fault === 'SIGSTOP') {
      signal(owner.child.pid, 'SIGCONT');
      await owner.says(/has taken this partition.*Standing by/);
    }
    expect((await api.get('/partitions')).partitions[0].pid).toBe(standby.child.pid);
    owner = standby;
  }
  expect((await api.values('notes')).map(({ key }) => key)).toEqual(range(60));
});

test(
  'inboxes are trimmed, parts of large envelopes too, and a full one holds its sender back without loss',
  FULL,
  async () => {
    const { url } = await ownNats();
    const flags = ['--limit', 'inboxBytes=4000000'];
    const [, second] = await startWorkers(DESK, url, ['one', 'two'], flags);
    const api = (await startGateway(url))(NET);
    await api.rest();
    const body = { $bytes: Buffer.alloc(200_000).toString('base64') };
    signal(second.child.pid, 'SIGSTOP');
    const puts = range(8).map((i) =>
      api.put(
        'notes',
        notes(20 * i, 20).map((note) => ({ ...note, body })),
        `put ${i}`,
      ),
    );
    const nats = await Nats.connect(url, 'test');
    const inboxes = async () =>
      (await nats.manager.streams.list().next()).filter(({ config }) => config.name.endsWith('inbox'));
    await eventually('an inbox filled', async () => (await inboxes()).some(({ state }) => state.bytes > 1_500_000));
    signal(second.child.pid, 'SIGCONT');
    for (const [i, put] of puts.entries()) {
      const again = () =>
        api.put(
          'notes',
          notes(20 * i, 20).map((note) => ({ ...note, body })),
          `put ${i}`,
        );
      if ((await put).status !== 200) await eventually('the put landed', async () => (await again()).status === 200);
    }
    expect((await api.rest()).places.notes).toBe(160);
    await eventually('the inboxes were emptied', async () =>
      (await inboxes()).every(({ state }) => state.messages === 0),
    );
    await nats.close();
  },
);

test('a worker refuses a log that has been deleted', async () => {
  const { url } = await ownNats();
  const [worker] = await startWorkers(DESK, url, ['one']);
  worker.child.kill('SIGTERM');
  await worker.ended;
  const nats = await Nats.connect(url, 'test');
  await nats.manager.streams.delete((await nats.manager.streams.names().next()).find((name) => name.endsWith('-log')));
  await nats.close();
  expect(await startWorker(DESK, url, 'one').ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/petrimesh-\w+-log.*has been deleted or lost/),
  });
});
