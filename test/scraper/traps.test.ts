import { expect, test } from 'vitest';
import { readPage } from '../../services/scraper/reading/html.js';
import { parameterDropper } from '../../services/scraper/reading/parameters.js';
import { linkTo, Scope } from '../../services/scraper/reading/scope.js';
import { TRAPS } from '../../services/scraper/reading/traps.js';
import { Settings } from '../../services/scraper/settings.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite, site } from '../support/applications/web.js';

const ORIGIN = 'http://a.test';

/** Walks a site that is given as each URL's links, without the net, and gives up at 20,000 pages. */
function walk(seed, linksOf) {
  const scope = new Scope(Settings.parse({}));
  const found = new Map([[ORIGIN + seed, linkTo(ORIGIN + seed)]]);
  const reasons = new Set();
  let fetched = 0;
  for (const link of found.values()) {
    const candidate = scope.candidateOf(link, 'page');
    const reason = scope.trapOf(candidate, Date.UTC(2026, 0));
    if (reason) reasons.add(reason);
    if (reason) continue;
    if (++fetched === 20_000) break;
    const body = Buffer.from(links(...linksOf(link.url.slice(ORIGIN.length))));
    const content = readPage(link.url, { body, contentType: 'text/html', location: null, headers: [] }, 'bot');
    for (const next of scope.follow(candidate, content).links) if (!found.has(next.url)) found.set(next.url, next);
  }
  return { fetched, reasons: [...reasons] };
}

const months = (path) => {
  const [year, month] = path.match(/\d+/g).map(Number);
  return [-2, 0].map((step) =>
    path.replace(/\d+-\d+/, new Date(Date.UTC(year, month + step)).toISOString().slice(0, 7)),
  );
};
const inTurn = (paths) => (path) => paths.slice(paths.indexOf(path) + 1).slice(0, 1);

test.each([
  ['two relative links', '/', () => ['a/', 'b/'], 15, 'repeats'],
  ['a menu of relative links', '/', () => [...'abcdef'].map((name) => `${name}/x/index.html`), 300, 'repeats'],
  ['two growing queries', '/?q=', (path) => [`${path}a`, `${path}b`], 511, 'query'],
  ['a query that holds its page', '/', (path) => [`/login?next=${encodeURIComponent(path)}`], 10, 'query'],
  ['a repeated parameter', '/?a', (path) => [`${path}&b=1`], 5, 'query'],
  ['two new segments', '/', (path) => [`x${path.length}/`, `y${path.length}/`], 8191, 'longer'],
  ['a calendar', '/events?month=2026-01', months, 470, 'dated'],
  ['a calendar of years', '/?year=2026', (path) => [`/?year=${Number(path.slice(7)) + 1}`], 25, 'dated'],
])('a trap ends: %s', (_, seed, linksOf, most, reason) => {
  const { fetched, reasons } = walk(seed, linksOf);
  expect(fetched).toBeLessThanOrEqual(most);
  expect(reasons).toEqual([TRAPS[reason]]);
});

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
test.each([
  ['long pagination', times(900, (i) => `/list?page=${i + 1500}`)],
  ['a daily archive', times(900, (i) => `/${new Date(Date.UTC(2020, 0, i)).toISOString().slice(0, 10)}/`)],
  ['dates', ['/', '/2020/', '/2020/01/', '/2020/01/01/', '/2020/01/01/01/', '/1850/01/', '/2099/01/']],
  ['repeated names', ['/', '/a/', '/a/b/', '/a/b/a/', '/a/b/a/a/', '/a/b/a/a/c/', '/tiles/0/0/0/0/0/0/']],
  ['deep folders', times(12, (i) => `/${times(i, (level) => `d${level}/`).join('')}`)],
  ['a seed that looks like a trap', ['/a/a/a/a/a/a/', '/b']],
])('an ordinary site is crawled whole: %s', (_, paths) => {
  expect(walk(paths[0], inTurn(paths))).toEqual({ fetched: paths.length, reasons: [] });
});

test.each([
  ['/a;jsessionid=1F.node1?b=1', {}, '/a?b=1'],
  ['/a;v=2;JSESSIONID=1/b', {}, '/a;v=2/b'],
  ['/?PHPSESSID=x', {}, '/'],
  [`/?a=%20+&sid=${'0f'.repeat(16)}&b`, {}, '/?a=%20+&b'],
  ['/?PHPSESSID=x;topic=1', {}, '/?topic=1'],
  ['/(S(lit3py55t21z5v55vlm25s55))/a.aspx', {}, '/a.aspx'],
  ['/?sid=12&session=keynote&utm_source=a&&', {}, '/?sid=12&session=keynote&utm_source=a&&'],
  ['/?', {}, '/?'],
  ['/a;jsessionid=1', { cutTraps: false }, '/a;jsessionid=1'],
  ['/?utm_source=a&id=1&gclid=2', { dropTracking: true }, '/?id=1'],
  ['/?ref=a&refine=1&f%5Ba%5D=1&x_y', { dropParams: ['ref', 'f[a]', 'x_*'] }, '/?refine=1'],
])('%s with %j is asked for as %s', (given, settings, expected) => {
  expect(parameterDropper(Settings.parse(settings))(ORIGIN + given)).toBe(ORIGIN + expected);
});

test('a crawl stores what it cuts with the reason, and drops session ids from all but seeds', async () => {
  let sessions = 0;
  const origin = await site(({ url }, response) =>
    response.end(url === '/robots.txt' ? '' : links('a/', `/2020/01/01/;jsessionid=${sessions++}`)),
  );
  const lines = await crawl(`${origin}/?PHPSESSID=mine`);
  const paths = (wanted) => lines.filter(({ error }) => error === wanted).map(({ url }) => url.slice(origin.length));
  expect(paths(TRAPS.repeats).sort()).toEqual(['/2020/01/01/a/a/a/a/', '/a/a/a/a/']);
  expect(paths(null)).toHaveLength(8);
  expect(paths(null)).toEqual(expect.arrayContaining(['/?PHPSESSID=mine', '/2020/01/01/']));

  const uncut = await crawl(origin, '--no-cut-traps', '--max-depth', 5, '--exclude', '2020');
  expect(uncut.map(({ error }) => error)).toEqual(Array(6).fill(null));
});

test("a seed's refresh is followed to another site, and canonical URLs and dropped parameters on request", async () => {
  const moved = await loggedSite(() => ({
    '/': links('/print?utm_source=a&ref=b', '/copy'),
    '/copy': [200, { link: '</style>; rel=preload, </article>; title="a"; rel="canonical"' }, ''],
    '/print': '<link rel="canonical" href="/article">',
    '/article': '<link rel="canonical" href="/article">',
  }));
  const old = await loggedSite(() => ({ '/': [200, { refresh: `0; url=${moved.origin}/` }, ''] }));
  const lines = await crawl(old.origin, '--canonical', '--drop-tracking', '--drop-param', 'ref');
  expect(moved.paths()).toEqual(['/robots.txt', '/', '/print', '/copy', '/article']);
  expect(lines.filter(({ note }) => note)).toMatchObject(
    ['/print', '/copy'].map((path) => ({
      url: moved.origin + path,
      note: expect.stringMatching(/^A duplicate/),
      links: [`${moved.origin}/article`],
    })),
  );
});
