import { expect, test } from 'vitest';
import { surplusOf, towards, withoutSurplus } from '../../libs/partition/routing/arrangement.js';
import { numberedNames, withDone, withJoined, withPin } from '../../libs/partition/routing/changes.js';
import { firstTable, holdersOf } from '../../libs/partition/stored/routing-table.js';
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';

let ids = 0;
const newMember = (name, dedicated = false) => ({ name, id: `id${ids++}`, dedicated });
/** What workers do. */
const carriedOut = (table) => {
  const joined = withJoined(table, table.joining);
  return holdersOf(joined).reduce((now, { id }) => withDone(now, now.epoch, id), joined);
};

test('from any table, even one that an abandoned change has left, the steps end at what is declared', () => {
  for (const seed of range(100)) {
    const random = new Random(seed);
    let table = carriedOut(withPin(firstTable('net', [newMember('p1')]), 'by hand', 'p1'));
    for (const _ of range(6)) {
      const names = ['a', 'b', 'c'].filter(() => random.chance(0.5));
      const owners = [1, '1', 'x'].map((key) => [key, random.pick([...names, undefined])]);
      const dedicated = new Map(
        names.map((name) => [name, owners.filter(([, owner]) => owner === name).map(([key]) => key)]),
      );
      const wanted = { sharers: numberedNames(random.integer(1, 5)), dedicated };
      if (random.chance(0.3)) {
        table = towards(table, wanted, newMember);
        continue;
      }
      for (const _ of range(3)) table = carriedOut(withoutSurplus(table, wanted));
      expect(surplusOf(table, wanted), `seed ${seed}`).toEqual([]);
      for (const _ of range(3)) table = carriedOut(towards(table, wanted, newMember));
      expect(towards(table, wanted, newMember)).toBe(table);
      const nameOf = (id) => table.partitions.find((member) => member.id === id).name;
      expect(table.partitions.map(({ name }) => name).sort()).toEqual([...names, ...wanted.sharers]);
      expect(new Map(table.pins.map(([key, id]) => [key, nameOf(id)]))).toEqual(
        new Map([['by hand', 'p1'], ...owners.filter(([, owner]) => owner)]),
      );
    }
  }
});

test('partitions that join singly get no keys before their own worker is up', () => {
  const wanted = { sharers: numberedNames(3), dedicated: new Map(), joinsSingly: true };
  const first = towards(firstTable('net', [newMember('p1')]), wanted, newMember);
  const second = towards(carriedOut(first), wanted, newMember);
  expect([first, second].map(({ joining }) => joining.map(({ name }) => name))).toEqual([['p2'], ['p3']]);
});
