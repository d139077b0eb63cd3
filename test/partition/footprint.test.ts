import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { net, place } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const items = place('items', z.object({ id: z.number(), data: z.any() }));
const record = (count, nameOf) => Object.fromEntries(range(count).map((i) => [nameOf(i), i]));

function heapUsed() {
  collect();
  collect();
  return process.memoryUsage().heapUsed;
}

test.each([
  ['a number', (id) => id],
  ['a long string', (id) => `${id}`.padEnd(2000, 'x')],
  ['nested lists', (id) => range(10).map((i) => [i, [id]])],
  ['fractions', () => range(50).map((i) => i + 0.5)],
  ['14 fields', () => record(14, (i) => `f${i}`)],
  ['40 fields', () => record(40, (i) => `f${i}`)],
  ['200 fields', () => record(200, (i) => `f${i}`)],
  ['3 fields with names of their own', (id) => record(3, (i) => `user ${id} ${i}`)],
  ['20 fields with names of their own', (id) => record(20, (i) => `https://example.com/${id}/${i}`)],
  ['status codes for names', () => ({ 200: 1, 404: 3 })],
  ['any number for a name', (id) => ({ [id * 7]: 1 })],
])('tokens that hold %s take no more heap than is estimated, by much, also after a restart', (_, dataOf) => {
  const driven = new Driven(net('n', { transitions: [], inputs: [items] }));
  const estimate = () => driven.ask({ is: 'measures' }).memory.bytes;
  const before = heapUsed();
  for (let id = 0; estimate() < 8e6; id += 200)
    driven.put(items, ...JSON.parse(JSON.stringify(range(200).map((i) => ({ id: id + i, data: dataOf(id + i) })))));
  expect((heapUsed() - before) / estimate()).toBeLessThan(1.4);
  driven.restart();
  expect((heapUsed() - before) / estimate()).toBeLessThan(1.4);
});
