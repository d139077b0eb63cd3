/** What the history keeps and how it is asked, on the stores that one process can run. `test/sim/history.ts` checks it under faults. */
import { net, place, transition } from 'petrimesh';
import { connect } from 'petrimesh/client';
import { run } from 'petrimesh/run';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { ANSWERS } from '../../services/gateway/answers.js';
import { petrimesh } from '../support/command.js';
import { served } from '../support/gateway.js';
import { newDatabase, sql, usePostgres } from '../support/postgres.js';
import { eventually, range, scratch, silentLog } from '../support/scratch.js';

const server = usePostgres();
const Order = z.object({ id: z.string(), customer: z.string().optional(), note: z.any().optional() });
const orders = place('orders', Order, { key: 'id' });
const cards = place('cards', z.object({ id: z.string(), number: z.string() }), { key: 'id', history: false });
const charged = place('charged', Order, { key: 'id', disk: true });
const hooks = place('hooks', z.object({ id: z.string() }), { key: 'id' });
const closed = place('closed', Order, { key: 'id', archive: true });
const charge = transition('charge')
  .take('order', orders)
  .take('card', cards)
  .effect(
    async ({ order }, { attempt }) => {
      if (order.id === 'flaky' && attempt < 3) throw new Error(`Try ${attempt} broke`);
    },
    { retry: { attempts: 3, backoff: 1 } },
  )
  .branch({ paid: { order: charged } }, ({ order }, { to }) => {
    if (order.id === 'torn') throw new Error('It is torn');
    return to.paid({ order });
  });
const close = transition('close')
  .take('order', charged)
  .take('hook', hooks)
  .put({ order: closed }, ({ order }) => ({ order }));
const shop = net('shop', { transitions: [charge, close], inputs: [orders, cards, hooks] });

const all = async (entries) => {
  const found = [];
  for await (const entry of entries) found.push(entry);
  return found;
};

async function started(options = {}) {
  const running = await run(shop, { history: '1d', log: silentLog, ...options });
  onTestFinished(() => running.stop());
  const order = async (...given) => {
    await running.put(
      cards,
      given.map(({ id }) => ({ id, number: '4242-secret' })),
    );
    await running.put(orders, given);
    await running.settled();
  };
  return { running, order, history: (filter) => all(running.history(filter)) };
}

const STORES = {
  SQLite: async () => ({ data: scratch() }),
  PostgreSQL: async () => ({ postgres: await newDatabase(server), data: scratch() }),
};

describe.each(Object.keys(STORES))('on %s', (store) => {
  test("a key's story goes on across a restart and the disk, and its causes can be followed both ways", async () => {
    const where = { ...(await STORES[store]()), limits: { diskCacheBytes: 1000, snapshotBytes: 2000 } };
    const first = await started(where);
    await first.order(...range(300).map((i) => ({ id: `o${i}`, customer: `c${i % 100}` })));
    await first.running.stop();
    const { running, history } = await started(where);
    await running.put(hooks, [{ id: 'o7' }]);
    await running.settled();

    const [charging, closing, ...more] = await history({ key: 'o7' });
    const value = { id: 'o7', customer: 'c7' };
    expect([charging, closing, more]).toMatchObject([
      { transition: 'charge', outcome: 'paid', tries: 1, put: [{ place: 'charged', key: 'o7', value }] },
      { transition: 'close', taken: [{ place: 'charged', value, madeBy: charging.firing }, { place: 'hooks' }] },
      [],
    ]);
    const ofPut = await history({ firing: charging.taken[0].madeBy });
    expect(ofPut.map(({ is, by, put }) => [is, by, put.length])).toEqual(Array(3).fill(['put', 'the program', 100]));
    expect(await history({ causedBy: charging.firing })).toEqual([closing]);
    const ofCustomer = await history({ where: { customer: 'c7' } });
    expect(ofCustomer.map(({ put }) => put[0].key)).toEqual(['o7', 'o107', 'o207', 'o7']);
    expect([await history({ value: 'c7' }), await history({ where: { id: 'c7' } })]).toEqual([ofCustomer, []]);
    const [waiting] = await all(running.tokens(charged, { key: 'o8' }));
    expect(waiting.madeBy).toBe((await history({ key: 'o8' }))[0].firing);
    if (where.postgres)
      expect(await sql(where.postgres, 'select place from petrimesh.archives')).toEqual([{ place: 'closed' }]);
  });
});

test("failed tries, incidents and an operator's actions are kept", async () => {
  const { running, order, history } = await started();
  await order({ id: 'flaky' }, { id: 'torn' });
  expect((await history({ key: 'flaky', all: true })).slice(2)).toMatchObject([
    { is: 'try', tries: 1, error: { kind: 'threw', message: 'Try 1 broke' } },
    { is: 'try', tries: 2 },
    { is: 'firing', tries: 3, outcome: 'paid' },
  ]);
  await running.pause({ key: 'torn' });
  const [{ id, tokens }] = await running.incidents();
  await running.release(id, { discard: [tokens[0].id] });
  expect((await history({ key: 'torn', all: true })).slice(2)).toMatchObject([
    { is: 'firing', incident: /not kept, since one of its places/, put: [] },
    { is: 'action', action: 'pause', key: 'torn', by: 'the program' },
    { action: 'discard', transition: 'charge', taken: [{ place: 'orders' }] },
    { action: 'release', taken: [{ place: 'cards' }] },
  ]);
});

test('large values are cut, and a place can keep its values out', async () => {
  const { order, history } = await started();
  const id = 'k'.repeat(3000);
  await order({ id, customer: 'ann', note: { deep: 1 } });
  const entries = await history({ key: id, all: true });
  expect(entries.at(-1).taken).toMatchObject([
    { key: id, cut: true, value: { id, customer: 'ann' } },
    { key: id, cut: true, value: { id } },
  ]);
  expect(JSON.stringify(entries)).not.toMatch(/secret|deep/);
});

test('it expires', async () => {
  const { order, history } = await started({ data: scratch(), history: '4s' });
  await order({ id: 'old' });
  expect(await history({ key: 'old' })).toHaveLength(1);
  await eventually('it expired', async () => (await history({ all: true })).length === 0);
  await order({ id: 'new' });
  expect(await history({ key: 'new' })).toHaveLength(1);
});

test('with history off nothing is kept, and asking says so', async () => {
  const { running, order, history } = await started({ history: undefined });
  await order({ id: 'a' });
  await expect(history({ key: 'a' })).rejects.toThrow(/keep no history.*--history 7d/);
  expect(await all(running.tokens(charged))).toEqual([expect.not.objectContaining({ madeBy: expect.anything() })]);
});

test('HTTP, the client and the command give the same, with the role of who acted', async () => {
  const [adminToken, writeToken] = ['a', 'w'].map((letter) => letter.repeat(20));
  const { url } = await served(shop, { limits: { historyMs: 1e9 }, adminToken, writeToken });
  const [admin, writer] = [adminToken, writeToken].map((token) => connect(shop, { url, token }));
  await writer.put(cards, [{ id: '1001', number: '1' }]);
  await writer.put(orders, [{ id: '1001' }]);
  await writer.values(charged, { wait: '1m' });
  await admin.pause({ key: '1001' });
  const entries = await all(admin.history({ key: '1001', all: true }));
  expect(entries.map(({ by }) => by?.split(' ')[0])).toEqual(['write', 'write', undefined, 'admin']);

  const get = async (query) =>
    (
      await fetch(`${url}/v1/nets/shop/history?${query}`, { headers: { authorization: `Bearer ${writeToken}` } })
    ).json();
  expect(ANSWERS.History.parse(await get('key=1001'))).toEqual({
    entries: [entries[2]],
    next: null,
    missing: [],
    notKept: [],
  });
  const first = await get('key=1001&all=true&limit=3');
  expect([...first.entries, ...(await get(`key=1001&all=true&cursor=${first.next}`)).entries]).toEqual(entries);
  expect([(await get('value=1001')).entries, (await get('where=id=1001')).entries]).toEqual([
    [entries[2]],
    [entries[2]],
  ]);
  expect((await get('cursor=x')).detail).toMatch(/not from this list/);
  const { stdout } = await petrimesh(['history', '1001', '--url', url], { env: { PETRIMESH_TOKEN: writeToken } });
  expect(stdout).toMatch(
    /Put from outside, by write token.*charge: paid.*from orders \{"id":"1001"\}, made by.*pause key "1001", by admin/s,
  );
  expect(stdout).not.toContain(adminToken);
});

test('each put from SQL has its own entry and trace, and a large put has several', async () => {
  const where = await STORES.PostgreSQL();
  const { running, history } = await started(where);
  const traceparent = "'00-' || lpad(n::text, 32, 'a') || '-bbbbbbbbbbbbbbbb-01'";
  const put = `petrimesh.put('shop', 'hooks', json_build_array(json_build_object('id', 's' || n)), traceparent => ${traceparent})`;
  await sql(where.postgres, `select ${put} from generate_series(1, 300) n`);
  await running.put(
    orders,
    range(250).map((i) => ({ id: `o${i}`, note: i })),
  );
  await running.settled();
  expect(await history({ key: 's200', all: true })).toMatchObject([
    { by: 'SQL', trace: /a200$/, put: [{ key: 's200' }] },
  ]);
  expect(await history({ value: 249, all: true })).toMatchObject([{ is: 'put', put: { length: 50 } }]);
});
