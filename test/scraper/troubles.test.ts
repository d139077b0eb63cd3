/**
 * Sites and proxies that misbehave, and crawls that are resumed with other flags.
 *
 * @module-tag full
 */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { readSitemap } from '../../services/scraper/reading/sitemap.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite, site } from '../support/applications/web.js';
import { Command, petrimesh, readLines } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';

const proxies = (...addresses) => ['--proxies', scratchFile('p.txt', addresses.join('\n'))];
const byPath = (lines, pick) => Object.fromEntries(lines.map((line) => [new URL(line.url).pathname, pick(line)]));

test('a proxy that refuses or resets everything neither switches robots.txt off nor fails the site', async () => {
  const asked = [];
  const good = await site(({ url }, response) => response.end(asked.push(url) && 'User-agent: *\nDisallow: /'));
  const refusing = await site((_, response) => response.writeHead(403).end());
  const resetting = await site(({ socket }) => socket.destroy());
  const lines = await crawl('http://a.test', ...proxies(refusing, resetting, good));
  expect([asked, lines[0].error]).toEqual([['http://a.test/robots.txt'], 'Disallowed by robots.txt']);
});

test("each user of one proxy is a proxy, a site's own 407 ends, and a dot at a host's end is no other host", async () => {
  const users = new Set();
  const proxy = await site(({ url, headers }, response) => {
    users.add(atob(headers['proxy-authorization'].slice(6)));
    response.writeHead(url.endsWith('/a') ? 407 : 200).end(links('/a', '/b', 'http://a.test./b'));
  });
  const lines = await crawl(
    'http://a.test',
    ...proxies(...['x', 'y'].map((user) => proxy.replace('//', `//${user}:p@`))),
  );
  expect([...users].sort()).toEqual(['x:p', 'y:p']);
  expect(lines.map(({ url, attempts }) => `${url} ${attempts}`).sort()).toEqual([
    ...['http://a.test/ 1', 'http://a.test/a 4', 'http://a.test/b 1'],
  ]);
});

test('a crawl goes on once its proxy has the right password, and not without its proxies', async () => {
  const proxy = await site(({ headers }, response) => {
    const known = headers['proxy-authorization'] === `Basic ${btoa('me:right')}`;
    response.writeHead(known ? 200 : 407, { 'proxy-authenticate': 'Basic' }).end();
  });
  const again = ['crawl', 'http://a.test', '--data', scratch(), '--port', 0, '--delay', 0, '--attempts', 1];
  const as = (password) => [...again, '--backoff', '1h', ...proxies(proxy.replace('//', `//me:${password}@`))];
  expect(await petrimesh(as('wrong'))).toMatchObject({ status: 1, stdout: /^Out of proxies/ });
  expect(await petrimesh(again)).toMatchObject({ status: 2, stderr: /Give --proxies again/ });
  expect(await petrimesh(as('right'))).toMatchObject({ status: 0, stdout: /^Finished: 1 URLs/ });
});

test('deep markup, an unknown charset, a redirect to itself and a last Retry-After of a day hold nothing up', async () => {
  const web = await loggedSite(() => ({
    '/robots.txt': `Sitemap: ${web.origin}/korean\n#${'x'.repeat(3e6)}`,
    '/': links('/deep', '/korean', '/self', '/z'),
    '/deep': `<h1>Top</h1>${'<div>'.repeat(400_000)}${links('/below')}`,
    '/korean': '<meta charset="iso-2022-kr"><title>Read</title>',
    '/self': [302, { location: '/self' }],
    '/below': links('/busy'),
    '/busy': [429, { 'retry-after': 86_400 }],
  }));
  const lines = await crawl(web.origin, '--attempts', 1, '--field', 'head=h1', '--max-bytes', '2MiB');
  expect(byPath(lines, ({ title, data, error }) => error ?? title ?? data.head)).toMatchObject({
    '/deep': 'Top',
    '/korean': 'Read',
    '/self': expect.stringMatching(/redirects to itself/),
    '/busy': 'HTTP 429',
  });
});

test('a Retry-After counts although its body never ends, and robots.txt outlasts a longer gap', async () => {
  const times = [];
  const origin = await site(({ url }, response) => {
    if (url === '/' && times.push(performance.now()) === 1) response.writeHead(429, { 'retry-after': 1 }).write('x');
    else response.end();
  });
  const lines = await crawl(origin, '--delay', '500ms', '--robots-ttl', '400ms');
  expect(lines).toMatchObject([{ status: 200, attempts: 2 }]);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
});

test('a sitemap that fails is listed, and can be retried; one of the largest size is read whole', async () => {
  let mended = false;
  const web = await loggedSite(() => ({
    '/robots.txt': `Sitemap: ${web.origin}/map`,
    '/map': mended ? `${web.origin}/listed` : [503],
    '/': '',
  }));
  const failures = join(scratch(), 'failed.jsonl');
  const again = ['--data', scratch(), '--attempts', 1, '--failures', failures];
  expect(await crawl(web.origin, ...again)).toHaveLength(1);
  expect(readLines(failures)).toMatchObject([{ url: `${web.origin}/map`, error: 'HTTP 503' }]);
  mended = true;
  expect(byPath(await crawl('--retry-failed', ...again), ({ status }) => status)).toEqual({ '/': 200, '/listed': 404 });
  expect(readLines(failures).map(({ url }) => url)).toEqual([`${web.origin}/listed`]);

  const read = (count) => {
    const body = Buffer.from(
      range(count)
        .map((i) => `http://a.test/${'x'.repeat(100)}${i}\n`)
        .join(''),
    );
    const { pages, error } = readSitemap('http://a.test/map', { status: 200, location: null, body });
    return [pages.length, error];
  };
  expect([read(50_000), read(50_001)]).toEqual([
    [50_000, null],
    [50_000, 'Only its first 50000 URLs were taken'],
  ]);
});

test('an outage does not replace a stored page, and a Crawl-delay that is withdrawn ends', async () => {
  let robots: unknown = 'User-agent: *\nCrawl-delay: 0.2';
  const web = await loggedSite(() => ({ '/robots.txt': robots, '/': '<title>Kept</title>', '/a': meet, '/b': meet }));
  let open = 0;
  const meet = async () => {
    open++;
    await eventually('two requests were open at once', () => open === 2);
    return '';
  };
  const again = ['--data', scratch(), '--attempts', 1, '--recrawl', '700ms', '--robots-ttl', '300ms'];
  await crawl(web.origin, ...again);
  robots = [503];
  await sleep(700);
  expect(await crawl(web.origin, ...again)).toMatchObject([{ status: 200, title: 'Kept', error: null }]);
  expect(web.paths().at(-1)).toBe('/robots.txt');
  robots = '';
  await sleep(500);
  const lines = await crawl(`${web.origin}/a`, `${web.origin}/b`, ...again.slice(0, 4), '--concurrency', 2);
  expect(byPath(lines, ({ status }) => status)).toEqual({ '/': 200, '/a': 200, '/b': 200 });
});

test('a new --exclude holds for URLs that wait already', async () => {
  const web = await loggedSite(() => ({ '/': links('/logout'), '/logout': [503] }));
  const again = [web.origin, '--data', scratch(), '--backoff', '1s', '--attempts', 20];
  await crawl(...again, '--max-time', '700ms');
  web.visits.length = 0;
  const lines = await crawl(...again, '--exclude', 'logout');
  expect(web.paths()).not.toContain('/logout');
  expect(lines.at(-1).error).toBe('Excluded since it was found');
});

test('a name that resolves to a private address is not connected to', async () => {
  const inner = await loggedSite(() => ({ '/': '' }));
  const resolver = scratchFile(
    'resolver.mjs',
    `import dns from 'node:dns';
    import { syncBuiltinESMExports } from 'node:module';
    const { lookup } = dns;
    dns.lookup = (_, ...rest) => lookup('127.0.0.1', ...rest);
    syncBuiltinESMExports();`,
  );
  const args = ['crawl', inner.origin.replace('127.0.0.1', 'inner.test'), '--delay', 0, '--port', 0, '--out', '-'];
  const env = { NODE_OPTIONS: `--import ${resolver}` };
  expect((await petrimesh(args, { env })).json.error).toMatch(/inner.test is a private address/);
  expect(inner.visits).toEqual([]);
  expect((await petrimesh([...args, '--allow-private'], { env })).json.status).toBe(200);
});

test.each([
  [['--delay', 2], /with its unit/],
  [['--out', 'x.csv', '--failures', './x.csv'], /the same file/],
  [['--retry-failed', '--data', 'typo'], /needs the earlier crawl/],
  [['--proxies', 'http://me:hunter2@proxy.test'], /^petrimesh: Cannot read http:\/\/…@proxy.test/],
])('%j is refused', async (flags, stderr) => {
  expect(await petrimesh(['crawl', 'http://a.test', ...flags])).toMatchObject({ status: 2, stderr });
});

test('a crawl is not finished while a pause holds its links', async () => {
  const out = join(scratch(), 'out.jsonl');
  const pauses = async (method) => fetch(`${await command.url()}/v1/nets/crawl/pauses?transition=discover`, { method });
  const home = async () => (await pauses('PUT')).ok && links('/next');
  const web = await loggedSite(() => ({ '/': home, '/next': 'x' }));
  const command = new Command(['crawl', web.origin, '--allow-private', '--port', 0, '--delay', 0, '--out', out]);
  await eventually('the first page was asked for', () => web.paths().includes('/'));
  await Promise.race([command.ended, sleep(2000)]);
  expect(command.stdout).toBe('');
  await pauses('DELETE');
  await command.ended;
  expect(readLines(out).map(({ url }) => url)).toEqual([`${web.origin}/`, `${web.origin}/next`]);
});

test('pages are fetched although robots.txt expires sooner than the whole backlog could be vetted again', async () => {
  const origin = await site((_, response) => response.end());
  const seeds = scratchFile(
    'seeds',
    range(2000)
      .map((i) => `${origin}/${i}`)
      .join('\n'),
  );
  expect(await crawl('--seeds', seeds, '--robots-ttl', '250ms')).toHaveLength(2000);
});
