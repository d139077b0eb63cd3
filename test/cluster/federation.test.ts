import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { range, scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const FEDERATION = netFile('federation');
const carts = range(30).map((i) => ({ customer: `c${i % 10}`, item: `item${i % 3}` }));
const stock = range(27).map((i) => ({ item: `item${i % 3}` }));
const RESULT = { carts: 0, waiting: 3, delivered: 27, picks: 3, stock: 0, parcels: 0 };

const startShop = (nats, file = FEDERATION) => startWorkers(file, nats, ['s1', 's2'], ['--net', 'shop']);
const startWarehouse = (nats, file = FEDERATION) =>
  startWorkers(file, nats, ['w1', 'w2', 'w3'], ['--net', 'warehouse']);
const changed = (from, to) => scratchFile('federation.ts', readFileSync(FEDERATION, 'utf8').replace(from, to));

describe('federation.ts gives the same result', () => {
  test.each([[[]], [['--partitions', 3]]])('composed, with %j', FULL, async (flags) => {
    const api = new Api(
      await new Command(['run', FEDERATION, '--data', scratch(), '--port', 0, ...flags]).url(),
      'business',
    );
    await api.put('carts', carts);
    await api.put('stock', stock);
    expect(await api.rest()).toMatchObject({ status: 'finished', places: RESULT });
  });

  test('as two clusters, the importer first', async () => {
    const { url } = await ownNats();
    await startShop(url);
    const apiOf = await startGateway(url);
    await apiOf('shop').put('carts', carts);
    expect(await apiOf('shop').get('/marking')).toMatchObject({ status: 'running', places: { carts: 30 } });
    await startWarehouse(url);
    await apiOf('warehouse').put('stock', stock);
    const [shop, warehouse] = [await apiOf('shop').rest(), await apiOf('warehouse').rest()];
    expect([shop.status, { ...shop.places, ...warehouse.places }]).toEqual(['finished', RESULT]);
  });

  test('as two clusters, the owner first, with each down for a while', FULL, async () => {
    const { url } = await ownNats();
    const killed = (workers) => Promise.all(workers.map((worker) => worker.killAll() ?? worker.ended));
    const warehouse = await startWarehouse(url);
    const shop = await startShop(url);
    const apiOf = await startGateway(url);
    await apiOf('shop').rest();
    await killed(warehouse);
    await apiOf('shop').put('carts', carts);
    const waiting = await apiOf('shop').until('all had ordered', ({ places }) => places.waiting === 30);
    expect(waiting).toMatchObject({ status: 'running', missing: ['warehouse/w1', 'warehouse/w2', 'warehouse/w3'] });
    await killed(shop);
    await startWarehouse(url);
    await apiOf('warehouse').put('stock', stock);
    await startShop(url);
    const [first, second] = [await apiOf('shop').rest(), await apiOf('warehouse').rest()];
    expect({ ...first.places, ...second.places }).toEqual(RESULT);
  });
});

test('an import that is not offered, or has another key, is refused by name', FULL, async () => {
  const { url } = await ownNats();
  await startWarehouse(url);
  const shopOnly = (text) => text.replace(/^const business[\s\S]*/m, '');
  const refusal = async (from, to) => {
    const file = scratchFile('shop.ts', shopOnly(readFileSync(FEDERATION, 'utf8')).replaceAll(from, to));
    const { status, stderr } = await startWorker(file, url, 's1', ['--net', 'shop']).ended;
    return `${status} ${stderr}`;
  };
  expect(await refusal("'parcels'", "'boxes'")).toMatch(
    /^2 .*cannot import from 'warehouse': 'boxes' is not one of its places/,
  );
  expect(await refusal("place('picks', Line, { key: 'item' })", "place('picks', Line)")).toMatch(
    /'picks' is defined there with key 'item', and here as a pool/,
  );
});

test(
  'a colour that does not fit is reported; its tokens become incidents, either way, and block no link',
  FULL,
  async () => {
    const { url } = await ownNats();
    await startWarehouse(
      url,
      changed("place('picks', Line,", "place('picks', Line.extend({ item: z.string().max(5) }),"),
    );
    const shop = await startShop(
      url,
      changed("place('parcels', Line,", "place('parcels', Line.extend({ customer: z.string().max(3) }),"),
    );
    const apiOf = await startGateway(url);
    await apiOf('warehouse').put('stock', [{ item: 'lamp' }, { item: 'lamp' }]);
    await apiOf('shop').put('carts', [
      { customer: 'c1', item: 'wardrobe' },
      { customer: 'c1234', item: 'lamp' },
    ]);
    await apiOf('shop').rest();
    await apiOf('shop').put('carts', [{ customer: 'c1', item: 'lamp' }]);
    expect(await apiOf('shop').rest()).toMatchObject({ status: 'stuck', places: { delivered: 1 } });

    const [[put], [taken]] = await Promise.all(
      ['warehouse', 'shop'].map(async (net) => (await apiOf(net).get('/incidents')).incidents),
    );
    expect(put).toMatchObject({
      message: expect.stringMatching(/from net 'shop' does not fit.*field 'item'/),
      tokens: [{ place: 'picks' }],
    });
    expect(taken.message).toMatch(/from net 'warehouse' does not fit.*field 'customer'/);
    for (const [net, { id, tokens }] of [
      ['warehouse', put],
      ['shop', taken],
    ]) {
      await apiOf(net).post(`/incidents/${id}/release`, { discard: [tokens[0].id] });
    }
    expect((await apiOf('shop').rest()).status).toBe('finished');

    shop[0].killAll();
    const stricter = changed("place('parcels', Line,", "place('parcels', Line.extend({ weight: z.number() }),");
    await startWorker(stricter, url, 's1', ['--net', 'shop']).says(
      /colour of 'parcels' differs.*field 'weight' is missing/,
    );
  },
);

test.each([
  ['bank', 'ring', 'n=12', { transfer: 12 }],
  ['philosophers', 'dinner', 'seats=7', { eat: 140 }],
])('%s.ts runs across four partitions', FULL, async (file, scenario, size, firings) => {
  const flags = ['--scenario', scenario, '--set', size, '--partitions', 4, '--port', 0, '--until-finished', '--json'];
  expect(await petrimesh(['run', netFile(file), ...flags])).toMatchObject({
    status: 0,
    json: { status: 'finished', firings },
  });
});
