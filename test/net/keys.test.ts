/** The arc that takes a token from each of several keys (S18). The engine's comparison with the interpreter covers its search. */
import { net, place, transition } from 'petrimesh';
import { run } from 'petrimesh/run';
import { expect, test } from 'vitest';
import { z } from 'zod';
import stockroom, { orders, picked, stock } from '../nets/stockroom.js';
import { netFile, petrimesh } from '../support/command.js';
import { range } from '../support/scratch.js';

const taking = (from, options) =>
  net('n', {
    transitions: [
      transition('t')
        .take('order', orders)
        .take('items', from, options)
        .put({}, () => ({})),
    ],
    inputs: [orders, stock],
  });

test('it takes all or nothing, and a key that is named twice counts once', async () => {
  const running = await run(stockroom);
  const lines = (...skus) => skus.map((sku) => ({ sku, count: 1 }));
  await running.put(stock, [{ sku: 'a', count: 3 }]);
  await running.put(orders, [
    { ref: 'waits', lines: lines('a', 'b') },
    { ref: 'twice', lines: lines('a', 'a') },
    { ref: 'empty', lines: [] },
  ]);
  await running.settled();
  expect((await running.values(picked)).map(({ ref }) => ref)).toEqual(['twice', 'empty']);
  expect(await running.values(stock)).toEqual([{ sku: 'a', count: 1 }]);
  await running.put(stock, [{ sku: 'b', count: 1 }]);
  expect((await running.settled()).places).toMatchObject({ orders: 0, picked: 3 });
  await running.stop();
});

test.each([
  [() => 'a', /must return a list of strings, numbers or booleans/],
  [() => [{}], /must return a list/],
  [() => range(501), /names 501 keys, and may name 500/],
  [({ order }) => order.missing.field, /The keys function of arc 'items' threw/],
])('wrong keys are an incident: %s', async (keys, message) => {
  const running = await run(taking(stock, { keys }));
  await running.put(orders, [{ ref: 'r', lines: [] }]);
  expect((await running.settled()).status).toBe('stuck');
  expect(JSON.stringify(await running.incidents())).toMatch(message);
  await running.stop();
});

test('it may name 500 keys', async () => {
  const running = await run(taking(stock, { keys: () => range(500).map(String) }));
  await running.put(
    stock,
    range(500).map((i) => ({ sku: String(i), count: 1 })),
  );
  await running.put(orders, [{ ref: 'r', lines: [] }]);
  expect((await running.settled()).places.stock).toBe(0);
  await running.stop();
});

test('wrong uses are refused at definition', () => {
  const [keys, Item] = [() => [], z.object({ sku: z.string() })];
  expect(() => taking(place('pool', Item), { keys })).toThrow(/needs a place that has a key/);
  expect(() => taking(stock, { keys, count: 2 })).toThrow(/Remove count/);
  expect(() => taking(stock, { keys, on: { sku: 'order.ref' } })).toThrow(/Remove on.sku/);
  expect(() => taking(stock, { keys: ['a'] })).toThrow(/keys/);
  expect(() => taking(place('once', Item, { key: 'sku', unique: [] }), { keys })).toThrow(/tested.*and lent/);
  const first = transition('t')
    .take('items', stock, { keys })
    .put({}, () => ({}));
  expect(() => net('n', { transitions: [first] })).toThrow(/Move it down/);
});

test('verify proves a ring of such orders, and finds that too little stock strands one', async () => {
  const verified = (...flags) => petrimesh(['verify', netFile('stockroom'), '--scenario', 'ring', ...flags]);
  expect(await verified()).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Passed/) });
  expect(await verified('--set', 'each=1')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Nothing more can happen/),
  });
  expect((await petrimesh(['draw', netFile('stockroom'), '--format', 'mermaid'])).stdout).toMatch(
    /items × n.*each sku named/s,
  );
});
