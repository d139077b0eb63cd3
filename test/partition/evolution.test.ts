/** What a partition does with the messages of other releases. */
import { net, place, tokens } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { fromBytes, toBytes } from '../../libs/admin/backup/file.js';
import { decodeAll, encode } from '../../libs/partition/stored/codec.js';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

const items = place('items', z.object({ text: z.string() }));
const netWith = (...texts) =>
  net('n', {
    transitions: [],
    inputs: [items],
    initial: [
      tokens(
        items,
        texts.map((text) => ({ text })),
      ),
    ],
  });

function receive(driven, item, { number = 0, to = driven.partition.ownerEpoch, epoch = 1 } = {}) {
  const parcel = { number, epoch, serial: ++driven.now, to, body: encode(item) };
  driven.partition.receive({ format: 1, from: 'bb', net: 'other', parcels: [parcel] }, driven.now);
}

test('a message of an unknown kind stops the partition, and is not logged as received', () => {
  const driven = new Driven(netWith());
  driven.step();
  const message = { is: 'teleport', tokens: [['n\nitems', { text: 'a' }, 0, false]] };
  expect(() => receive(driven, message, { number: 1 })).toThrow(
    /a message of the kind "teleport", .* nothing is lost\. Run that release, or a later one\.$/,
  );
  expect(driven.restart().ask({ is: 'report' }).links).toEqual([]);
});

test('an unknown signal is skipped if it was meant for an earlier owner, and else stops the partition', () => {
  const driven = new Driven(netWith());
  driven.step();
  receive(driven.restart(), { is: 'wave' }, { to: 1 });
  expect(() => receive(driven, { is: 'wave' })).toThrow(/kind "wave"/);
});

test('a new signal goes only to a session that has announced it, in a parcel of its own that is not logged', () => {
  const driven = new Driven(netWith(...range(85).map(() => 'x'.repeat(800))), { limits: { memoryBytes: 100_000 } });
  const answerTo = (epoch, features) => {
    receive(driven, { is: 'hello', received: 0, features }, { epoch });
    receive(
      driven,
      { is: 'put', tokens: [['n\nitems', { text: 'x'.repeat(2000) }, 0, false]] },
      { epoch, number: 2 * epoch - 1 },
    );
    receive(driven, { is: 'confirm', epoch, ticket: 1 }, { epoch, number: 2 * epoch });
    return driven.step().parcels.map(([, { number, body }]) => [number > 0, ...decodeAll(body).map(({ is }) => is)]);
  };
  expect(answerTo(1, undefined).flat()).not.toContain('memory');
  expect(answerTo(2, ['memory', 'telepathy'])).toEqual([
    [false, 'hello'],
    [false, 'memory'],
    [true, 'confirmed'],
    [false, 'memory'],
  ]);
  expect(answerTo(3, undefined).flat()).not.toContain('memory');
});

test('a backup with an item of an unknown kind is refused', async () => {
  async function* later() {
    yield* [{ is: 'history' }, { is: 'end' }];
  }
  await expect(fromBytes(toBytes(later()), 'The file').next()).rejects.toThrow(/an item of the kind "history"/);
});

test('S13: a changed initial gets a warning, and the same tokens in another order get none', () => {
  const driven = new Driven(netWith('a', 'b'));
  driven.compact();
  driven.restart(netWith('b', 'a')).step();
  expect(driven.warnings).toEqual([]);
  for (const texts of [['a', 'c'], ['a', 'b', 'b'], []]) {
    driven.restart(netWith(...texts)).compact();
    expect(driven.warnings.splice(0)).toEqual([
      /initial tokens of 'items' have changed in the code, and the change is ignored/,
    ]);
  }
  expect(driven.values(items)).toEqual([{ text: 'a' }, { text: 'b' }]);
});
