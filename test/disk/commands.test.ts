/** Disk places under the real commands, whose local copy has a thread of its own. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { archiveOf, STORES } from '../released/stores.js';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh, ROOT } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';
import { startGateway, startWorkers } from '../support/workers.js';

const VAULT = netFile('vault');
const SMALL_CACHE = ['--limit', 'diskCacheBytes=100000', '--limit', 'snapshotBytes=50000'];
const jobs = range(1500).map((n) => ({ queue: 'only', n, text: '' }));
const urls = range(1500).map((n) => ({ host: `h${n % 9}`, url: `/${n}` }));
const orders = range(1500).map((n) => ({ id: `o${n}`, text: '' }));

async function run(flags, file = VAULT, net = 'vault') {
  const command = new Command(['run', file, '--port', 0, ...SMALL_CACHE, ...flags]);
  return Object.assign(new Api(await command.url(), net), { command });
}

async function fill(api) {
  for (const [place, tokens] of Object.entries({ jobs, seen: urls, orders })) {
    for (let at = 0; at < tokens.length; at += 250)
      expect((await api.put(place, tokens.slice(at, at + 250), `${place} ${at}`)).status).toBe(200);
  }
}

/** Each call lets one token of each shape fire. `round` counts the calls on this state. */
async function expectWhole(api, round) {
  await api.put('seen', urls.slice(0, 300));
  await api.put('jobs', jobs.slice(0, 250), 'jobs 0');
  await api.put('slots', [{ queue: 'only' }]);
  await api.put('lookups', [urls[700]]);
  await api.put('payments', [{ id: `o${700 + round}` }]);
  const { places } = await api.until(
    'three more had fired',
    (now) => now.places.done === 3 * round && now.status === 'finished',
  );
  expect(places).toMatchObject({ jobs: 1500 - round, seen: 1500, orders: 1500 - round });
  expect(await api.values('jobs', 'limit=1000')).toEqual(jobs.slice(round));
}

async function kill({ command }) {
  command.killAll();
  await command.ended;
}

test('they survive kill -9, and `why`, the metrics, a backup and `dry-run` know of them', async () => {
  const [data, backup, restored] = [scratch(), join(scratch(), 'backup'), join(scratch(), 'data')];
  const first = await run(['--data', data]);
  await fill(first);
  await kill(first);
  const api = await run(['--data', data]);
  await expectWhole(api, 1);
  expect(JSON.stringify(await api.get('/why?transition=ship&key=o1234'))).toMatch(
    /"id":"o1234".*payments|payments.*"id":"o1234"/,
  );
  const metrics = await (await fetch(`${api.gateway}/metrics`)).text();
  expect(Number(/petrimesh_resident_tokens{.*place="jobs"} (\d+)/.exec(metrics)[1])).toBeLessThan(750);
  expect(metrics).toMatch(/petrimesh_disk_bytes{.*place="jobs"} [1-9]/);
  expect((await api.get('')).places.filter(({ disk }) => disk).map(({ name }) => name)).toEqual([
    'jobs',
    'seen',
    'orders',
  ]);

  expect(await petrimesh(['backup', backup, '--url', api.gateway])).toMatchObject({
    status: 0,
    stdout: /4,498 tokens/,
  });
  const stricter = scratchFile(
    'vault.ts',
    readFileSync(VAULT, 'utf8').replace('n: z.number()', 'n: z.number().refine((n) => n !== 1200)'),
  );
  expect(await petrimesh(['dry-run', stricter, '--backup', backup])).toMatchObject({
    status: 1,
    stdout: /does not fit 1 stored/,
  });
  expect(await petrimesh(['restore', backup, '--data', restored])).toMatchObject({ status: 0 });
  await expectWhole(await run(['--data', restored]), 2);
});

test('they move from SQLite to three partitions, back to one, and through a backup to two', LONG, async () => {
  const [data, backup, restored] = [scratch(), join(scratch(), 'backup'), join(scratch(), 'data')];
  let api = await run(['--data', data]);
  await fill(api);
  for (const [i, count] of [3, 1].entries()) {
    await api.command.interrupt();
    api = await run(['--data', data, '--partitions', count]);
    await api.settled(count);
    await expectWhole(api, i + 1);
  }
  expect(await petrimesh(['backup', backup, '--url', api.gateway])).toMatchObject({ status: 0 });
  expect(await petrimesh(['restore', backup, '--data', restored, '--partitions', 2])).toMatchObject({ status: 0 });
  await expectWhole(await run(['--data', restored, '--partitions', 2]), 3);
});

test('a full local disk gives back pressure and a message, and loses nothing', async () => {
  const { url } = await ownNats();
  const [worker] = await startWorkers(VAULT, url, ['p'], [...SMALL_CACHE, '--disk-dir', scratch()]);
  const api = (await startGateway(url))('vault');
  await fill(api);
  const limitFiles = (bytes) => execFileSync('prlimit', ['--pid', String(worker.child.pid), `--fsize=${bytes}:`]);
  limitFiles(1024);
  let accepted = 0;
  const putMore = async () => {
    const answer = await api.put(
      'jobs',
      range(100).map((i) => ({ queue: 'more', n: accepted + i, text: '' })),
    );
    if (answer.status === 200) accepted += 100;
    return answer;
  };
  const refusal = await eventually('a put was refused', async () =>
    putMore().then((answer) => answer.status !== 200 && answer),
  );
  expect(refusal).toMatchObject({
    status: 429,
    body: { detail: expect.stringMatching(/local copy .* has room.* Nothing was put/) },
  });
  expect(accepted).toBeLessThan(1000);
  expect((await api.get('/marking')).places.jobs).toBe(1500 + accepted);
  expect(JSON.stringify(await api.get('/why?transition=work'))).toMatch(/local disk is full/);
  limitFiles('unlimited');
  await eventually('puts were taken again', async () => (await putMore()).status === 200);
  expect((await api.values('jobs', 'key=more&limit=1000')).map(({ n }) => n)).toEqual(range(accepted));
  expect(worker.status).toBeUndefined();
});

test('a store of 0.1.0 can turn disk on, and off again', async () => {
  const data = scratch();
  execFileSync('tar', ['-xzf', archiveOf('0.1.0', 'sqlite'), '-C', data]);
  const source = readFileSync(`${ROOT}test/released/post.ts`, 'utf8');
  const onDisk = scratchFile(
    'post.ts',
    source.replace(/(?<=place\('(letters|postponed|known)'.*key: 'to')/g, ', disk: true'),
  );
  const api = await run(['--data', data, '--limit', 'diskCacheBytes=1'], onDisk, 'post');
  await eventually('its tokens had left memory', async () => {
    const [{ disk }] = (await api.get('/measures')).partitions;
    return disk.find(({ place }) => place === 'known').resident === 0;
  });
  await api.command.interrupt();
  await STORES.sqlite.open(data);
});
