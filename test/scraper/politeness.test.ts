/** Judged from the servers' own logs. */

import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite } from '../support/applications/web.js';
import { Command } from '../support/command.js';
import { range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const errorsOf = (lines) => Object.fromEntries(lines.map(({ url, error }) => [new URL(url).pathname, error]));

describe.each([[[]], [['--partitions', 3]]])('with %j', (flags) => {
  test(
    'robots.txt, sitemaps, retries and redirects all keep the Crawl-delay, from the first request on',
    flags.length > 0 ? FULL : {},
    async () => {
      const web = await loggedSite(() => ({
        '/robots.txt': `User-agent: *\nDisallow: /\n\nUser-agent: testbot\nCrawl-delay: 0.25\nDisallow: /private\nSitemap: ${web.origin}/index.xml`,
        '/index.xml':
          '<sitemapindex><sitemap><loc>/map.gz</loc></sitemap><sitemap><loc>/index.xml</loc></sitemap></sitemapindex>',
        '/map.gz': gzipSync('<urlset><url><loc>/orphan?a&b</loc></url><url><loc>/private/2</loc></url></urlset>'),
        '/': `${links('/private/1', '/flaky', '/moved')}<a rel="nofollow" href="/shy">`,
        '/flaky': (times) => (times === 1 ? [500] : ''),
        '/moved': [302, { location: '/private/3' }],
        '/orphan?a&b': `<meta name="robots" content="nofollow">${links('/shy')}`,
      }));
      const lines = await crawl(web.origin, '--user-agent', 'TestBot/1.0 (a test)', ...flags);
      expect(web.paths()[0]).toBe('/robots.txt');
      expect(web.paths().sort()).toEqual([
        '/',
        '/flaky',
        '/flaky',
        '/index.xml',
        '/map.gz',
        '/moved',
        '/orphan?a&b',
        '/robots.txt',
      ]);
      expect(web.leastGap()).toBeGreaterThanOrEqual(250);
      expect(new Set(web.visits.map(({ headers }) => headers['user-agent']))).toEqual(
        new Set(['TestBot/1.0 (a test)']),
      );
      const denied = Object.fromEntries([1, 2, 3].map((n) => [`/private/${n}`, 'Disallowed by robots.txt']));
      expect(errorsOf(lines)).toEqual({ '/': null, '/flaky': null, '/moved': null, '/orphan': null, ...denied });
    },
  );

  test(
    "a robots.txt that redirects to another host waits for that host's turn, and rules the first",
    FULL,
    async () => {
      const other = await loggedSite(() => ({
        '/rules': 'User-agent: *\nDisallow: /no',
        '/': links('/no', '/1', '/2'),
        '/no': '',
      }));
      const web = await loggedSite(() => ({
        '/robots.txt': [301, { location: `${other.origin}/rules` }],
        '/': links('/no'),
      }));
      await crawl(web.origin, other.origin, '--delay', '150ms', ...flags);
      expect([web.paths(), other.paths().sort()]).toEqual([
        ['/robots.txt', '/'],
        ['/', '/1', '/2', '/no', '/robots.txt', '/rules'],
      ]);
      expect(other.leastGap()).toBeGreaterThanOrEqual(150);
    },
  );

  test('Retry-After, in either form, silences the whole host, and the URL is tried again', FULL, async () => {
    // A server whose clock is an hour behind.
    const dateIn = (ms) => new Date(Math.floor(Date.now() / 1000) * 1000 - 3_600_000 + ms).toUTCString();
    const busy = (status, headers) =>
      loggedSite(() => ({
        '/': links('/a', '/b'),
        '/a': (times) => (times === 1 ? [status, headers()] : ''),
        '/b': '',
      }));
    const webs = [
      await busy(429, () => ({ 'retry-after': 2 })),
      await busy(503, () => ({ date: dateIn(0), 'retry-after': dateIn(2000) })),
    ];
    const lines = await crawl(...webs.map(({ origin }) => origin), ...flags);
    expect(lines.map(({ status }) => status)).toEqual(Array(6).fill(200));
    for (const { visits } of webs) {
      const refused = visits.findIndex(({ path }) => path === '/a');
      expect(visits[refused + 1].arrived - visits[refused].arrived).toBeGreaterThanOrEqual(2000);
    }
  });
});

test('a robots.txt that is absent or loops allows all, and one that fails denies for now', FULL, async () => {
  const answers = [[403], [302, { location: '/robots.txt' }], [500], [429]];
  const webs = await Promise.all(answers.map((answer) => loggedSite(() => ({ '/robots.txt': answer, '/': '' }))));
  const lines = await crawl(...webs.map(({ origin }) => origin), '--attempts', 2);
  expect(webs.map((web) => [web.paths().includes('/'), web.visits.length])).toEqual([
    [true, 2],
    [true, 7],
    [false, 2],
    [false, 2],
  ]);
  expect(lines.find(({ url }) => url.startsWith(webs[2].origin))).toMatchObject({
    ...{ status: null, attempts: 0, error: 'Not fetched, since robots.txt could not be: HTTP 500' },
  });
  expect(webs[0].visits[0].headers['user-agent']).toMatch(/^petrimesh\/\d/);
});

test('a robots.txt expires, and the new one rules the URLs that were waiting already', FULL, async () => {
  const paths = range(30).map((i) => `/page/${i}`);
  const web = await loggedSite(() => ({
    '/robots.txt': () => (web.paths().includes('/') ? 'User-agent: *\nDisallow: /page' : ''),
    '/': links(...paths),
  }));
  const lines = await crawl(web.origin, '--delay', '100ms', '--robots-ttl', '1500ms');
  expect(web.paths().at(-1)).toBe('/robots.txt');
  const denied = lines.filter(({ error }) => error === 'Disallowed by robots.txt');
  expect([denied.length >= 15, denied.length + web.paths().filter((path) => paths.includes(path)).length]).toEqual([
    true,
    30,
  ]);
  expect(web.leastGap()).toBeGreaterThanOrEqual(100);
});

test('a huge Crawl-delay is capped and reported; a link under the wrong domain is refused', FULL, async () => {
  const web = await loggedSite(() => ({ '/robots.txt': 'User-agent: *\nCrawl-delay: 86400' }));
  const command = new Command(['crawl', web.origin, '--allow-private', '--delay', 0, '--port', 0, '--data', scratch()]);
  const api = new Api(await command.url(), 'crawl');
  await api.until('it was reported', ({ places }) => places.failed_log === 1);
  expect(await api.values('failed_log')).toMatchObject([{ reason: 'A Crawl-delay of 86400 s is cut to 300 s' }]);
  expect(await api.values('domains')).toMatchObject([{ httpCrawlDelayMs: 300_000 }]);
  expect((await api.put('retries', [{ url: `${web.origin}/`, domain: 'other', depth: 0, redirects: 0 }])).status).toBe(
    400,
  );
  expect(web.paths()).toEqual(['/robots.txt']);
});
