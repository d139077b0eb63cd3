/** Adding, pinning and removing partitions, as an operator does it: with workers started one by one, and the command. */

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh, signal } from '../support/command.js';
import { ownNats, takenPort } from '../support/nats.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const DEPOT = netFile('depot');
const KEYS = range(40).map((i) => `key ${i}`);
const jobs = (n, more = {}) => KEYS.map((key) => ({ key, n, ...more }));
const names = (tokens) => tokens.map(({ key, n }) => `${key}/${n}`).sort();

async function depot(partitions, flags = []) {
  const { url } = await ownNats();
  const workers = await startWorkers(DEPOT, url, partitions, flags);
  const api = (await startGateway(url))('depot');
  const command = (...args) => petrimesh(['partitions', ...args], { env: { PETRIMESH_URL: api.gateway } });
  const ownerOf = async (key) => (await api.get(`/places/seen/tokens?key=${key}`)).tokens[0].partition;
  return { url, workers, api, command, ownerOf };
}

const refusal = (status, message) => ({ status, stdout: '', stderr: expect.stringMatching(message) });

test('a worker under a new name takes its share, with delays, unique sets, incidents and pauses', async () => {
  const { url, api } = await depot(['a']);
  await api.put('jobs', [...jobs(1), ...jobs(-1), ...jobs(2, { waitMs: 6000 })]);
  await api.until('all were accepted', ({ places, incidents }) => places.done >= 40 && incidents === 40);
  const paused = KEYS.slice(0, 20);
  for (const key of paused) await api.send('PUT', `/pauses?transition=accept&key=${key}`);

  startWorker(DEPOT, url, 'b');
  await api.settled(2);
  const { partitions } = await api.get('/marking');
  expect([partitions.a.places.seen, partitions.b.places.seen].map((count) => count > 20)).toEqual([true, true]);
  await api.put('jobs', [...jobs(1), ...jobs(3)]);
  await api.until('all but the paused were done', ({ places }) => places.done === 100 && places.jobs === 60);
  expect(names(await api.values('jobs'))).toEqual(names([...jobs(-1), ...jobs(3).slice(0, 20)]));

  const { incidents } = await api.get('/incidents');
  expect(new Set(incidents.map(({ partition }) => partition))).toEqual(new Set(['a', 'b']));
  for (const { id, tokens } of incidents) await api.post(`/incidents/${id}/release`, { discard: [tokens[0].id] });
  for (const key of paused) await api.send('DELETE', `/pauses?transition=accept&key=${key}`);
  expect(await api.rest()).toMatchObject({ status: 'finished', places: { jobs: 0, seen: 120, vans: 5 } });
  const done = await api.values('done');
  expect(names(done)).toEqual(names([1, 2, 3].flatMap((n) => jobs(n))));
  // Two processes' clocks are each set from the wall clock's whole milliseconds.
  expect(done.filter(({ at, due }) => at < due - 2)).toEqual([]);
});

test(
  'partitions whose workers are gone for good are drained, and a name comes back only when it is added',
  FULL,
  async () => {
    const { url, workers, api, command } = await depot(['a', 'b', 'c'], ['--lease', '1s']);
    await api.put('jobs', jobs(1), 'first');
    await api.rest();
    for (const { child } of workers.slice(0, 2)) child.kill('SIGKILL');
    expect(await command('remove', 'a')).toMatchObject({
      status: 0,
      stdout: "Partition 'a' is drained and removed.\n",
    });
    expect(await command('remove', 'b', '--json')).toMatchObject({ status: 0, json: { epoch: 3, moving: false } });
    const whole = { status: 'finished', missing: [], firings: { accept: 40 }, places: { seen: 40, done: 40, vans: 5 } };
    expect(await api.rest()).toMatchObject(whole);
    expect(names(await api.values('done'))).toEqual(names(jobs(1)));

    const returning = startWorker(DEPOT, url, 'a', ['--partitions', 'a,b,c']);
    await returning.says(/has been removed.*partitions add a/);
    expect((await command('list', '--json')).json).toMatchObject({ partitions: [{ name: 'c' }], removed: ['a', 'b'] });
    expect(await command('add', 'a')).toMatchObject({
      status: 0,
      stdout: "Partition 'a' is active, and has its keys.\n",
    });
    await api.put('jobs', jobs(1), 'first');
    const marking = await api.rest();
    expect(marking).toMatchObject({ ...whole, firings: { drop: 0 } });
    expect(marking.partitions.a.places.seen).toBeGreaterThan(0);
  },
);

test('the list shows a hot key, and a dedicated partition gets it and no other', FULL, async () => {
  const { url, api, command, ownerOf } = await depot(['a', 'b']);
  await api.put('jobs', [...jobs(0), ...range(500).map((n) => ({ key: 'hot.test', n }))]);
  await api.rest();
  const before = await ownerOf('hot.test');
  const { stdout } = await command('list');
  expect(stdout).toMatch(/^a +active +\d+ on \S+ +[\d,.]+ +0 +\d+ +\d+%$/m);
  expect(stdout).toMatch(new RegExp(`Heaviest keys.*\\n"hot.test" +${before} +[\\d,.]+ +500\\n`));

  startWorker(DEPOT, url, 'own', ['--dedicated']);
  await api.settled(3);
  expect(await command('pin', 'hot.test', 'own')).toMatchObject({ status: 0 });
  await api.put('jobs', [...jobs(1), { key: 'hot.test', n: 500 }]);
  expect((await api.rest()).partitions.own.places).toMatchObject({ seen: 501, done: 1 });
  expect((await command('list')).stdout).toMatch(/own +active, dedicated[\s\S]*Pinned key.*\n"hot.test" +own/);
  expect(await command('unpin', 'hot.test')).toMatchObject({ status: 0 });
  expect(await ownerOf('hot.test')).toBe(before);
  expect((await api.rest()).places).toMatchObject({ seen: 581, done: 581, vans: 5 });
});

test('a change that cannot be made gets a clear answer, and changes nothing', FULL, async () => {
  const { url, workers, api, command } = await depot(['a']);
  const table = async () => {
    const { partitions, ...rest } = await api.get('/partitions');
    return { ...rest, partitions: partitions.map(({ name, state }) => [name, state]) };
  };
  const expectRefused = async (...cases) => {
    const before = await table();
    for (const [args, ...answer] of cases) expect(await command(...args)).toMatchObject(refusal(...answer));
    expect(await table()).toEqual(before);
  };
  await expectRefused(
    [['remove', 'a'], 2, /'a' is the last partition.*Add another first/],
    [['remove', 'z'], 2, /no partition 'z'. Use one of: 'a'/],
    [['pin', 'k', 'z'], 2, /no partition 'z'. Use one of: 'a'/],
    [['add', 'a', '--dedicated'], 2, /exists, and is not dedicated/],
    [['add', 'new\nline'], 2, /cannot name a partition/],
    [['add', '..'], 2, /cannot name a partition/],
    [['list', '--net', 'other'], 2, /no net 'other'. Use one of: 'depot'/],
  );

  await command('add', 'never', '--no-wait');
  await expectRefused([['pin', 'k', 'a'], 1, /'never' has been added and waits for its worker/]);
  expect(await command('remove', 'never')).toMatchObject({ status: 0 });

  const second = startWorker(DEPOT, url, 'b', ['--lease', '1h']);
  await second.says(/Owning/);
  await api.settled(2);
  signal(second.child.pid, 'SIGSTOP');
  expect((await api.send('PUT', '/pins?key=k', { partition: 'a' })).body).toEqual({ epoch: 3, moving: true });
  const moving = /takes one change at a time. Nothing was changed/;
  await expectRefused([['remove', 'a'], 1, moving]);
  expect(await api.send('PUT', '/partitions/c')).toMatchObject({
    status: 409,
    body: { detail: expect.stringMatching(moving) },
  });
  expect((await command('list')).stdout).toMatch(/keys are moving[\s\S]*a +waiting for partitions +b/);
  await startWorker(DEPOT, url, 'c').says(/Waiting to join/);
  signal(second.child.pid, 'SIGCONT');
  expect(await api.settled(3)).toMatchObject({ epoch: 4, pins: [{ key: 'k', partition: 'a' }] });
  expect(workers[0].status).toBeUndefined();

  const { port, release } = await takenPort();
  await release();
  expect(await command('list', '--url', `127.0.0.1:${port}`)).toMatchObject(refusal(1, /No gateway answers at/));
});

const changed = (from, to) => scratchFile('changed.ts', readFileSync(DEPOT, 'utf8').replaceAll(from, to));
const renamed = () => changed("place('waiting'", "place('queued'");

test('a worker with other places cannot join, and one that keeps failing holds no move up', FULL, async () => {
  const { url, workers, api } = await depot(['a', 'b'], ['--lease', '2s']);
  await api.put('jobs', jobs(1, { waitMs: 3_600_000 }));
  await api.until('all wait', ({ places }) => places.waiting === 40);
  const rekeyed = changed("Due, { key: 'key' }", "Due, { key: 'n' }");
  expect(await startWorker(rekeyed, url, 'c').ended).toMatchObject(
    refusal(2, /cannot join.*'waiting' was stored with key 'key'/),
  );
  expect(await api.get('/partitions')).toMatchObject({ epoch: 1, moving: false });

  await workers[1].interrupt();
  await api.send('PUT', '/pins?key=k', { partition: 'a' });
  await eventually('the move ended', async () => {
    expect(await startWorker(renamed(), url, 'b', ['--lease', '2s']).ended).toMatchObject({ status: 2 });
    return !(await api.get('/partitions')).moving;
  });
});

test('a token that moves to code without its place keeps its delay', FULL, async () => {
  const { url, workers, api } = await depot(['a', 'b']);
  await api.rest();
  await workers[1].interrupt();
  const other = startWorker(renamed(), url, 'b');
  await other.says(/Owning/);
  await api.send('PUT', '/pins?key=k', { partition: 'a' });
  await api.settled(2);
  await api.put('jobs', [{ key: 'k', n: 1, waitMs: 3_600_000 }]);
  await api.send('PUT', '/pins?key=k', { partition: 'b' });
  await api.settled(2);
  expect((await api.get('/incidents')).incidents).toHaveLength(1);
  await other.interrupt();
  await startWorker(DEPOT, url, 'b').says(/Owning/);
  expect((await api.get('/incidents')).incidents).toEqual([]);
  await eventually('the place was listed again', async () => (await api.get('/partitions/b/marking')).places.waiting);
  expect((await api.get('/partitions/b/marking')).places.waiting).toMatchObject({ delayed: 1 });
});

test('partitions that NATS has no room for are withdrawn', FULL, async () => {
  const { url } = await ownNats({ jetstream: { max_file_store: 600 * 2 ** 20 } });
  const run = (count) => new Command(['run', DEPOT, '--nats', url, '--port', 0, '--partitions', count]);
  const first = run(2);
  const api = new Api(await first.url(), 'depot');
  await api.send('PUT', '/partitions/third');
  await first.says(/no room for 1 more partition/);
  expect(await api.settled(2)).toMatchObject({ epoch: 1 });
  const command = petrimesh(['partitions', 'add', 'third', '--url', api.gateway]);
  expect(await command).toMatchObject(refusal(1, /'third' was withdrawn/));
  await first.interrupt();
  expect(await run(4).ended).toMatchObject(refusal(2, /no room for 2 more partition/));
  await new Api(await run(1).url(), 'depot').settled(1);
});

test('a move that waits holds up no put to a key that stays', FULL, async () => {
  const { url, api } = await depot(['a', 'b']);
  await api.send('PUT', '/pins?key=stays', { partition: 'a' });
  await api.settled(2);
  const frozen = startWorker(DEPOT, url, 'frozen', ['--dedicated', '--lease', '1h']);
  await api.settled(3);
  signal(frozen.child.pid, 'SIGSTOP');
  await api.send('DELETE', '/partitions/b');
  for (const n of range(20)) expect((await api.put('jobs', [{ key: 'stays', n }])).status).toBe(200);
  expect(await api.get('/marking')).toMatchObject({ moving: true, places: { seen: 20 } });
});

test(
  'an importer that is down while a partition is removed still reaches its keys, and gives back what it had',
  FULL,
  async () => {
    const { url } = await ownNats();
    const start = (net, partitions) => startWorkers(netFile('federation'), url, partitions, ['--net', net]);
    const [[first], [shopWorker]] = await Promise.all([start('warehouse', ['w1', 'w2']), start('shop', ['s1'])]);
    const apiOf = await startGateway(url);
    const [warehouse, shop] = [apiOf('warehouse'), apiOf('shop')];
    const lines = (round) => range(20).map((i) => ({ customer: `c${i}`, item: `item ${round}-${i}` }));
    await warehouse.put('stock', [...lines(1), ...lines(2)]);
    await shop.put('carts', lines(1));
    await shop.rest();
    await shop.send('PUT', '/pauses');
    await shop.put('carts', lines(2));
    await shop.send('DELETE', '/pauses');
    shopWorker.child.kill('SIGKILL');

    await warehouse.send('DELETE', '/partitions/w1');
    await warehouse.settled(1);
    await first.says(/has been removed/);
    first.child.kill('SIGKILL');
    await start('shop', ['s1']);
    expect(await shop.rest()).toMatchObject({ status: 'finished', places: { waiting: 0, delivered: 40 } });
    expect((await warehouse.rest()).places).toEqual({ picks: 0, stock: 0, parcels: 0 });
  },
);

test('a data folder goes from SQLite to 3 partitions, to 5 and to 2, and keeps everything', FULL, async () => {
  const data = scratch();
  const run = (...flags) =>
    new Command(['run', DEPOT, '--data', data, '--port', 0, '--limit', 'snapshotBytes=9000', ...flags]);
  for (const [i, count] of [0, 3, 5, 2].entries()) {
    const command = count ? run('--partitions', count) : run();
    const api = new Api(await command.url(), 'depot');
    for (const n of range(i + 1)) await api.put('jobs', jobs(n), `put ${n}`);
    await api.settled(count || 1);
    const all = range(i + 1).flatMap((n) => jobs(n));
    expect(await api.rest()).toMatchObject({ firings: { accept: all.length, drop: 0 }, places: { vans: 5 } });
    for (const place of ['seen', 'done']) expect(names(await api.values(place))).toEqual(names(all));
    if (!count) expect((await api.send('PUT', '/partitions/p2')).body.detail).toMatch(/run it with --partitions/);
    const workers = () => command.descendants().filter((each) => each.command.includes('--partition='));
    await eventually('there was a worker for each partition, and no more', () => workers().length === count);
    await command.interrupt();
    const other = ['run', netFile('bank'), '--data', data, '--port', 0, '--partitions', 2];
    if (!count) expect(await petrimesh(other)).toMatchObject(refusal(2, /holds net 'depot', not 'bank'/));
  }
  expect(await run().ended).toMatchObject(refusal(2, /holds partitions over NATS. Give --partitions/));
});
