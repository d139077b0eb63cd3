import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Workshop } from '../support/applications/databuild.js';
import { loggedSite } from '../support/applications/web.js';
import { Command, isAlive, petrimesh, ROOT } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway } from '../support/workers.js';

function example(name) {
  const folder = scratch();
  cpSync(`${ROOT}docs/examples/${name}`, folder, {
    recursive: true,
    filter: (path) => !/\/(out|\.petrimesh)$/.test(path),
  });
  return folder;
}

test('the daylight example builds three levels, and started again builds nothing', async () => {
  const cwd = example('daylight');
  const args = ['databuild', '--jobs', 'jobs.yaml', '--want', 'year/2026', '--port', 0];
  expect(await petrimesh(args, { cwd })).toMatchObject({
    status: 0,
    stdout: /^year\/2026: satisfied\n1 of 1 want satisfied/,
  });
  expect(readFileSync(join(cwd, 'out/year/2026.txt'), 'utf8')).toMatch(/2026-06 +24\.0 +16\.\d +12\.\d +9\.9\n/);
  expect((await petrimesh([...args, '--json'], { cwd })).json).toMatchObject({ status: 'satisfied', runs: 0 });
});

test('it exits with 1 unless every want is satisfied, and shows why; Ctrl-C cancels its wants', FULL, async () => {
  const shop = new Workshop(
    { a: {} },
    { 'a/top': { needs: ['a/bad'] }, 'a/bad': { fails: 9 }, 'a/long': { gate: 'never' } },
  );
  const ended = await shop.start('--want', 'a/top', 'a/good', '--want', 'raw/x', '--publish', 'raw/x').ended;
  expect(ended).toMatchObject({
    status: 1,
    stdout:
      /^a\/top: failed upstream, at a\/bad: Job 'a' exited with 3 .*\n.*building a\/bad\n {2}\| out of luck\n[\s\S]*2 of 3 wants satisfied, with 3 runs/,
  });
  const stopped = shop.start('--want', 'a/long');
  const { pid } = await shop.started('a/long');
  expect([(await stopped.interrupt()).status, isAlive(pid)]).toEqual([130, false]);
  expect(await shop.start('--want', 'raw/y', '--ttl', '2s', '--sla', 0).ended).toMatchObject({
    status: 1,
    stdout: /^raw\/y: expired, late/,
    stderr: /^(?!(.*Waiting for){2}).*Waiting for raw\/y to be published/s,
  });
  expect(shop.log('start', 'a/long')).toHaveLength(1);
  expect(await shop.start('--taint', 'a/good', 'a/*', '--want', 'a/good').ended).toMatchObject({
    stderr: /Tainted:\n {2}a\/good\n\nNeither live nor building:\n {2}a\/\*/,
    stdout: /with 1 run/,
  });
  expect(await shop.start('--want', 'a/new', 'b').ended).toMatchObject({
    status: 2,
    stderr: /'b' matches none of the jobs 'a'/,
  });
  expect(shop.log('start', 'a/new')).toEqual([]);
});

test('wants and refs, by command', FULL, async () => {
  const shop = new Workshop({ a: {} }, { 'a/top': { needs: ['a/mid'] }, 'a/mid': { needs: ['raw/in'] } });
  await shop.serve();
  const say = async (...args) => {
    const ended = await petrimesh([...args, '--url', shop.api.gateway]);
    expect(ended).toMatchObject({ status: 0 });
    return ended.stdout;
  };
  expect(await say('wants', 'add', 'a/top', '--id', 'first', '--ttl', '1h')).toBe('first\n');
  await shop.until('first', ({ waitsFor }) => waitsFor[0].waitsFor[0]?.state === 'waiting');
  expect(await say('wants', 'show', 'first')).toMatch(
    /\n {2}a\/top: waiting; run \S+ missed inputs\n {4}a\/mid: waiting; .*\n {6}raw\/in: missing; it is external, and waits to be published\n$/,
  );
  expect(await say('wants', 'cancel', 'first')).toBe('a/top: cancelled\n');
  shop.write('raw%2Fin.data');
  await say('refs', 'publish', 'raw/in');
  expect(await say('wants', 'add', 'a/top', '--wait')).toBe('a/top: satisfied\n');
  expect(await say('wants', 'list')).toMatch(/\nfirst +cancelled .*\n\S+ +satisfied /);
  expect(await say('refs', 'taint', 'raw/in', '--cascade', '--dry-run')).toMatch(
    /:\n {2}raw\/in\n {2}a\/mid\n {2}a\/top\n$/,
  );
  expect(await say('refs', 'list', 'a/', '--state', 'live')).toMatch(/^Ref.*\na\/mid +live .*\na\/top +live .*\n$/);
  const [, run] = /^a\/mid: live.*\n\n.*\n(\S+) +\S+ +missed +1 +raw\/in\n/.exec(await say('refs', 'show', 'a/mid'));
  expect(await say('refs', 'output', run)).toBe('building a/mid\n');
});

async function countsWords(api, cwd) {
  const web = await loggedSite(() => ({ '/a': '<p>Nets and tokens</p><p>and arcs</p>' }));
  const shop = Object.assign(Object.create(Workshop.prototype), { api });
  const [found, gone] = [await shop.want(`words/${web.origin}/a`), await shop.want(`words/${web.origin}/gone`)];
  expect(await shop.ended(found)).toMatchObject({ status: 'satisfied' });
  expect(readFileSync(join(cwd, 'out', encodeURIComponent(`words/${web.origin}/a`)), 'utf8')).toMatch(
    /^2 and\n1 nets\n/,
  );
  expect((await shop.ended(gone)).failure).toMatchObject({ culprit: `page/${web.origin}/gone`, reason: 'HTTP 404' });
}

test('the words example meets a want from the crawler, as one net', FULL, async () => {
  const cwd = example('words');
  const command = new Command(['run', 'bridge.ts', '--set', 'allowPrivate=true', '--port', 0], { cwd });
  await countsWords(new Api(await command.url(), 'words'), cwd);
});

test('and as three nets on one NATS', FULL, async () => {
  const [cwd, { url }] = [example('words'), await ownNats()];
  const worker = (...flags) =>
    new Command(['worker', 'bridge.ts', '--partition', 'p1', '--nats', url, ...flags], { cwd });
  worker('--net', 'build');
  worker('--net', 'pages', '--set', 'allowPrivate=true');
  worker('--net', 'bridge');
  const api = (await startGateway(url))('databuild');
  await api.rest();
  await countsWords(api, cwd);
});
