import { net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

const COUNT = 100_000;
const items = place('items', z.object({ id: z.number() }), { key: 'id' });
const gates = place('gates', z.object({}));
const work = transition('work')
  .take('item', items)
  .read('gate', gates)
  .put({}, () => ({}));

function large(limits = {}) {
  const driven = new Driven(net('n', { transitions: [work], inputs: [items, gates], outputs: [items] }), { limits });
  driven.put(items, ...range(COUNT).map((id) => ({ id })));
  return driven;
}

const last = [['id', COUNT - 1]];
const SCANS = {
  why: [
    { is: 'why', transition: 'n\nwork', key: COUNT - 1, elsewhere: [] },
    { obstacle: { name: 'gate' }, complete: true },
  ],
  whereabouts: [{ is: 'whereabouts', place: 'n\nitems', where: last, early: false }, { available: 1 }],
  'a listing': [
    { is: 'tokens', place: 'n\nitems', where: last, from: 0, limit: 10 },
    { tokens: [{ value: { id: COUNT - 1 } }], next: null },
  ],
};

function askAll(driven, requests) {
  const answers = [];
  for (const request of requests) driven.partition.ask(request, (answer) => answers.push(answer), driven.now);
  return answers;
}

test.each(Object.entries(SCANS))('%s is sliced, only so many wait, and a put passes them', (_, [request, expected]) => {
  const driven = large({ scanTokens: 10 * COUNT });
  const answers = askAll(driven, Array(50).fill(request));
  driven.step();
  const refused = answers.filter((answer) => answer instanceof Error);
  expect(refused.map(({ code, message }) => `${code}: ${message}`)).toEqual(Array(40).fill(/^full: .*scanTokens/));
  const put = askAll(driven, [{ is: 'put', place: 'n\nitems', tokens: [{ id: -1 }] }]);
  driven.step();
  expect([put.length, driven.partition.scanning]).toEqual([1, true]);
  while (driven.partition.scanning) driven.step();
  expect(answers.filter((answer) => !refused.includes(answer))).toMatchObject(Array(10).fill(expected));
});

test('claims that scan side by side never get the same token, even while tokens are taken under them', () => {
  const driven = large();
  driven.put(items, ...range(3).map(() => ({ id: 0 })));
  const answers = askAll(driven, Array(5).fill({ is: 'claim', place: 'n\nitems', key: 0, count: 2, ms: 1000 }));
  do driven.step();
  while (driven.partition.scanning);
  expect(answers.flatMap(({ values }) => values)).toHaveLength(4);
  expect(driven.ask({ is: 'report' }).places[0][1]).toMatchObject({ available: COUNT - 1, delayed: 4 });
});
