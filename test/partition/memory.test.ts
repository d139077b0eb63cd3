import { many, net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Router } from '../../libs/partition/routing/router.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';

const Item = z.object({ key: z.number(), text: z.string() });
const [raw, rich] = ['raw', 'rich'].map((name) => place(name, Item, { key: 'key' }));
const done = place('done', Item, { key: 'key', archive: true });
const gates = place('gates', z.object({}));
const counters = place('counters', z.object({ key: z.number(), left: z.number() }), { key: 'key' });

const item = (key) => ({ key, text: 'x'.repeat(200) });
const LIMIT = 200_000;
const limits = { memoryBytes: LIMIT };
const usedBy = (driven) => driven.ask({ is: 'measures' }).memory.bytes;

const source = (keyOf = (left) => left) =>
  transition('source')
    .take('counter', counters)
    .guard('some are left', ({ counter }) => counter.left > 0)
    .put({ counter: counters, item: raw }, ({ counter }) => ({
      counter: { ...counter, left: counter.left - 1 },
      item: item(keyOf(counter.left)),
    }));
/** Makes each token larger, so it counts as growing too. */
const enrich = transition('enrich')
  .take('item', raw)
  .read('gate', gates)
  .put({ item: rich }, ({ item }) => ({ item: { ...item, text: item.text.repeat(2) } }));
const file = transition('file', { priority: -1 })
  .take('item', rich)
  .put({ item: done }, ({ item }) => ({ item }));

function fillUp(driven) {
  for (let count = 0; count < 10_000; count += 10) {
    try {
      driven.put(raw, ...range(10).map((i) => item(count + i)));
    } catch (error) {
      expect(error).toMatchObject({ code: 'full', message: /limit memoryBytes/ });
      return count;
    }
  }
  throw new Error('No put was refused');
}

test('S16: a partition warns, then refuses puts, and its backlog still drains through a step that enlarges each token', () => {
  const driven = new Driven(net('n', { transitions: [enrich, file], inputs: [raw, gates] }), { limits });
  const count = fillUp(driven);
  expect(usedBy(driven) / LIMIT).toBeCloseTo(0.78, 1);
  expect(driven.warnings).toEqual([/used 6\d% .* Puts will be refused from 80%/, /Puts are refused/]);
  expect(() => driven.put(raw, { key: 0, text: 'x'.repeat(LIMIT) })).toThrow(/alone would fill the limit/);
  driven.restart().put(gates, {});
  expect([driven.status, driven.archived.length]).toEqual(['finished', count]);
  expect(usedBy(driven)).toBeLessThan(LIMIT / 2);
});

test('S16: a transition that grows the marking waits at the limit, why says so, and it goes on as the net drains', () => {
  const initial = [tokens(counters, [{ key: 0, left: 5000 }])];
  const driven = new Driven(net('n', { transitions: [source(), enrich, file], initial, inputs: [gates] }), { limits });
  for (let steps = 0; steps < 200; steps++) driven.step(16);
  expect(driven.status).toBe('stuck');
  expect(usedBy(driven) / LIMIT).toBeCloseTo(0.9, 1);
  expect(driven.ask({ is: 'why', transition: 'n\nsource', elsewhere: [] }).hindrances).toEqual([
    { is: 'full', text: /memory is nearly full/ },
  ]);
  // The gate is a put too, and needs room.
  driven.options.limits = { memoryBytes: 1.2 * LIMIT };
  driven.restart().put(gates, {});
  expect([driven.status, driven.archived.length]).toEqual(['finished', 5000]);
});

test('effects whose results would not fit are not all started', () => {
  const fetch = transition('fetch')
    .take('item', raw)
    .effect(async () => {})
    .put({ pages: many(rich) }, ({ item }) => ({ pages: [{ ...item, text: 'x'.repeat(20_000) }] }));
  const driven = new Driven(net('n', { transitions: [fetch], inputs: [raw] }), { limits });
  driven.put(raw, item(0));
  driven.finish(driven.launched[0]);
  driven.put(raw, ...range(50).map(item));
  while (driven.launched.length > 0) driven.finish(driven.launched[0]);
  expect(driven.status).toBe('stuck');
  expect(usedBy(driven) / LIMIT).toBeCloseTo(1, 0);
  expect(driven.values(rich).length).toBeLessThan(11);
});

test('a partition that is nearly full holds the peers that feed it, and has their puts refused', async () => {
  // Every item goes to key 0, and the counters are everywhere.
  const initial = [
    tokens(
      counters,
      range(12).map((key) => ({ key, left: 300 })),
    ),
  ];
  const simulated = new Simulated(net('n', { transitions: [source(() => 0)], initial, inputs: [raw] }), 3, {
    ...limits,
    outboxBytes: 2000,
  });
  await simulated.run(async (client) => {
    expect((await simulated.rest()).status).toBe('stuck');
    const used = (await client.measures()).partitions.map(({ memory }) => memory.bytes / LIMIT);
    expect(Math.max(...used)).toBeGreaterThan(0.8);
    expect(Math.max(...used)).toBeLessThan(1.4);
    for (const key of range(9))
      await expect(client.put('raw', [item(0)], { key: `put${key}` })).rejects.toThrow(/memoryBytes/);
  });
});

test('settled claims use up no idempotency keys, and can still be settled again after a restart', () => {
  const driven = new Driven(net('n', { transitions: [], inputs: [raw], outputs: [raw] }), {
    limits: { idempotencyKeys: 3 },
  });
  driven.put(raw, ...range(10).map(item));
  const settlements = range(10).map(() => {
    const { first, until } = driven.ask({ is: 'claim', place: 'n\nraw', count: 1, ms: 1000 });
    return { is: 'settle', place: 'n\nraw', first, count: 1, until, how: 'confirmation' };
  });
  for (const compact of [false, true, false]) {
    for (const settlement of settlements) expect(driven.ask(settlement)).toBeNull();
    if (compact) driven.compact();
    driven.restart();
  }
  expect(driven.ask({ is: 'put', place: 'n\nraw', tokens: [item(0)], idempotency: { key: 'k', digest: 'd' } })).toEqual(
    { repeated: false },
  );
});

test('a backlog that is above every ceiling still passes a step that enlarges it, if the next step frees it', () => {
  const driven = new Driven(net('n', { transitions: [enrich, file], inputs: [raw, gates] }));
  driven.put(raw, ...range(400).map(item));
  driven.options.limits = { memoryBytes: Math.floor(usedBy(driven) / 1.05) };
  driven.ask({ is: 'put', place: 'n\ngates', tokens: [{}] }, 0);
  driven.restart().step();
  expect([driven.status, driven.archived.length]).toEqual(['finished', 400]);
});

test('incidents count, so a transition that fails for every token does not fill the heap with them', () => {
  const fail = transition('fail')
    .take('item', raw)
    .read('gate', gates)
    .put({}, () => {
      throw new Error('x'.repeat(1000));
    });
  const driven = new Driven(net('n', { transitions: [fail], inputs: [raw, gates] }), { limits });
  driven.put(raw, ...range(200).map(item));
  driven.put(gates, {});
  expect(driven.ask({ is: 'report' }).incidents).toBeLessThan(100);
  expect(usedBy(driven) / LIMIT).toBeCloseTo(1, 1);
});

test('a token that running firings have read counts for each of them, since each has a copy after a restart', () => {
  const work = transition('work')
    .take('counter', counters)
    .read('rule', rich, { on: { key: 'counter.key' } })
    .effect(async () => {})
    .put({}, () => ({}));
  const driven = new Driven(net('n', { transitions: [work], inputs: [counters, rich] }), { limits });
  driven.put(rich, { key: 0, text: 'x'.repeat(20_000) });
  driven.put(counters, ...range(50).map((left) => ({ key: 0, left })));
  expect(driven.launched.length).toBeLessThan(10);
});

test('a partition that has stopped reading its mail does not wait for a signal that is in that mail', async () => {
  // Key 0's owner is told that `rich` is full. Then the other partition's effects all return at once, and flood it.
  const [here, there] = [1, 2].map((n) =>
    range(20).find(
      (key) => new Router(firstTable('n', [{ name: 'n1' }, { name: 'n2' }])).ownerOf(key).name === `n${n}`,
    ),
  );
  const narrow = place('narrow', Item, { key: 'key', capacity: 1 });
  const flood = transition('flood')
    .take('counter', counters)
    .effect(async () => {})
    .put({ items: many(raw) }, () => ({ items: range(100).map(() => item(here)) }));
  const pass = transition('pass')
    .take('item', raw)
    .put({ item: narrow }, () => ({ item: { key: there, text: '' } }));
  const use = transition('use')
    .take('item', narrow)
    .effect(async () => {}, { concurrency: 50 })
    .put({}, () => ({}));
  const initial = [
    tokens(
      raw,
      range(3).map(() => item(here)),
    ),
    tokens(
      counters,
      range(20).map((left) => ({ key: there, left })),
    ),
  ];
  const simulated = new Simulated(net('n', { transitions: [flood, pass, use], initial }), 2, limits, {
    effects: (_, clock) => (firing, _context, done) =>
      clock.after(firing.transition.name === 'flood' ? 100 + 3 * firing.binding.counter.left : 200, () =>
        done(firing, { ok: true }),
      ),
    stepBudget: 1,
  });
  expect(await simulated.run(() => simulated.rest())).toMatchObject({ status: 'finished', firings: { use: 2003 } });
});
