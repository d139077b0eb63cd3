import { net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';

const Item = z.object({ k: z.string(), n: z.number() });
const big = place('big', Item, { key: 'k', disk: true });
const small = place('small', Item, { key: 'k' });
const pool = place('pool', Item);
const define = (draft) => () => net('n', { transitions: [draft.put({}, () => ({}))] });
const t = () => transition('t');

test.each([
  ['gives the key after another arc', t().take('a', pool).take('b', big), /every key's tokens.*Write this arc first/],
  [
    'has a guard after its count',
    t()
      .take('a', big, { count: 2 })
      .guard('g', () => true),
    /every subset.*after those/,
  ],
  [
    'joins on nothing, and is joined on',
    t()
      .take('a', pool)
      .take('b', place('heap', Item, { disk: true }))
      .take('c', small, { on: { n: 'b.n' } }),
    /would try all its tokens/,
  ],
])('an arc on a disk place that %s is refused, with the reason', (_, draft, reason) => {
  expect(define(draft)).toThrow(reason);
});

test('the same arcs in another order are accepted', () => {
  expect(define(t().take('b', big).take('a', pool))).not.toThrow();
  expect(
    define(
      t()
        .take('b', small)
        .guard('g', () => true)
        .take('a', big, { count: 2 }),
    ),
  ).not.toThrow();
});

test('an archive cannot be a disk place', () => {
  expect(() => place('p', Item, { archive: true, disk: true })).toThrow(/Remove disk/);
});
