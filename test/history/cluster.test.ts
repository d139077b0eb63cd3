/** History with real workers on NATS. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorkers } from '../support/workers.js';

const ACCOUNTS = range(12).map((i) => `a${i}`);
const ON = ['--history', '1d'];

test(
  "a key's history is whole wherever it fired, while a partition is down, after its removal, and in a backup",
  FULL,
  async () => {
    const { url } = await ownNats();
    const workers = await startWorkers(netFile('bank'), url, ['a', 'b', 'c'], ON);
    const api = (await startGateway(url))('bank');
    await api.put(
      'accounts',
      ACCOUNTS.map((id) => ({ id, balance: 100 })),
    );
    for (const from of ACCOUNTS.slice(1)) {
      await api.put('orders', [{ ref: from, from, to: 'a0', amount: 1 }]);
      await api.rest();
    }
    const story = await api.get('/history?key=a0');
    const { entries } = story;
    expect(entries.map(({ put }) => put[1].value.balance)).toEqual(range(11).map((i) => 101 + i));
    expect(new Set(entries.map(({ partition }) => partition)).size).toBe(3);
    expect(entries.slice(1).map(({ taken }) => taken[2].madeBy)).toEqual(
      entries.slice(0, -1).map(({ firing }) => firing),
    );

    workers[1].killAll();
    await workers[1].ended;
    expect(await api.get('/history?key=a0')).toEqual({ ...story, missing: ['b'] });
    await api.send('DELETE', '/partitions/b');
    await api.settled(2);
    await eventually('it had left', async () => (await api.get('/history?key=a0')).missing.length === 0);
    expect(await api.get('/history?key=a0')).toEqual(story);

    const [file, data] = [join(scratch(), 'backup'), join(scratch(), 'data')];
    await petrimesh(['backup', file, '--url', api.gateway]);
    expect((await petrimesh(['restore', file, '--data', data])).stdout).toMatch(/ 0 archived/);
    expect((await petrimesh(['dry-run', netFile('bank'), '--backup', file])).stdout).toMatch(/This code fits[^W]*$/);
    const restored = new Api(
      await new Command(['run', netFile('bank'), '--data', data, '--port', 0, ...ON]).url(),
      'bank',
    );
    await restored.put('orders', [{ ref: 'last', from: 'a1', to: 'a0', amount: 1 }]);
    await restored.rest();
    const after = (await restored.get('/history?key=a0')).entries;
    expect([after.slice(0, -1), after.at(-1).taken[2].madeBy]).toEqual([entries, entries.at(-1).firing]);
  },
);

test('causes lead from one net into another', FULL, async () => {
  const { url } = await ownNats();
  for (const net of ['shop', 'warehouse']) await startWorkers(netFile('federation'), url, [net], ['--net', net, ...ON]);
  const [shop, warehouse] = ['shop', 'warehouse'].map(await startGateway(url));
  await warehouse.put('stock', [{ item: 'nut' }]);
  await shop.put('carts', [{ customer: 'ann', item: 'nut' }]);
  await shop.until('it was delivered', ({ places }) => places.delivered === 1);
  const last = (await shop.get('/history?key=ann')).entries.at(-1);
  const causes = await Promise.all(
    last.taken.map(async ({ madeBy }) => (await shop.get(`/history?firing=${madeBy}`)).entries[0]),
  );
  const packing = causes.find(({ net }) => net === 'warehouse');
  expect((await warehouse.get(`/history?causedBy=${packing.firing}`)).entries).toEqual([last]);
});
