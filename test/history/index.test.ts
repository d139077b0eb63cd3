/** The index, against a scan of everything. */
import { expect, test } from 'vitest';
import { MemoryStream } from '../../libs/backends/memory/memory-stream.js';
import { encode } from '../../libs/partition/stored/codec.js';
import { entriesIn, HISTORY, termOf, termsOf } from '../../libs/partition/stored/history.js';
import { expireHistory, Indexer } from '../../libs/runtime/history/indexer.js';
import { recordsWith } from '../../libs/runtime/history/reader.js';
import { Retrier } from '../../libs/runtime/retrier.js';
import { Archiver } from '../../libs/runtime/storage/archive.js';
import { Random } from '../../libs/sim/random.js';
import { systemClock } from '../../services/worker/clock.js';
import { newId } from '../../services/worker/hosting.js';
import { readAll } from '../support/backends.js';
import { range } from '../support/scratch.js';

test.each(range(5))(
  'owners that come and go leave an index that finds every record, and no more (seed %i)',
  async (seed) => {
    const random = new Random(seed);
    const stream = new MemoryStream('a stream', random.pick([150, 1e6]));
    let now = 2e12;
    const clock = { ...systemClock, now: () => now };
    const open = () => {
      const retrier = new Retrier(clock);
      const archiver = new Archiver(
        stream,
        newId(),
        retrier,
        () => {},
        (id) => id === HISTORY,
      );
      return { retrier, archiver, indexer: new Indexer(stream, archiver, retrier, () => {}, 9) };
    };
    let owner = open();
    const keys = range(120).map(() => `k${random.integer(0, 20)}`);
    const found = async (key, unstored) => {
      const ids = [];
      for await (const { values } of recordsWith(stream, termOf(key), 1, unstored))
        for (const { id, put } of values.flatMap(entriesIn)) ids.push(put[0][1] === key ? id : 'other');
      return ids;
    };
    for (const [i, key] of keys.entries()) {
      if (random.chance(0.05)) owner = open();
      const entries = [{ id: `e${i}`, taken: [], put: [['p', key, { key }]], details: null }];
      const terms = random.chance(0.9) ? termsOf(entries) : undefined;
      now += 1000;
      owner.archiver.add({ place: HISTORY, first: i, count: 1, values: encode([{ entries: encode(entries) }]), terms });
      await owner.archiver.flush();
      const expected = keys.slice(0, i + 1).flatMap((each, at) => (each === key ? `e${at}` : []));
      const unstored = random.chance(0.5) ? owner.indexer.lookUp(termOf(key)) : undefined;
      expect((await found(key, unstored)).filter((id) => id !== 'other')).toEqual(expected);
      if (random.chance(0.3)) await new Promise((resolve) => setImmediate(resolve));
    }
    await owner.indexer.storeAll();
    expect(await found('k3')).toEqual(keys.flatMap((each, at) => (each === 'k3' ? `e${at}` : [])));

    const records = async () => (await readAll(stream)).filter(([, record]) => record !== '').length;
    const before = await records();
    await expireHistory(stream, owner.archiver, now - 20_500);
    expect(await found('k3')).toEqual(keys.flatMap((each, at) => (each === 'k3' && at >= 99 ? `e${at}` : [])));
    expect(await records()).toBeLessThan(0.7 * before);
  },
);
