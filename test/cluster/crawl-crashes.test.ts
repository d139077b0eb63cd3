/**
 * kill -9 in mid-crawl, with real workers, a real NATS and real proxies. Politeness is judged from the web's own log.
 *
 * @module-tag full
 */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { demoWeb, expectWholeWeb, hostOf, leastGap } from '../support/applications/web.js';
import { Command, isAlive, petrimesh, readLines, signal } from '../support/command.js';
import { eventually, scratch, scratchFile } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';

const DELAY_MS = 40;

async function setUp(partitions) {
  const web = await demoWeb({ hosts: 9, pagesPerHost: 26 });
  const [data, out, proxies] = [
    scratch(),
    join(scratch(), 'out.jsonl'),
    scratchFile('proxies.txt', web.proxies.join('\n')),
  ];
  const store = ['--data', data, '--port', 0, ...(partitions ? ['--partitions', partitions] : [])];
  const flags = [
    '--out',
    out,
    '--proxies',
    proxies,
    '--delay',
    `${DELAY_MS}ms`,
    '--backoff',
    '20ms',
    '--allow-private',
  ];
  const args = ['crawl', ...web.seeds, ...store, ...flags];
  const progress = () => {
    const goal = web.visits.length + 25;
    return eventually('the crawl got further', () => web.visits.length >= goal);
  };

  async function check(command, crashes) {
    expect(await command.ended).toMatchObject({ status: 0 });
    expectWholeWeb(readLines(out), web);
    // A request that its client gave up on may be answered late, so across a crash the gap counts from its arrival.
    expect(leastGap(web.visits, hostOf, crashes > 0 ? 'arrived' : 'answered')).toBeGreaterThanOrEqual(DELAY_MS);
    if (crashes === 0) expect(leastGap(web.visits, ({ via }) => via)).toBeGreaterThanOrEqual(0);
    // Each host is asked for its robots.txt too.
    const tries = readLines(out).reduce((sum, { attempts }) => sum + attempts, web.seeds.length);
    expect(web.visits.length).toBeLessThanOrEqual(tries + crashes * web.proxies.length);

    const reopened = new Command(['run', 'crawler', ...store]);
    const api = new Api(await reopened.url(), 'crawl');
    expect(await api.rest()).toMatchObject({ status: 'finished', places: { stored: web.urls.length, domains: 9 } });
    expect((await api.values('available_proxies')).map(({ address }) => address).sort()).toEqual(
      web.proxies.toSorted(),
    );
  }
  return { web, args, progress, check };
}

async function crawlWithoutFault(partitions) {
  const { web, args, check } = await setUp(partitions);
  await check(new Command(args), 0);
  expect(new Set(web.visits.map(({ via }) => via)).size).toBe(3);
}

test('with no fault, no proxy carries two requests at once', () => crawlWithoutFault(0));
test('nor does one on 3 partitions', LONG, () => crawlWithoutFault(3));

test('each worker is killed in turn', async () => {
  const { args, progress, check } = await setUp(3);
  const command = new Command(args);
  const api = new Api(await command.url(), 'crawl');
  for (const at of [0, 1, 2]) {
    await progress();
    signal((await api.get('/partitions')).partitions[at].pid, 'SIGKILL');
  }
  await check(command, 3);
  expect(command.stderr.match(/killed by SIGKILL. Starting it again/g)).toHaveLength(3);
});

test('NATS is killed, twice', LONG, async () => {
  const { args, progress, check } = await setUp(3);
  const command = new Command(args);
  for (const _ of [1, 2]) {
    await progress();
    signal(command.descendants().find((each) => each.command.includes('--store_dir')).pid, 'SIGKILL');
  }
  await check(command, 0);
  expect(command.stderr.match(/nats-server has ended/g)).toHaveLength(2);
});

test('everything is killed, twice, on SQLite; and the finished crawl, started again, fetches nothing', async () => {
  const { web, args, progress, check } = await setUp(0);
  for (const _ of [1, 2]) {
    const command = new Command(args);
    await progress();
    command.killAll();
    await command.ended;
  }
  await petrimesh(args);
  const { length } = web.visits;
  await check(new Command(args), 2);
  expect(web.visits).toHaveLength(length);
});

test('on 3 partitions everything is killed, then the command alone, then all but NATS', LONG, async () => {
  const { args, progress, check } = await setUp(3);
  const kill = async (chosen) => {
    const command = new Command(args);
    await progress();
    const family = command.descendants();
    expect(family.length).toBeGreaterThanOrEqual(4);
    for (const { pid } of [...family.filter(chosen), command.child]) signal(pid, 'SIGKILL');
    await command.ended;
    return family;
  };
  await kill(() => true);
  const orphans = await kill(() => false);
  await eventually('the workers and NATS went with it', () => !orphans.some(({ pid }) => isAlive(pid)));

  const isServer = ({ command }) => command.includes('--store_dir');
  const server = (await kill((each) => !isServer(each))).find(isServer);
  expect(isAlive(server.pid)).toBe(true);
  await check(new Command(args), 3);
  // Two on one store would corrupt it.
  expect(isAlive(server.pid)).toBe(false);
});
