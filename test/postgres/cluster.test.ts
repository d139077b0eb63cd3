/** What clusters do on NATS, with real workers on PostgreSQL. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { useNats } from '../support/nats.js';
import { clientOf, newDatabase, sql, usePostgres } from '../support/postgres.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const [server, nats] = [usePostgres(), useNats()];
const [NET, NOTES] = ["it's; notes", netFile('notes')];
const idsIn = async (url) =>
  (await sql(url, "select (token->>'id')::int as id from petrimesh.archives order by 1")).map(({ id }) => id);

async function running(file, net, flags, options = undefined) {
  const command = new Command(['run', file, '--port', 0, ...flags], options);
  return Object.assign(new Api(await command.url(), net), { command });
}

test('puts from SQL land once while partitions are added and removed, the home among them', async () => {
  const url = await newDatabase(server);
  const api = await running(NOTES, NET, ['--postgres', url, '--partitions', 2]);
  const client = await clientOf(url);
  let count = 0;
  let isPutting = true;
  const putting = (async () => {
    for (; isPutting; count++)
      await client.query('select petrimesh.put($1, $2, $3)', [NET, 'notes', `[{"id": ${count}}]`]);
  })();
  await api.send('PUT', '/partitions/p3', {});
  await api.settled(3);
  for (const [i, name] of ['p1', 'p2'].entries()) {
    await api.send('DELETE', `/partitions/${name}`);
    await api.settled(2 - i);
  }
  isPutting = false;
  await putting;
  await client.query('select petrimesh.put($1, $2, $3)', [NET, 'notes', '[{}]']);
  expect(await api.rest()).toMatchObject({ places: { filed: count }, sqlPuts: { waiting: 0, rejected: 1 } });
  await api.values('filed', 'key=0');
  expect(await idsIn(url)).toEqual(range(count));
  expect(await (await fetch(`${api.gateway}/metrics`)).text()).toContain(`petrimesh_sql_rejects_total{net="${NET}"} 1`);
  expect(api.command.stderr).not.toMatch(/Standing by|hunter2/);
});

test('backups carry a net with disk places from SQLite to PostgreSQL, and on to NATS', FULL, async () => {
  const [url, folder, options] = [await newDatabase(server), scratch(), { env: { BANK: 'disk' } }];
  const ids = range(50).map((i) => `a${i}`);
  let from = await running(netFile('bank'), 'bank', [], options);
  await from.put(
    'accounts',
    ids.map((id) => ({ id, balance: 10 })),
  );
  for (const [round, store] of [
    ['--postgres', url],
    ['--nats', nats.url],
  ].entries()) {
    const file = join(folder, `${round}.backup`);
    expect((await petrimesh(['backup', file, '--url', from.gateway])).status).toBe(0);
    await from.command.interrupt();
    expect((await petrimesh(['restore', file, ...store, '--partitions', 2])).status).toBe(0);
    expect((await petrimesh(['restore', file, ...store])).stderr).toMatch(/has a net 'bank' already/);
    from = await running(netFile('bank'), 'bank', [...store, '--limit', 'diskCacheBytes=2000'], options);
    await from.put(
      'orders',
      ids.slice(1).map((id) => ({ ref: `${round}${id}`, from: id, to: 'a0', amount: 1 })),
    );
    expect((await from.rest()).places).toEqual({ accounts: 50, orders: 0, settled: 49 * (round + 1) });
  }
  expect(await from.values('accounts', 'key=a0')).toEqual([{ id: 'a0', balance: 108 }]);
});

test('scale, repair and delete work on it', FULL, async () => {
  const url = await newDatabase(server);
  const command = (...args) => petrimesh([...args, '--postgres', url]);
  const workers = await startWorkers(NOTES, url, ['p1', 'p2']);
  const api = (await startGateway(url))(NET);
  await api.put(
    'notes',
    range(20).map((id) => ({ id })),
  );
  expect((await command('scale', NOTES, '--partitions', 1)).status).toBe(0);
  expect((await command('delete', NET, '--yes')).stderr).toMatch(/has workers for 'p1'/);
  await Promise.all(workers.map((worker) => worker.interrupt()));

  await sql(url, 'delete from petrimesh.nets');
  expect((await startWorker(NOTES, url, 'p1').ended).stderr).toMatch(/routing table .* is missing/);
  expect((await command('repair', NET)).stdout).toMatch(/Rebuilt/);
  const [worker] = await startWorkers(NOTES, url, ['p1']);
  // The removed partition may have been stopped before it had left its last report.
  await api.rest();
  expect([await api.values('filed'), await idsIn(url)]).toMatchObject([{ length: 20 }, range(20)]);
  await worker.interrupt();

  expect((await command('delete', NET, '--yes')).status).toBe(0);
  const tables = await sql(url, "select tablename from pg_tables where schemaname = 'petrimesh'");
  for (const { tablename } of tables.filter(({ tablename }) => !/schema_version|servers|messages/.test(tablename)))
    expect([tablename, await sql(url, `select from petrimesh.${tablename}`)]).toEqual([tablename, []]);
});

test("an archive's rows go when its tokens expire", async () => {
  const url = await newDatabase(server);
  const api = await running(NOTES, NET, ['--postgres', url], { env: { KEEP: '1' } });
  await sql(
    url,
    'create table seen (id int); create function see() returns trigger language plpgsql as $$ begin insert into seen values (1); return old; end $$',
  );
  await sql(url, 'create trigger see after delete on petrimesh.archived_tokens for each row execute function see()');
  await api.put(
    'notes',
    range(20).map((id) => ({ id })),
  );
  await eventually('they expired', async () => (await sql(url, 'select from seen')).length === 20);
  expect([await idsIn(url), (await api.rest()).places.filed]).toEqual([[], 20]);
});

test('a net imports from another', FULL, async () => {
  const url = await newDatabase(server);
  await startWorkers(netFile('federation'), url, ['s1', 's2'], ['--net', 'shop']);
  await startWorkers(netFile('federation'), url, ['w1', 'w2'], ['--net', 'warehouse']);
  const [shop, warehouse] = ['shop', 'warehouse'].map(await startGateway(url));
  await shop.put(
    'carts',
    range(30).map((i) => ({ customer: `c${i % 10}`, item: `item${i % 3}` })),
  );
  await warehouse.put(
    'stock',
    range(27).map((i) => ({ item: `item${i % 3}` })),
  );
  expect(await shop.rest()).toMatchObject({ status: 'finished', places: { waiting: 3, delivered: 27 } });
});
