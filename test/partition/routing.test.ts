import { expect, test } from 'vitest';
import { Router } from '../../libs/partition/routing/router.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { range } from '../support/scratch.js';

const routerOf = (count) =>
  new Router(
    firstTable(
      'n',
      range(count).map((i) => ({ name: `p${i + 1}`, id: String(i) })),
    ),
  );
const keys = range(20_000).map((i) => `host-${i}.test`);

test('the hash is part of the stored format, and does not change', () => {
  const router = routerOf(8);
  const owners = ['', 'a', 'example.com', '😀', '1', 1, 1.5, true, 'true'].map((key) => router.ownerOf(key).name);
  expect([router.home.name, ...owners].join(' ')).toMatchInlineSnapshot(`"p1 p4 p2 p6 p5 p5 p5 p5 p4 p3"`);
});

test('keys spread evenly', () => {
  const router = routerOf(8);
  const counts = new Map();
  for (const key of keys) counts.set(router.ownerOf(key), (counts.get(router.ownerOf(key)) ?? 0) + 1);
  expect(counts.size).toBe(8);
  for (const count of counts.values()) expect(Math.abs(count / 2500 - 1)).toBeLessThan(0.08);
});

test('a fifth partition takes a fifth of the keys, and no other key moves', () => {
  const [before, after] = [routerOf(4), routerOf(5)];
  const moved = keys.filter((key) => before.ownerOf(key).name !== after.ownerOf(key).name);
  expect(new Set(moved.map((key) => after.ownerOf(key).name))).toEqual(new Set(['p5']));
  expect(moved.length / keys.length).toBeCloseTo(0.2, 1);
});
