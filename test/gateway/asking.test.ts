/** Answers are about the very thing that was named, and actions say what they did. */
import { after, net, place, tokens, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { testNet } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { z } from 'zod';
import bank, { accounts, orders } from '../nets/bank.js';
import { petrimesh } from '../support/command.js';
import { served } from '../support/gateway.js';
import { range } from '../support/scratch.js';

const Job = z.object({ id: z.string(), kind: z.string().default('good') });
const jobs = place('jobs', Job, { key: 'id' });
const slots = place('slots', z.object({ n: z.number() }));
const perKind = semaphore('per_kind', { key: 'kind', limit: 200 });
const work = transition('work')
  .take('job', jobs, { on: { kind: { is: 'slow' } } })
  .use(perKind)
  .effect(() => new Promise(() => {}))
  .put({}, () => ({}));
const fail = transition('fail')
  .take('job', jobs, { on: { kind: { is: 'bad' } } })
  .put({}, ({ job }) => {
    throw new Error(`No "${job.id.slice(0, 1)}"`);
  });
const lease = transition('lease')
  .take('job', jobs, { on: { kind: { is: 'leased' } } })
  .take('slot', slots)
  .guard('the slot is even', ({ slot }) => slot.n % 2 === 0)
  .put({}, () => ({}));
const desk = net('desk', { transitions: [work, fail, lease], inputs: [jobs], initial: [tokens(slots, [{ n: 1 }])] });

test.each([1, 3])("why gives a token's own cause, on %i partition(s)", async (partitions) => {
  const running = await testNet(bank, { partitions });
  const transfer = { name: 'transfer' };
  await running.put(
    accounts,
    ['ann', 'bob', 'eve'].map((id) => ({ id, balance: 10 })),
  );
  const order = (ref, to, amount) => ({ ref, from: 'ann', to, amount });
  await running.put(orders, [
    order('large', 'bob', 500),
    order('astray', 'nobody', 1),
    after('1h', order('late', 'bob', 1)),
  ]);
  await running.advance('1s');
  const texts = async (place, value) => {
    const { id } = (await running.tokens(place)).find((token) => Object.values(token.value).includes(value));
    return (await running.why(transfer, { token: id })).reasons.map(({ text }) => text).join(' ');
  };
  expect(await texts(orders, 'large')).toBe("The guard 'funds cover it' does not hold.");
  expect(await texts(orders, 'astray')).toMatch(/^The arc 'payee' needs a token in 'accounts' with id = "nobody"/);
  expect(await texts(orders, 'late')).toMatch(/^The token is delayed until 2030-01-01T01:00:0[^ ]*$/);
  expect(await texts(accounts, 'bob')).toBe("The guard 'funds cover it' does not hold.");
  expect(await texts(accounts, 'eve')).toMatch(/needs a token in 'orders' with (from|to) = "eve"/);
});

test("why says of a token that it is held, does not fit the arc or has gone, and knows a pool's", async () => {
  const { api } = await served(desk);
  await api.put(
    'jobs',
    ['slow', 'bad', 'leased'].map((kind) => ({ id: kind, kind })),
  );
  await api.until('all had begun', ({ running, incidents }) => running === 1 && incidents === 1);
  const idOf = async (place, query = '') => (await api.get(`/places/${place}/tokens?${query}`)).tokens[0].id;
  const why = async (name, id) => (await api.get(`/why?transition=${name}&token=${id}`)).reasons;
  expect(await why('work', await idOf('jobs', 'key=slow'))).toMatchObject([
    { is: 'arc', text: /effect is running/, holders: [{ transition: 'work' }] },
  ]);
  expect(await why('fail', await idOf('jobs', 'key=bad'))).toMatchObject([{ text: /An incident holds/ }]);
  expect(await why('fail', await idOf('jobs', 'key=leased'))).toMatchObject([
    { text: /takes only tokens with kind = "bad"/ },
  ]);
  const slot = await idOf('slots');
  expect(await why('lease', slot)).toMatchObject([{ is: 'guard', name: 'the slot is even' }]);
  expect((await petrimesh(['why', 'lease', '--token-id', slot, '--url', api.gateway])).stdout).toMatch(/slot is even/);
  expect(await api.call(`/why?transition=work&token=${slot}`)).toMatchObject({
    status: 404,
    body: { detail: /List the tokens again/ },
  });
});

test("the colour decides a typed key's type, and pausing says what it changed", async () => {
  const { api } = await served(desk);
  const send = async (method, query) => (await api.send(method, `/pauses?${query}`)).body;
  expect(await send('PUT', 'key=1001')).toMatchObject({ changed: true, key: '1001' });
  expect(await send('PUT', 'key="1001"')).toMatchObject({ changed: false });
  await api.put('jobs', [
    { id: '1001', kind: 'bad' },
    { id: 'true', kind: 'null' },
  ]);
  expect((await api.get('/why?transition=fail&key=1001')).reasons).toMatchObject([{ is: 'pause' }]);
  expect([await api.values('jobs', 'key=1001'), await api.values('jobs', 'where=kind=null')]).toMatchObject([
    [{ id: '1001' }],
    [{ id: 'true' }],
  ]);
  const holding = [{ transition: null, key: '1001' }];
  expect(await send('DELETE', 'transition=fail')).toEqual({ paused: false, changed: false, key: null, holding });
  expect(await send('DELETE', 'key=1001')).toMatchObject({ changed: true, holding: [] });
  expect((await api.rest()).incidents).toBe(1);
});

test('every incident and running firing can be reached, picked by text, and released at once', async () => {
  const { api } = await served(desk);
  const ids = range(130).map((i) => `${i % 2 ? 'a' : 'b'}${i}`);
  await api.put(
    'jobs',
    ids.flatMap((id) => ['bad', 'slow'].map((kind) => ({ id, kind }))),
  );
  await api.until('all had begun', ({ running, incidents }) => running === 130 && incidents === 130);
  const listed = async (kind, query = '') => {
    const found = [];
    for (let cursor = 'start'; cursor !== null; ) {
      const page = await api.get(`/${kind}?limit=25&cursor=${cursor}&${query}`);
      found.push(...page[kind].map((item) => item.key ?? item.tokens[0].value.id));
      cursor = page.next;
    }
    return found;
  };
  expect([await listed('incidents'), await listed('firings')]).toEqual([ids, ids]);
  expect([await listed('firings', 'contains=a129'), await listed('incidents', 'transition=work')]).toEqual([
    ['a129'],
    [],
  ]);
  await api.send('PUT', '/pauses');
  expect((await api.post('/incidents/release', { contains: 'No "a"' })).body).toEqual({ released: 65, missing: [] });
  expect(await listed('incidents')).toEqual(ids.filter((id) => id.startsWith('b')));

  expect((await api.get('/parts')).parts).toMatchObject([
    { name: 'per_kind', keyed: true, count: 1, keys: [{ key: 'slow', used: 130, limit: 200, open: true }] },
  ]);
  expect(await (await fetch(`${api.gateway}/metrics`)).text()).toContain(
    'petrimesh_part_used_ratio{net="desk",part="per_kind"} 0.65',
  );
});
