import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, gunzipSync, gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { textFor } from '../../services/scraper/commands/formats.js';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite } from '../support/applications/web.js';
import { petrimesh } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';

const HTML = { 'content-type': 'text/html' };
const HOME = `<title>Crème</title><h1>Home</h1>${links('/moved', '/br', '/gone', '/bad')}`;
const sent = (value) => Buffer.from(value).toString('latin1');

const shop = () =>
  loggedSite(() => ({
    '/': [200, { ...HTML, 'content-encoding': 'gzip', 'x-town': sent('Köln'), link: ['<a>', '<b>'] }, gzipSync(HOME)],
    '/moved': [301, { location: sent('/köln') }],
    '/k%C3%B6ln': [200, { 'content-type': ['text/html', 'text/html'] }, '<h1>Köln</h1>'],
    '/br': [200, { ...HTML, 'content-encoding': 'br' }, brotliCompressSync('<h1>Brotli</h1>')],
    '/gone': [404, HTML, '<title>Gone</title>'],
    '/bad': [500],
  }));

const sorted = (lines) => lines.toSorted((a, b) => a.url.localeCompare(b.url));

test('extract gives from a WARC what the crawl gives, and the WARC has the headers as they were sent', async () => {
  const web = await shop();
  const [warc, out, data] = [join(scratch(), 'pages.warc.gz'), join(scratch(), 'pages.json'), scratch()];
  const flags = [web.origin, '--attempts', 1, '--data', data, '--field', 'name=h1'];
  await petrimesh(['crawl', ...flags, '--allow-private', '--delay', 0, '--port', 0, '--out', warc]);
  const crawled = await crawl(...flags);
  const asked = web.visits.length;
  expect(await petrimesh(['extract', warc, '--field', 'name=h1', '--out', out])).toMatchObject({ status: 0 });
  expect(JSON.parse(readFileSync(out, 'utf8'))).toEqual([...crawled]);
  expect([crawled.length, web.visits.length]).toEqual([6, asked]);

  const bytes = gunzipSync(readFileSync(warc));
  expect(bytes.toString()).toContain('x-town: Köln\r\nlink: <a>\r\nlink: <b>\r\n');
  expect(bytes.toString()).not.toContain('content-type: text/html\r\ncontent-type');
  expect(bytes.toString()).toContain(`Payload-Digest: sha256:${createHash('sha256').update(HOME).digest('hex')}`);

  const cut = await petrimesh(['extract', scratchFile('cut.warc', bytes.subarray(0, -20)), '--out', `${out}l`]);
  expect([cut.status, cut.stderr, existsSync(`${out}l`)]).toEqual([2, expect.stringMatching(/cut short/), false]);
});

test("extract reads wget's WARC, with chunked and compressed bodies", async () => {
  const web = await shop();
  const folder = scratch();
  const urls = ['/', '/br', '/gone', '/robots.txt'].map((path) => web.origin + path);
  await new Promise((done) => execFile('wget', ['--no-proxy', '--warc-file=w', ...urls], { cwd: folder }, done));
  const warc = join(folder, 'w.warc.gz');
  expect(gunzipSync(readFileSync(warc)).toString()).toMatch(/Transfer-Encoding: chunked/i);
  const { stdout } = await petrimesh(['extract', warc, '--field', 'name=h1', '--format', 'json']);
  expect(sorted(JSON.parse(stdout))).toMatchObject([
    { title: 'Crème', data: { name: 'Home' }, error: null },
    { data: { name: 'Brotli' } },
    { status: 404, title: null, error: 'HTTP 404' },
  ]);
});

test('CSV has a row for each item, and no BOM on stdout', async () => {
  const page = (url, items) => ({ url, links: ['x'], fetchedAt: 0, data: JSON.stringify({ items }) });
  const pages = [page('a', [{ n: '1' }, { n: '2' }]), page('b', [])];
  const csv = await buffer(textFor('-', 'csv', pages, { fields: ['n=b'], item: 'li' }));
  expect(parse(csv, { columns: true }).map((row) => [row.url, row['data.n'], row.links])).toEqual([
    ['a', '1', 'x'],
    ['a', '2', ''],
    ['b', '', 'x'],
  ]);
});
