import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { WARCParser } from 'warcio';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite } from '../support/applications/web.js';
import { petrimesh } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const HOME = `<title>=1+1, "café"</title><h1> A  <b>lamp</b></h1><i data-n="1"></i><i data-n="2"></i>${links('/cheap', '/bad')}`;

const shop = () =>
  loggedSite(() => ({
    '/': [200, { 'content-encoding': 'gzip', 'set-cookie': 'id=hunter2' }, gzipSync(HOME)],
    '/cheap': `<p>free</p>${links('/dear')}`,
    '/dear': '<p>12.5</p>',
    '/bad': [500],
  }));

async function crawlTo(name, ...args) {
  const out = join(scratch(), name);
  const ended = await petrimesh([
    'crawl',
    ...args,
    '--allow-private',
    '--delay',
    0,
    '--attempts',
    1,
    '--port',
    0,
    '--out',
    out,
  ]);
  expect(ended).toMatchObject({ status: 0, stdout: /By status[\s\S]*By host[\s\S]*1 × HTTP 500/ });
  return out;
}

test('CSV has a row for each page and a column for each field, and no cell is a formula', async () => {
  const web = await shop();
  const out = await crawlTo('pages.CSV', web.origin, '--field', 'name=h1', '--field', 'sizes[]=i@data-n');
  const rows = parse(readFileSync(out), { columns: true, bom: true });
  expect(readFileSync(out, 'utf8')).toMatch(/^\ufeffurl,/);
  expect(rows).toHaveLength(4);
  expect(rows[0]).toMatchObject({ title: `'=1+1, "café"`, 'data.name': 'A lamp', 'data.sizes': '["1","2"]' });
});

test.each(['pages.warc', 'pages.warc.gz'])(
  '%s has a record for each page, with its body and no cookie',
  async (name) => {
    const web = await shop();
    const records = [];
    for await (const record of new WARCParser(createReadStream(await crawlTo(name, web.origin)))) {
      const cookie = record.httpHeaders?.headers.get('set-cookie') ?? null;
      records.push({ type: record.warcType, url: record.warcTargetURI, cookie, text: await record.contentText() });
    }
    expect(records.map(({ type }) => type).sort()).toEqual([
      'metadata',
      'response',
      'response',
      'response',
      'warcinfo',
    ]);
    expect(records[1]).toEqual({ type: 'response', url: `${web.origin}/`, cookie: null, text: HOME });
  },
);

test.each([[[]], [['--partitions', 3]]])("the user's extractor and schema, with %j", FULL, async (flags) => {
  const extractor = scratchFile(
    'prices.ts',
    `export const schema = { '~standard': { version: 1, vendor: 'test', validate: (value: { price: number | null }) =>
       value.price === null ? { issues: [{ path: ['price'], message: 'no number' }] } : { value } } };
     export default (page: { select(selector: string): string | null }) => {
       if (page.select('h1')) throw new Error('not a product');
       return { price: Number(page.select('p')) };
     };`,
  );
  const lines = await crawl((await shop()).origin, '--extractor', extractor, '--attempts', 1, ...flags);
  expect(Object.fromEntries(lines.map(({ url, error, data }) => [new URL(url).pathname, error ?? data]))).toEqual({
    '/': 'The extractor failed: not a product',
    '/cheap': 'The data is invalid: price: no number',
    '/dear': { price: 12.5 },
    '/bad': 'HTTP 500',
  });
});

test.each([
  [['--field', 'h1'], /write it as name=selector/],
  [['--field', 'a=p['], /The field 'a=p\[' is wrong/],
  [['--extractor', 'nowhere.ts'], /Cannot load the extractor/],
  [['--include', '('], /--include is wrong/],
  [['--domain', 'a.test'], /HOST=DELAY/],
  [['--header', 'Host: hunter2'], /--header is wrong/],
  [['--out', 'pages.xlsx'], /format that is not written/],
  [['--retry-failed'], /needs the earlier crawl/],
])('%j is refused before anything is fetched', async (args, stderr) => {
  const web = await shop();
  expect(await petrimesh(['crawl', web.origin, '--allow-private', ...args])).toMatchObject({ status: 2, stderr });
  expect(web.visits).toEqual([]);
});
