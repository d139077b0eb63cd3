/** Redirects, pace and backlogs, and a crawl folder of an earlier release. */
import { join } from 'node:path';
import { mock, scenario, tokens } from 'petrimesh';
import { draw, simulate } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { crawler } from '../../services/scraper/index.js';
import { crawlerParts } from '../../services/scraper/net/net.js';
import { announcedProxies } from '../../services/scraper/net/places.js';
import { firstLane } from '../../services/scraper/net/tokens.js';
import { linkTo, Scope } from '../../services/scraper/reading/scope.js';
import { Settings } from '../../services/scraper/settings.js';
import { hasHistory, release } from '../released/release.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite } from '../support/applications/web.js';
import { Command, readLines } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const moved = (location, headers = {}) => [302, { location, ...headers }];
const errorsOf = (lines) => Object.fromEntries(lines.map(({ url, error }) => [new URL(url).pathname, error]));
const LOOP = expect.stringMatching(/redirect loop/);

test('it is drawn as six boxes', async () => {
  const boxes = Array.from(
    (await draw(crawler(), { format: 'mermaid' })).matchAll(/"(\w+)<br\/>subnet"/g),
    ([, name]) => name,
  );
  expect(boxes.sort()).toEqual(['frontier', 'gate', 'pacing', 'pages', 'proxies', 'vetting']);
});

test('a backlog that waits to be vetted does not pause the requests', async () => {
  const settings = Settings.parse({ delayMs: 0 });
  const { net, frontier, pacing, gate, pages } = crawlerParts(settings);
  const candidates = range(200).map((i) => new Scope(settings).candidateOf(linkTo(`http://a.test/${i}`), 'page'));
  const answer = { status: 404, contentType: null, location: null, headers: [], body: new Uint8Array() };
  const content = { title: null, links: [], follow: [], redirect: false };
  let backlog = 0;
  const look = (m) => {
    if (m.running(gate.fetch).some(({ target }) => target.kind === 'page'))
      backlog ||= m.in(frontier.candidates).length;
    return true;
  };
  const subject = scenario({}, () => ({
    net,
    marking: [
      tokens(frontier.candidates, candidates),
      tokens(pacing.lanes, [firstLane('a.test')]),
      tokens(announcedProxies, [{ address: 'direct' }]),
    ],
    mocks: [
      mock(gate.fetch, () => [{ value: { answer }, takes: 1 }]),
      mock(pages.parse, () => [{ value: { content, extracted: {} } }]),
    ],
    invariants: { look },
  }));
  await simulate(subject);
  expect(backlog).toBeGreaterThan(190);
});

test('a redirect loop is a failure, however its URLs were found', async () => {
  const { origin } = await loggedSite(() => ({
    '/': links('/a', '/x', '/y', '/self', '/mail'),
    ...{ '/a': moved('/b'), '/b': moved('/a'), '/x': moved('/y'), '/y': moved('/x') },
    ...{ '/self': moved('/self'), '/mail': moved('mailto:a@example.com') },
  }));
  const failures = join(scratch(), 'failures.jsonl');
  await crawl(origin, '--failures', failures);
  expect(errorsOf(readLines(failures))).toEqual({
    ...{ '/a': LOOP, '/b': LOOP, '/x': LOOP, '/y': LOOP, '/self': LOOP },
    '/mail': expect.stringMatching(/no web address/),
  });
});

test.each([
  ['itself', { '/': moved('/', { 'set-cookie': 'ok=1' }) }],
  ['a gate that sends it back', { '/': moved('/gate'), '/gate': moved('/', { 'set-cookie': 'ok=1' }) }],
])('a page that wants a cookie, and redirects to %s, is asked for again', async (_, refusals) => {
  const { origin } = await loggedSite(() => ({
    ...refusals,
    '/': (_, { cookie }) => (cookie === 'ok=1' ? links('/next') : refusals['/']),
    '/next': '',
  }));
  const lines = await crawl(origin);
  expect(lines.filter(({ url }) => !url.endsWith('/gate')).map(({ status, error }) => [status, error])).toEqual(
    Array(2).fill([200, null]),
  );
});

test('a loop that sets a new cookie each time ends', async () => {
  const { origin, paths } = await loggedSite(() => ({
    '/': links('/a'),
    '/a': (n) => moved('/a', { 'set-cookie': `n=${n}` }),
  }));
  expect(errorsOf(await crawl(origin))).toEqual({ '/': null, '/a': LOOP });
  expect(paths().filter((path) => path === '/a')).toHaveLength(11);
});

test.each([1, 2])(
  "an extractor's requests carry their data, obey robots.txt, and reach known pages, on %i partition(s)",
  FULL,
  async (partitions) => {
    const { origin, paths } = await loggedSite(() => ({
      '/robots.txt': 'User-agent: *\nDisallow: /secret',
      '/': links('/known', '/list'),
      '/list': `<ul>${links('/new', '/known', '/old', '/secret')}</ul>`,
      ...{ '/old': moved('/renamed'), '/new': '', '/known': '', '/renamed': '' },
    }));
    const source = `export default (page) => {
    for (const href of page.selectAll('ul a@href')) page.follow(href, { from: href });
    return page.data;
  };`;
    const lines = await crawl(
      origin,
      '--extractor',
      scratchFile('e.mjs', source),
      ...(partitions > 1 ? ['--partitions', partitions] : []),
    );
    expect(
      Object.fromEntries(lines.filter(({ data }) => data).map(({ url, data }) => [new URL(url).pathname, data.from])),
    ).toEqual({
      '/new': '/new',
      '/known': '/known',
      '/renamed': '/old',
    });
    expect(paths().filter((path) => ['/new', '/secret'].includes(path))).toEqual(['/new']);
  },
);

test('an adaptive gap grows with slow answers and with failures, and is never below the delay', async () => {
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 400, ''));
  const { origin, visits } = await loggedSite(() => ({
    '/': links('/slow', '/then', '/busy', '/last'),
    '/slow': slowly,
    '/then': '',
    '/busy': [503],
    '/last': '',
  }));
  await crawl(origin, '--adaptive', '--delay', '50ms', '--attempts', 1);
  expect(visits.map(({ path }) => path).slice(1)).toEqual(['/', '/slow', '/then', '/busy', '/last']);
  const gaps = visits.slice(1).map(({ arrived }, i) => arrived - visits[i].arrived);
  expect([50, 50, 400 + 200, 100, 500].map((least, i) => gaps[i] >= least - 2)).toEqual(Array(5).fill(true));
});

test('--max-rate holds for all domains together', async () => {
  const sites = await Promise.all(range(3).map(() => loggedSite(() => ({ '/': '' }))));
  await crawl(...sites.map(({ origin }) => origin), '--max-rate', 3);
  const times = sites.flatMap(({ visits }) => visits.map(({ arrived }) => arrived)).sort((a, b) => a - b);
  // A request may take a while to arrive, so the bound is looser than a second.
  expect([times.length, times[5] - times[0] > 500]).toEqual([6, true]);
});

test.runIf(hasHistory)('a crawl of 0.1.0 that was killed during a request goes on', async () => {
  const { origin, paths } = await loggedSite(() => ({
    '/': links('/hangs', '/moves', '/fails'),
    '/hangs': (n) => (n === 1 ? new Promise(() => {}) : links('/beyond')),
    ...{ '/moves': moved('/beyond'), '/fails': [500], '/beyond': '' },
  }));
  const data = scratch();
  const args = [
    'crawl',
    origin,
    '--allow-private',
    '--delay',
    0,
    '--data',
    data,
    '--out',
    join(scratch(), 'old.jsonl'),
  ];
  const old = new Command(args, release('0.1.0'));
  await eventually('the request', () => paths().includes('/hangs'));
  old.child.kill('SIGKILL');
  await old.ended;
  expect(errorsOf(await crawl(origin, '--data', data))).toEqual({
    '/': null,
    '/hangs': null,
    '/moves': null,
    '/fails': 'HTTP 500',
    '/beyond': null,
  });
  expect(paths().filter((path) => path === '/')).toHaveLength(1);
});
