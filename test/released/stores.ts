/** For each kind of store: how a release writes one into a folder, and what every later release must find in it. */
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@nats-io/transport-node';
import { net, place, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { run as runNet } from 'petrimesh/run';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { subjects } from '../../libs/backends/jetstream/names.js';
import { Api } from '../support/api.js';
import { crawl, links } from '../support/applications/crawl.js';
import { site } from '../support/applications/web.js';
import { Command, petrimesh, ROOT } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { ownPostgres, program, sql } from '../support/postgres.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const POST = `${ROOT}test/released/post.ts`;
/** So that the stores have snapshots, and idempotency keys that do not expire. */
const LIMITS = ['--limit', 'snapshotBytes=6000', '--limit', `idempotencyMs=${2 ** 42}`];

const enclosed = { text: 'żółw 🐢', list: [1.5, -2, 2 ** 53 - 1, null, true], nested: { toJSON: '' } };
const PLAIN = [...range(20), '1', true].map((to) => ({ to, is: 'plain', enclosed }));
const ODD = ['slow', 'torn', 'early', 'paused'].map((is) => ({ to: is, is }));
const sorted = (letters) => letters.toSorted((a, b) => JSON.stringify(a.to).localeCompare(JSON.stringify(b.to)));

async function run(...flags) {
  const command = new Command(['run', POST, '--port', 0, ...flags]);
  return Object.assign(new Api(await command.url(), 'post'), { command });
}

async function fill(api) {
  await api.send('PUT', '/pauses?key=paused');
  for (const letter of PLAIN) await api.put('letters', [letter]);
  await api.put('letters', ODD, 'once');
  await api.until('all was in place', ({ incidents, running, places }) => {
    return incidents === 1 && running === 1 && places.postponed === 1 && places.delivered === PLAIN.length;
  });
}

/** `late` are letters that were on their way. */
async function expectWhole(api, late = []) {
  const count = PLAIN.length + late.length;
  expect((await api.put('letters', ODD, 'once')).status).toBe(200);
  const places = { letters: 3, postponed: 1, known: count, delivered: count, vans: 6 };
  const marking = await api.until(
    'it had recovered',
    (now) => now.places.delivered === count && now.places.vans === 6 && now.running === 1,
  );
  expect(marking).toMatchObject({ places, incidents: 1, firings: { deliver: count + 1 } });
  expect(sorted(await api.values('delivered'))).toEqual(sorted([...PLAIN, ...late]));
  expect((await api.get('/firings')).firings).toMatchObject([{ binding: { letter: ODD[0] } }]);
  expect((await api.get('/incidents')).incidents).toMatchObject([{ message: /The letter is torn/ }]);
  expect((await api.get('/places/postponed/tokens')).tokens).toMatchObject([{ state: 'delayed', value: ODD[2] }]);

  await api.send('DELETE', '/pauses?key=paused');
  await api.put('letters', PLAIN);
  const after = await api.until('it went on', (now) => now.places.delivered === count + 1 + PLAIN.length);
  // A key that were now routed elsewhere would be known twice.
  expect(after.places.known).toBe(count + 1);
}

const sqlite = {
  async write(folder) {
    const api = await run('--data', folder, ...LIMITS);
    await fill(api);
    api.command.killAll();
    await api.command.ended;
  },
  open: async (folder) => expectWhole(await run('--data', folder)),
};

const backup = {
  async write(folder) {
    const data = scratch();
    await sqlite.write(data);
    expect(await petrimesh(['backup', join(folder, 'post.backup'), '--data', data])).toMatchObject({ status: 0 });
  },
  async open(folder) {
    const data = join(scratch(), 'data');
    expect(await petrimesh(['restore', join(folder, 'post.backup'), '--data', data])).toMatchObject({ status: 0 });
    await sqlite.open(data);
  },
};

/** As SQL, which any later PostgreSQL reads. One put from SQL has yet to be taken. */
const postgres = {
  async write(folder) {
    const { url } = await ownPostgres();
    const api = await run('--postgres', url, ...LIMITS);
    await fill(api);
    api.command.killAll();
    await api.command.ended;
    await sql(url, "select petrimesh.put('post', 'letters', $1)", [JSON.stringify([LATE])]);
    execFileSync(program('pg_dump'), ['--no-owner', '--file', join(folder, 'dump.sql'), url]);
  },
  async open(folder) {
    const { url } = await ownPostgres();
    execFileSync(program('psql'), ['--quiet', '--set', 'ON_ERROR_STOP=1', '--file', join(folder, 'dump.sql'), url]);
    await expectWhole(await run('--postgres', url), [LATE]);
  },
};

const Parcel = z.object({ id: z.number() });
const parcels = place('parcels', Parcel, { key: 'id', disk: true });
const [calls, shipped] = [place('calls', Parcel, { key: 'id' }), place('shipped', Parcel, { archive: true })];

function depot(effect, data) {
  const ship = transition('ship')
    .take('call', calls)
    .take('parcel', parcels)
    .use(semaphore('docks', { limit: 2 }))
    .effect(effect, { retry: { attempts: 3, backoff: '1h' } })
    .put({ shipped }, ({ parcel }) => ({ shipped: parcel }));
  const options = { data, history: '36500d', limits: { diskCacheBytes: 2000, snapshotBytes: 2000 } };
  return runNet(net('depot', { transitions: [ship], inputs: [parcels, calls] }), options);
}

/** Format 2: tokens on disk, a part, a firing that waits for a retry, and history. */
const format2 = {
  async write(folder) {
    const effect = async ({ call }) => (call.id === 1 ? Promise.reject(new Error('not yet')) : undefined);
    const running = await depot(effect, folder);
    for (const from of range(10))
      await running.put(
        parcels,
        range(50).map((i) => ({ id: 50 * from + i })),
      );
    await running.put(calls, [{ id: 0 }, { id: 1 }]);
    await eventually('a try', async () => (await running.marking()).places['ship.retry.waiting'] === 1);
    await eventually('a parcel', async () => (await running.values(shipped)).length === 1);
    await running.stop();
  },
  async open(folder) {
    const running = await depot(async () => {}, folder);
    onTestFinished(() => running.stop());
    await running.put(
      calls,
      range(498).map((i) => ({ id: i + 2 })),
    );
    await eventually('the parcels', async () => (await running.values(shipped)).length >= 499);
    const { places } = await running.marking();
    // The retry may be due by now.
    expect(places.shipped + places.parcels).toBe(500);
    const entries = [];
    for await (const entry of running.history({ key: 0 })) entries.push(entry);
    expect(entries).toMatchObject([{ transition: 'ship', taken: [{ place: 'calls' }, { place: 'parcels' }] }]);
  },
};

const LATE = { to: 'pinned', is: 'plain' };

/** nats-server's own folder. One of three partitions has been removed, a key is pinned, and an inbox has mail. */
const jetstream = {
  async write(folder) {
    const server = await ownNats({}, { folder });
    const [a, b, c] = await startWorkers(POST, server.url, ['a', 'b', 'c'], [...LIMITS, '--limit', 'moveGraceMs=100']);
    const api = (await startGateway(server.url))('post');
    await fill(api);
    await api.send('DELETE', '/partitions/c');
    await api.settled(2);
    // A put is accepted by the owner of its idempotency key, which must be the partition that stays up.
    for (const [key, partition] of Object.entries({ pinned: 'b', late: 'a' })) {
      await api.send('PUT', `/pins?key=${key}`, { partition });
      await api.settled(2);
    }
    await Promise.all([b.interrupt(), c.interrupt()]);
    const nats = await connect({ servers: server.url });
    const arrivals = nats.subscribe(subjects.arrivals('*'));
    await nats.flush();
    // It is not answered before it has landed.
    api.put('letters', [LATE], 'late').catch(() => {});
    for await (const message of arrivals) if (message.string().includes('plain')) break;
    await nats.close();
    await a.interrupt();
    await server.stop();
    for (const file of ['nats.conf', 'nats.pid']) rmSync(join(folder, file), { force: true });
  },
  async open(folder) {
    const { url } = await ownNats({}, { folder });
    await Promise.all(['a', 'b'].map((name) => startWorker(POST, url, name).says(/Owning/)));
    const api = (await startGateway(url))('post');
    await expectWhole(api, [LATE]);
    expect((await api.get('/places/known/tokens?key=pinned')).tokens).toMatchObject([{ partition: 'b' }]);
  },
};

/** Through a proxy, so that the site has the same name each time. Returns the paths that were fetched, and those stored. */
async function crawlSite(folder, ...flags) {
  const asked = [];
  const proxy = await site(({ url }, response) => {
    if (!url.endsWith('/robots.txt')) asked.push(new URL(url).pathname);
    response.end(`<title>${url}</title>${links('/', '/1', '/2', '/3')}`);
  });
  const pages = await crawl(
    'http://site.test/',
    '--proxies',
    scratchFile('proxies', proxy),
    '--data',
    folder,
    ...flags,
  );
  return { asked: asked.sort(), stored: pages.map(({ title }) => new URL(title).pathname).sort() };
}

const crawler = {
  write: async (folder) => expect((await crawlSite(folder, '--max-pages', 2)).stored).toEqual(['/', '/1']),
  open: async (folder) =>
    expect(await crawlSite(folder)).toEqual({ asked: ['/2', '/3'], stored: ['/', '/1', '/2', '/3'] }),
};

async function runsFor(folder, ...refs) {
  const jobs = scratchFile('jobs.json', JSON.stringify({ jobs: [{ name: 'any', match: '^', command: ['true'] }] }));
  const { json } = await petrimesh([
    'databuild',
    '--jobs',
    jobs,
    '--data',
    folder,
    '--port',
    0,
    '--json',
    '--want',
    ...refs,
  ]);
  expect(json.status).toBe('satisfied');
  return json.runs;
}

const databuild = {
  write: async (folder) => expect(await runsFor(folder, 'a', 'b')).toBe(2),
  open: async (folder) => expect(await runsFor(folder, 'a', 'b', 'c')).toBe(1),
};

export const STORES = { sqlite, jetstream, postgres, backup, format2, crawler, databuild };
export const { version: VERSION } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
export const archiveOf = (version, kind) => `${ROOT}test/released/${version}/${kind}.tar.gz`;
