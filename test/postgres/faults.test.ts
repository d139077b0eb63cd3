/**
 * Real workers, while they and the server are killed and frozen, connections are cut, and the disk fills.
 *
 * @module-tag full
 */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { placeOrder, TABLES } from '../../docs/examples/order-table.js';
import { Random } from '../../libs/sim/random.js';
import { netFile, ROOT, signal } from '../support/command.js';
import { relayTo } from '../support/nats.js';
import { clientOf, newDatabase, ownPostgres, sql, urlWith } from '../support/postgres.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const FAULTS = import.meta.env.MODE === 'soak' ? 100 : 6;
const ACCOUNTS = range(24).map((i) => `account-${i}`);
const PATIENT = { timeout: 300_000 + FAULTS * 20_000 };

/** Two workers for each partition, each started again when it is killed. `disturb` causes the faults, each once `progress` has grown. */
async function underFaults(file, net, partitions, flags, env) {
  const random = new Random(Number(process.env.SEED ?? 1));
  const server = await ownPostgres();
  const url = await newDatabase(server);
  const relay = await relayTo(server.port);
  const relayed = urlWith(url, { port: new URL(relay.url).port });
  const failures = [];
  let isOver = false;
  for (const name of [...partitions, ...partitions])
    void (async () => {
      for (; !isOver; await sleep(300)) {
        const given = ['--partitions', partitions, '--lease', '3s', '--postgres-wait', '2m', '--disk-dir', scratch()];
        const worker = startWorker(file, relayed, name, [...given, ...flags], { env });
        // Hooks run last first, so this comes before the end of the test kills the worker.
        onTestFinished(() => {
          isOver = true;
        });
        const { status, stderr } = await worker.ended;
        if (status !== 'SIGKILL') failures.push(stderr);
      }
    })();
  const api = (await startGateway(relayed))(net);
  await api.rest();
  const owner = () =>
    eventually('there was an owner', async () =>
      random.pick(((await api.get('/partitions')).partitions ?? []).flatMap(({ pid }) => pid ?? [])),
    );
  const freeze = async (pids) => {
    for (const pid of pids) signal(pid, 'SIGSTOP');
    await sleep(random.integer(3000, 6000));
    for (const pid of pids) signal(pid, 'SIGCONT');
  };
  const faults = [
    async () => signal(await owner(), 'SIGKILL'),
    () => server.crash().then(() => server.start()),
    async () => freeze([await owner()]),
    () => freeze(server.pids()),
    () => relay.cut(),
    () => server.process.stop('SIGINT').then(() => server.start()),
  ];
  const disturb = async (progress) => {
    for (const i of range(FAULTS)) {
      await (faults[i] ?? random.pick(faults))();
      const before = await progress();
      await eventually(
        () => `work went on after fault ${i}. ${failures}`,
        async () => (await progress()) > before,
      );
    }
  };
  return { url, api, disturb, failures };
}

/** Runs `step` again and again until the function that it returns is called. A step that fails has rolled back, or committed. */
function repeating(step) {
  let goesOn = true;
  const ended = (async () => {
    for (let n = 0; goesOn; n++, await sleep(50)) await step(n).catch(() => {});
  })();
  const stop = () => {
    goesOn = false;
    return ended;
  };
  onTestFinished(stop);
  return stop;
}

test('money is conserved, and each order settles once if and only if its transaction committed', PATIENT, async () => {
  const limits = ['--limit', 'diskCacheBytes=4000', '--limit', 'snapshotBytes=20000'];
  const { url, api, disturb, failures } = await underFaults(netFile('bank'), 'bank', ['a', 'b', 'c'], limits, {
    BANK: 'disk',
  });
  await api.put(
    'accounts',
    ACCOUNTS.map((id) => ({ id, balance: 1e6 })),
  );
  await sql(url, 'create table ordered (orders jsonb)');
  const random = new Random(2);
  const orderOf = (ref) => {
    const from = random.pick(ACCOUNTS);
    return { ref, from, to: random.pick(ACCOUNTS.filter((id) => id !== from)), amount: random.integer(1, 9) };
  };
  const bySql = repeating((n) =>
    sql(url, "insert into ordered select $1::jsonb where petrimesh.put('bank', 'orders', $1::jsonb)", [
      JSON.stringify(range(3).map((i) => orderOf(`sql-${n}-${i}`))),
    ]),
  );
  const acknowledged = [];
  const byHttp = repeating(async (n) => {
    acknowledged.push(orderOf(`http-${n}`));
    await eventually(
      'it was acknowledged',
      async () => (await api.put('orders', acknowledged.slice(-1), `k${n}`)).status === 200,
    );
  });
  await disturb(async () => acknowledged.length);
  await Promise.all([bySql(), byHttp()]);

  expect(await api.rest()).toMatchObject({ status: 'finished', places: { accounts: ACCOUNTS.length, orders: 0 } });
  const orders = [...acknowledged, ...(await sql(url, 'select orders from ordered')).flatMap((row) => row.orders)];
  const read = (place) => eventually(`${place} could be read`, () => api.values(place, 'limit=1000').catch(() => {}));
  const refs = (some) => some.map(({ ref }) => ref).sort();
  expect(refs(await read('settled'))).toEqual(refs(orders));
  const change = (id) => orders.reduce((sum, { from, to, amount }) => sum + amount * ((to === id) - (from === id)), 0);
  for (const { id, balance } of await read('accounts')) expect([id, balance]).toEqual([id, 1e6 + change(id)]);
  expect([failures, orders.length > acknowledged.length]).toEqual([[], true]);
});

test("the saga keeps the orders table and the day's takings right", { ...PATIENT, tags: ['long'] }, async () => {
  const payments = createServer((_, response) => response.end()).listen(0, '127.0.0.1');
  await once(payments, 'listening');
  onTestFinished(() => payments.close().closeAllConnections());
  const env = { PAYMENTS_URL: `http://127.0.0.1:${payments.address().port}` };
  const { url, api, disturb, failures } = await underFaults(
    `${ROOT}docs/examples/order-table.ts`,
    'shop',
    ['a', 'b'],
    [],
    env,
  );
  await sql(url, TABLES);
  await api.put('stock', [{ sku: 'nut', count: 1e6 }]);
  const stop = repeating(async (n) => {
    const client = await clientOf(url);
    await client.query('begin');
    await placeOrder(client, { id: `o${n}`, lines: { nut: 1 }, cents: 100 });
    await client.query("select petrimesh.put('shop', 'webhooks', $1)", [
      JSON.stringify([{ id: `o${n}`, ok: n % 3 > 0 }]),
    ]);
    await client.query(n % 5 > 0 ? 'commit' : 'rollback').finally(() => client.end());
  });
  await disturb(async () => (await sql(url, "select from orders where status = 'paid'")).length);
  await stop();

  expect(await api.rest()).toMatchObject({ status: 'finished' });
  const closed = await eventually('the archive could be read', () =>
    api.values('closed', 'limit=1000').catch(() => {}),
  );
  const rows = await sql(url, 'select id, status from orders');
  const byId = (some) => some.map(({ id, status }) => `${id} ${status}`).sort();
  expect(byId(rows)).toEqual(byId(closed));
  const paid = rows.filter(({ status }) => status === 'paid').length;
  expect(await sql(url, 'select sum(cents)::int from takings')).toEqual([{ sum: 100 * paid }]);
  expect([await api.values('stock'), failures]).toEqual([[{ sku: 'nut', count: 1e6 - paid }], []]);
});

test('a full disk refuses puts with the cause, and loses none that was acknowledged', async () => {
  const server = await ownPostgres({}, 40);
  const url = await newDatabase(server, 'tablespace small');
  const [worker] = await startWorkers(netFile('notes'), url, ['p1']);
  const api = (await startGateway(url))("it's; notes");
  const put = (id) => api.put('notes', [{ id, text: 'x'.repeat(300_000) }], `k${id}`);
  let id = 0;
  let answer = await put(id);
  while (answer.status === 200 && id < 500) answer = await put(++id);
  expect(JSON.stringify(answer.body)).toMatch(/No space left.*Make room on its disk/);
  server.makeRoom();
  await eventually('the put was acknowledged', async () => (await put(id)).status === 200);
  await api.rest();
  const filed = await eventually('the archive could be read', () => api.values('filed').catch(() => {}));
  expect(filed.map((note) => note.id)).toEqual(range(id + 1));
  expect([(await sql(url, 'select from petrimesh.archives')).length, worker.status]).toEqual([id + 1, undefined]);
});
