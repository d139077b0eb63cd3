import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SqliteOrderedStore, temporaryStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { END, positionOf, prefixOf } from '../../libs/engine/disk/keys.js';
import { PLAIN_LAYOUT } from '../../libs/engine/disk/table-layout.js';
import { Heap, rankOf } from '../../libs/engine/heap.js';
import { CopyDamaged } from '../../libs/partition/stored/manifest.js';
import { CopyTable } from '../../libs/runtime/disk/copy-table.js';
import { Random } from '../../libs/sim/random.js';
import { openCopy } from '../../services/worker/copy-files.js';
import { range, scratch } from '../support/scratch.js';

const entry = (key, text) => [key, Buffer.from(`....${text}`)];
const texts = (entries) => entries.map(([, value]) => Buffer.from(value).toString('utf8', 4));
const unit = fc.constantFrom('', '\0', '\x01', '\x02', 'a', '~', 'é', '\ud7ff', '\ue000', '\ufeff', '\uffff', '🐢');
const scalar = fc.oneof(
  fc.string({ unit, maxLength: 3 }),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.integer({ min: -2, max: 2 }),
);

test('an index on disk is in the order of the heaps, for any text and number, ascending or descending', () => {
  const store = temporaryStore();
  const property = fc.property(fc.array(scalar), fc.boolean(), (ranks, descending) => {
    const order = { by: 'rank', descending };
    const heap = new Heap(descending);
    store.deleteRange('', END);
    for (const [id, rank] of ranks.entries()) {
      heap.add({ id }, rankOf(order, { rank }), id);
      store.put([entry(positionOf(order, { rank }, id), id)]);
    }
    const expected = ranks.map(() => {
      const { head } = heap;
      heap.remove(head);
      return String(head.id);
    });
    expect(texts(store.scan('', END, 1000))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("no value's prefix begins with another's", () => {
  const value = fc.oneof(scalar, fc.boolean(), fc.constantFrom('1', 'true', 'x'.repeat(300), 'x'.repeat(301)));
  const property = fc.property(value, value, (a, b) => {
    expect(prefixOf(['f'], { f: a }).startsWith(prefixOf(['f'], { f: b }))).toBe(a === b);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test('a transaction that throws changes nothing', () => {
  const store = temporaryStore();
  store.put([entry('a', 1)]);
  const write = () => {
    store.put([entry('b', 2)]);
    expect(texts(store.take(['a', 'c']))).toEqual(['1']);
    throw new Error('on purpose');
  };
  expect(() => store.transact(write)).toThrow('on purpose');
  expect(texts(store.scan('', END, 9))).toEqual(['1']);
});

test('two users of one folder get a file each, and a later one finds what the first has left', () => {
  const folder = scratch();
  const open = (partition) => openCopy(folder, partition, false);
  const [first, second] = [open('p'), open('p')];
  first.put([entry('a', 1)]);
  expect(second.get(['a'])).toEqual([]);
  first.close(false);
  expect(texts(open('p').get(['a']))).toEqual(['1']);
});

/** Flips each of these bits in a copy of the file, and returns how often `check` was told of the damage. */
function flipping(fill, offsetsIn, check) {
  const [folder, random] = [scratch(), new Random(1)];
  const whole = new SqliteOrderedStore(join(folder, 'whole'));
  whole.transact(() => fill(whole));
  whole.db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  const bytes = readFileSync(whole.file);
  return offsetsIn(bytes, random).filter((offset, i) => {
    const flipped = Buffer.from(bytes);
    flipped[offset] ^= 1 << random.integer(0, 7);
    writeFileSync(join(folder, `${i}`), flipped);
    const store = new SqliteOrderedStore(join(folder, `${i}`));
    try {
      check(store);
      return false;
    } catch (error) {
      if (!(error instanceof CopyDamaged)) throw error;
      expect(store.scan('', END, 1)).toEqual([]);
      return true;
    } finally {
      store.close(true);
    }
  }).length;
}

test('a flipped bit in a key or a value is noticed by the look-up that it would mislead', () => {
  const keys = range(600).map((i) => `key ${String(i).padStart(4, '0')}`);
  const noticed = flipping(
    (store) => store.put(keys.map((key) => entry(`${key}.`, key))),
    (bytes, random) => range(100).map(() => bytes.lastIndexOf(`${random.pick(keys)}.`) + random.integer(0, 20)),
    (store) => expect(keys.flatMap((key) => texts(store.scan(key, key + END, 1)))).toEqual(keys),
  );
  expect(noticed).toBeGreaterThan(80);
});

test("no flipped bit, not even in a page's header, makes a checkpoint take a token for removed", () => {
  const ids = range(600).map((i) => 1 + 20 * i);
  const state = { layout: PLAIN_LAYOUT, count: 0, bytes: 0, largest: 0, timers: 0, cursor: [1, 0] };
  const tableIn = (store) => new CopyTable(store, 1, () => state);
  const noticed = flipping(
    (store) => tableIn(store).add(ids.map((id) => ({ id, at: 0, value: { id } }))),
    (bytes, random) => range(200).map(() => 4096 * random.integer(1, bytes.length / 4096 - 1) + random.integer(0, 15)),
    (store) => expect([...tableIn(store).present(ids)]).toEqual(ids),
  );
  expect(noticed).toBeGreaterThan(50);
});
