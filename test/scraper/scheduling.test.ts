/** Judged from the servers' own logs. */

import { readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite, site } from '../support/applications/web.js';
import { Command, petrimesh, readLines } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL, LONG } from '../support/tiers.js';

const start = (...args) => new Command(['crawl', '--allow-private', '--port', 0, '--data', scratch(), ...args]);

/** A proxy that answers for every site itself. */
async function answeringProxy(statusOf) {
  const visits = [];
  const address = await site(({ url }, response) => {
    visits.push({ url, arrived: performance.now() });
    response.writeHead(statusOf(url)).end();
  });
  return { address, visits };
}

/** It accepted connections a moment ago. */
async function deadProxy() {
  const server = createServer().listen(0, '127.0.0.1');
  await new Promise((resolve) => server.once('listening', resolve));
  const address = `http://127.0.0.1:${server.address().port}`;
  await new Promise((resolve) => server.close(resolve));
  return address;
}

describe.each([[[]], [['--partitions', 3]]])('with %j', (flags) => {
  test('10,000 URLs of one slow host hold up none of 50 others, and not the only proxy', LONG, async () => {
    const proxy = await answeringProxy(() => 200);
    const seeds = [...range(10_000).map((i) => `http://slow.test/${i}`), ...range(50).map((i) => `http://h${i}.test/`)];
    const files = ['--seeds', scratchFile('s.txt', seeds.join('\n')), '--proxies', scratchFile('p.txt', proxy.address)];
    start(...files, '--delay', 0, '--domain', 'slow.test=1h', ...flags);
    await eventually('the 50 were fetched', () => proxy.visits.length === 101);
    expect(proxy.visits.map(({ url }) => url).filter((url) => url.includes('slow'))).toEqual([
      'http://slow.test/robots.txt',
    ]);
  });

  test('a 429 slows the host and keeps the proxy; a dead proxy is benched, and costs no attempt', FULL, async () => {
    const busy = () => good.visits.filter(({ url }) => url.startsWith('http://busy.test'));
    const good = await answeringProxy(() => (busy().length === 2 && good.visits.at(-1) === busy()[1] ? 429 : 200));
    const seeds = ['http://busy.test/a', 'http://busy.test/b', ...range(8).map((i) => `http://calm.test/${i}`)];
    const proxies = scratchFile('p.txt', `${await deadProxy()}\n${good.address}`);
    const lines = await crawl(...seeds, '--proxies', proxies, '--backoff', '400ms', ...flags);
    expect(lines.map(({ status, attempts }) => `${status} ${attempts}`).sort()).toEqual([
      ...Array(9).fill('200 1'),
      '200 2',
    ]);
    expect(busy()[2].arrived - busy()[1].arrived).toBeGreaterThanOrEqual(400);
  });

  test('two hosts that redirect to each other end at the hop limit, with every gap kept', FULL, async () => {
    const hops = (other) =>
      Object.fromEntries(range(20).map((i) => [`/?${i}`, [302, { location: `${other.origin}/?${i + 1}` }]]));
    const a = await loggedSite(() => hops(b));
    const b = await loggedSite(() => hops(a));
    const lines = await crawl(`${a.origin}/?0`, '--delay', '60ms', ...flags);
    expect(lines.filter(({ error }) => error)).toMatchObject([
      { url: `${a.origin}/?10`, error: 'More than 10 redirects' },
    ]);
    expect(Math.min(a.leastGap(), b.leastGap())).toBeGreaterThanOrEqual(60);
  });

  test('a second start adds new seeds, and --retry-failed fetches the failures alone', FULL, async () => {
    let mended = false;
    const web = await loggedSite(() => ({ '/': links('/bad'), '/bad': mended ? links('/') : [500], '/new': '' }));
    const [again, failures] = [['--data', scratch(), '--attempts', 2, ...flags], join(scratch(), 'failed.jsonl')];
    await crawl(web.origin, `${web.origin}/new`, '--failures', failures, ...again);
    expect(readLines(failures)).toMatchObject([{ url: `${web.origin}/bad`, error: 'HTTP 500', attempts: 2 }]);
    [mended, web.visits.length] = [true, 0];
    const lines = await crawl(web.origin, `${web.origin}/newer`, '--retry-failed', ...again);
    expect(web.paths().sort()).toEqual(['/bad', '/newer']);
    expect(lines.map(({ url, status }) => `${new URL(url).pathname} ${status}`).sort()).toEqual([
      ...['/ 200', '/bad 200', '/new 200', '/newer 404'],
    ]);
  });
});

test('1,000 URLs that wait for their host cause no writes and no firings', FULL, async () => {
  const web = await loggedSite(() => ({}));
  const [data, seeds] = [scratch(), range(1000).map((i) => `${web.origin}/${i}`)];
  const command = start('--seeds', scratchFile('s.txt', seeds.join('\n')), '--delay', '1h', '--data', data);
  const api = new Api(await command.url(), 'crawl');
  const { firings } = await api.until('all wait', ({ places }) => places.prioritized_targets === 1000);
  const written = () =>
    readdirSync(data)
      .filter((name) => !name.endsWith('-shm'))
      .map((name) => statSync(join(data, name)).mtimeMs);
  const before = written();
  await sleep(1500);
  expect([written(), (await api.get('/marking')).firings]).toEqual([before, firings]);
});

test("a domain's concurrency is reached and never passed, and priorities go first", async () => {
  const paths = range(12).map((i) => `/${i}`);
  let [open, most] = [0, 0];
  const slow = async () => {
    most = Math.max(most, ++open);
    await eventually('three were open at once', () => most >= 3);
    await sleep(40);
    open--;
    return '';
  };
  const wide = await loggedSite(() => ({
    '/': links(...paths),
    ...Object.fromEntries(paths.map((path) => [path, slow])),
  }));
  const narrow = await loggedSite(() => ({ '/': links('/low', '/plain', '/high') }));
  const domains = ['--domain', `${wide.origin.slice(7)}=0,3`, '--domain', `${narrow.origin.slice(7)}=500ms`];
  await crawl(wide.origin, narrow.origin, ...domains, '--priority', 'high=5', '--priority', 'low=-5');
  expect([most, narrow.paths().slice(2)]).toEqual([3, ['/high', '/plain', '/low']]);
  expect(narrow.leastGap()).toBeGreaterThanOrEqual(500);
});

test('with one proxy, a higher priority goes first across domains too', FULL, async () => {
  const proxy = await answeringProxy(() => 200);
  const seeds = ['http://low.test/', 'http://plain.test/', 'http://high.test/'];
  const priorities = ['--priority', 'high=5', '--priority', 'low=-5', '--proxy-delay', '200ms'];
  await crawl(...seeds, '--proxies', scratchFile('p.txt', proxy.address), ...priorities);
  expect(proxy.visits.slice(3).map(({ url }) => url)).toEqual(seeds.toReversed());
});

test('a proxy rests between requests, and a crawl whose proxies are all dead says so', FULL, async () => {
  const proxy = await answeringProxy(() => 200);
  await crawl(
    'http://a.test',
    'http://b.test',
    '--proxies',
    scratchFile('p.txt', proxy.address),
    '--proxy-delay',
    '150ms',
  );
  const gaps = proxy.visits.slice(1).map(({ arrived }, i) => arrived - proxy.visits[i].arrived >= 150);
  expect(gaps).toEqual([true, true, true]);
  const dead = [
    '--proxies',
    scratchFile('p.txt', await deadProxy()),
    '--backoff',
    '50ms',
    '--port',
    0,
    '--data',
    scratch(),
  ];
  expect(await petrimesh(['crawl', 'http://a.test', ...dead])).toMatchObject({ status: 1, stdout: /^Out of proxies/ });
});

test(
  'a page that is due again is asked for on condition, and replaces the old one only if it has changed',
  FULL,
  async () => {
    const web = await loggedSite(() => ({
      '/': (_, headers) => (headers['if-none-match'] === '"1"' ? [304] : [200, { etag: '"1"' }, '<title>Same</title>']),
      '/news': (times) => `<title>${times}</title>`,
    }));
    const again = [web.origin, `${web.origin}/news`, '--data', scratch(), '--recrawl', '2s'];
    const titles = async () => (await crawl(...again)).map(({ status, title }) => `${status} ${title}`).sort();
    expect(await titles()).toEqual(['200 1', '200 Same']);
    await sleep(2000);
    expect(await titles()).toEqual([`200 ${web.paths().filter((path) => path === '/news').length}`, '200 Same']);
    expect(web.visits.filter(({ headers }) => headers['if-none-match']).length).toBeGreaterThan(0);
  },
);

test('as a service it takes seeds, proxies and a new delay over HTTP', FULL, async () => {
  const visits = [];
  const address = await site(({ url, headers }, response) => {
    visits.push({ url, secret: headers['proxy-authorization'], arrived: performance.now() });
    response.end();
  });
  const args = ['run', 'crawler', '--partitions', 3, '--port', 0, '--data', scratch()];
  const command = new Command([...args, '--set', 'direct=false', '--set', 'delayMs=0'], {
    env: { PETRIMESH_PROXY_MAIN: 'me:hunter2' },
  });
  const api = new Api(await command.url(), 'crawl');
  await api.settled(3);
  const fetchThree = async (from) => {
    await api.put(
      'seeds',
      range(3).map((i) => ({ url: `http://a.test/${from + i}` })),
    );
    await api.until('they were stored', ({ places }) => places.stored === from + 3);
  };
  expect((await api.put('announced_proxies', [{ address: address.replace('//', '//me:x@') }])).status).toBe(400);
  await api.put('announced_proxies', [{ address, credential: 'MAIN' }]);
  await fetchThree(0);
  await api.put('domain_policies', [{ domain: 'a.test', delayMs: 3_600_000 }]);
  await api.until('the hour began', ({ firings }) => firings.apply_policy === 1);
  await api.put('domain_policies', [{ domain: 'a.test', delayMs: 300 }]);
  await fetchThree(3);
  expect([4, 5, 6].map((i) => visits[i].arrived - visits[i - 1].arrived >= 300)).toEqual([true, true, true]);
  expect(new Set(visits.map(({ secret }) => secret))).toEqual(new Set([`Basic ${btoa('me:hunter2')}`]));
  expect(JSON.stringify(await api.values('known_proxies')) + command.stderr).not.toContain('hunter2');
});
