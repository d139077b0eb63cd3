import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { crawl, links } from '../support/applications/crawl.js';
import { demoWeb, site } from '../support/applications/web.js';
import { petrimesh } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

test('every way that a fetch can end gives one line, with its reason', async () => {
  const times = [];
  const elsewhere = await site(() => expect.unreachable('another site was crawled'));
  const html = { 'content-type': 'text/html' };
  const pages = {
    '/flaky': (response) => response.writeHead(times.push(performance.now()) < 3 ? 503 : 200, html).end(),
    '/reset': (response) => response.destroy(),
    '/zipped': (response) =>
      response.writeHead(200, { ...html, 'content-encoding': 'gzip' }).end(gzipSync('<title>Zipped</title>')),
    '/large': (response) => response.writeHead(200, html).end(`<title>Large</title>${'x '.repeat(2_500_000)}`),
    '/bomb': (response) =>
      response.writeHead(200, { ...html, 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(5e7))),
    '/image': (response) => response.writeHead(200, { 'content-type': 'image/png' }).end(links('/hidden')),
    '/away': (response) => response.writeHead(302, { location: elsewhere }).end(),
  };
  const origin = await site(({ url }, response) => {
    if (url.startsWith('/loop'))
      return response.writeHead(302, { location: `/loop?${Number(url.slice(6)) + 1}` }).end();
    const index = links(...Object.keys(pages), '/loop?0', '/%7aipped#top', '/x/../flaky', elsewhere, 'mailto:a@b.test');
    return pages[url] ? pages[url](response) : response.writeHead(200, html).end(index);
  });
  const lines = await crawl(origin);
  const line = (path) => lines.find(({ url }) => url === origin + path);
  expect(lines).toHaveLength(1 + 7 + 11);
  expect(line('/flaky')).toMatchObject({ status: 200, attempts: 3, error: null });
  expect([times[1] - times[0] >= 30, times[2] - times[1] >= 60]).toEqual([true, true]);
  expect(line('/reset')).toMatchObject({ status: null, attempts: 4, error: expect.stringMatching(/closed/) });
  expect([line('/zipped').title, line('/large').title]).toEqual(['Zipped', 'Large']);
  expect(line('/bomb')).toMatchObject({ attempts: 1, error: expect.stringMatching(/larger than/) });
  expect(line('/away')).toMatchObject({ status: 302, links: [`${elsewhere}/`] });
  expect(line('/loop?10').error).toBe('More than 10 redirects');
});

test('a page limit is exact on three partitions, and a depth limit is kept', FULL, async () => {
  const web = await demoWeb({ latencyMs: 0 });
  expect(await crawl(...web.seeds, '--max-pages', 50, '--partitions', 3)).toHaveLength(50);
  const paths = (await crawl(web.seeds[0], '--max-depth', 1)).map(({ url }) => new URL(url).pathname);
  expect(paths.sort()).toEqual(['/', '/broken', '/gone', '/moved', '/pages/1', '/pages/2']);
});

test("a proxy's password reaches the proxy, and neither the store, the output nor the log", async () => {
  const seen = [];
  const proxy = await site(({ url, headers }, response) =>
    response.end(String(seen.push([url, headers['proxy-authorization']]))),
  );
  const target = await site(() => expect.unreachable('the proxy was passed by'));
  const data = scratch();
  const file = scratchFile('proxies.txt', `${proxy.replace('//', '//me:hunter2@')}\nftp://me:hunter2@127.0.0.1:1\n`);
  const lines = await crawl(target, '--proxies', file, '--data', data);
  expect(seen).toEqual(['/robots.txt', '/'].map((path) => [target + path, `Basic ${btoa('me:hunter2')}`]));
  expect(lines.stderr).toMatch(/proxies.txt, line 2 is left out/);
  const stored = readdirSync(data).map((name) => readFileSync(join(data, name), 'latin1'));
  expect(stored.join('')).toContain(proxy);
  expect([...stored, JSON.stringify(lines), lines.stderr].join('')).not.toContain('hunter2');
});

describe('wrong input is refused before anything is fetched', () => {
  test.each([
    [() => [], /nothing to crawl/],
    [() => ['ftp://127.0.0.1/'], /Seed 1 is not a URL/],
    [(origin) => [origin], /127.0.0.1 is a private address. Pass --allow-private/],
    [() => ['--seeds', 'nowhere.txt'], /Cannot read nowhere.txt \(no such file\)/],
    [(origin) => [origin, '--allow-private', '--proxies', scratchFile('p.txt', '# none\n')], /no usable line/],
    [(origin) => [origin, '--allow-private', '--out', 'no/such/folder.jsonl'], /Cannot write/],
    [(origin) => [origin, '--allow-private', '--user-agent', 'a\r\nCookie: b'], /--user-agent is wrong/],
    [(origin) => [origin, '--allow-private', '--delay', 'soon'], /'soon' is invalid. Give a duration/],
  ])('%#', async (args, message) => {
    const origin = await site(() => expect.unreachable('it fetched'));
    expect(await petrimesh(['crawl', ...args(origin)])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  });
});
