/** `partitions balance` and removed partitions, in virtual time, so that measured rates are exact. */
import { net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Router } from '../../libs/partition/routing/router.js';
import { Random } from '../../libs/sim/random.js';
import metronomes from '../nets/metronomes.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';

/** `weigh` gives a key's tokens, from its rank and the index of the partition that owns it. */
async function balanced(weigh) {
  const simulated = new Simulated(metronomes, 4);
  const { cluster } = simulated;
  const router = new Router(cluster.tables[0]);
  const tokens = range(120).flatMap((i) => {
    const key = `k${i}`;
    return range(weigh(i, router.sharers.indexOf(router.ownerOf(key)))).map(() => ({ key }));
  });
  return simulated.run(async (client) => {
    const settle = async () => {
      while ((await client.partitions.list()).moving) await cluster.time.sleep(100);
      await cluster.time.sleep(3000);
    };
    await cluster.time.sleep(500);
    await client.put('beats', tokens);
    await settle();
    const proposed = await client.partitions.balance(false);
    expect((await client.partitions.list()).pins).toEqual([]);
    const applied = await client.partitions.balance(true);
    if (applied.moving) await expect(client.partitions.balance(true)).rejects.toMatchObject({ code: 'moving' });
    await settle();
    return { proposed, applied, after: await client.partitions.balance(false) };
  });
}

test.each([1, 2, 3])('a skewed load on four partitions ends within 1.25 times the mean: seed %i', async (seed) => {
  const random = new Random(seed);
  const { proposed, applied, after } = await balanced((_, owner) => (owner === seed ? random.integer(1, 16) : 1));
  expect(proposed.busiest.now).toBeGreaterThan(2);
  expect(applied.busiest.expected).toBeLessThan(1.15);
  expect(after.busiest.now).toBeLessThan(1.25);
});

test('a key that is too heavy by itself is named, and the other keys leave its partition', async () => {
  const { proposed, after } = await balanced((i) => (i === 0 ? 100 : 1));
  expect(proposed.limitedBy).toBe('k0');
  expect(proposed.moves.map(({ key }) => key)).not.toContain('k0');
  expect(after.busiest.now).toBeLessThan(100 / (219 / 4) + 0.1);
});

test('an even load is left alone', async () => {
  const seen = [0, 0, 0, 0];
  const { applied } = await balanced((_, owner) => Number(seen[owner]++ < 15));
  expect(applied).toMatchObject({ moves: [], moving: false, limitedBy: null });
});

test("a removed partition's archive forgets what is older than its keep", async () => {
  const Note = z.object({ key: z.number() });
  const [notes, filed] = [place('notes', Note, { key: 'key' }), place('filed', Note, { archive: true, keep: '1m' })];
  const file = transition('file')
    .take('note', notes)
    .put({ filed }, ({ note }) => ({ filed: note }));
  const simulated = new Simulated(net('n', { transitions: [file], inputs: [notes] }), 3);
  const { time } = simulated.cluster;
  await simulated.run(async (client) => {
    const listed = async () => (await client.page('filed', { limit: 100 })).tokens.length;
    await simulated.rest();
    await client.put(
      'notes',
      range(30).map((key) => ({ key })),
    );
    await client.partitions.remove('n1');
    await time.sleep(45_000);
    expect([await listed(), (await client.partitions.list()).removed]).toEqual([30, ['n1']]);
    await time.sleep(60_000);
    expect([await listed(), (await client.marking()).places.filed]).toEqual([0, 30]);
  });
});
