import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readSitemap } from '../../services/scraper/reading/sitemap.js';
import { fetcher } from '../support/applications/fetcher.js';
import { site } from '../support/applications/web.js';
import { range } from '../support/scratch.js';

const [A, B] = ['http://a.test/a', 'http://a.test/b'];
const urlset = (...urls) => `<urlset>${urls.map((url) => `<url><loc>${url}</loc></url>`).join('')}</urlset>`;
const MAP = `<?xml version="1.0"?>${urlset(A, B)}`;
const RSS = `<rss version="2.0"><channel><link>http://a.test/</link><item><guid>http://a.test/?p=1</guid><link>${A}</link></item>
  <item><guid>${B}</guid></item><item><guid isPermaLink="false">http://a.test/id</guid></item></channel></rss>`;
const ATOM = `<feed><link href="/"/><entry><link rel="edit" href="/edit"/><link href="${A}"/></entry>
  <entry><link rel="alternate" href="${B}"/></entry></feed>`;
const SITEMAP = { kind: 'sitemap' };
const SEED = { depth: 0 };

async function served(body, target, { type = 'application/xml', path = '/map', ...settings } = {}) {
  const origin = await site((_, response) => response.writeHead(200, { 'content-type': type }).end(body));
  return fetcher(settings)(origin + path, target);
}

test.each(
  Object.entries({
    RSS,
    Atom: ATOM,
    'RSS 1.0': `<rdf:RDF xmlns="http://purl.org/rss/1.0/"><item><link>${A}</link></item><item><link>${B}</link></item></rdf:RDF>`,
    'text before XML': `Warning: no cache in /var/www on line 3\n${MAP}`,
    'markup before XML': `<br><b>Notice</b>: a < "b\n${MAP}`,
    'UTF-16': Buffer.from(`\ufeff${MAP}`, 'utf16le'),
    gzip: gzipSync(MAP),
  }),
)('%s lists its pages, as a sitemap and as a seed', async (_, body) => {
  for (const target of [SITEMAP, SEED]) {
    const { answer } = await served(body, target);
    expect([readSitemap('http://a.test/', answer), answer.body.length]).toEqual([
      { pages: [A, B], sitemaps: [], error: null },
      0,
    ]);
  }
});

test.each([
  ['', [], /lists no URL/],
  ['<html><a href="/a">Not found</a>', [], /lists no URL/],
  [urlset('', 'mailto:a@a.test'), [], /lists no URL/],
  [MAP.slice(0, MAP.lastIndexOf('/b')), [A], /ends in the middle/],
  [`<urlset>${'<a>'.repeat(300)}`, [], /nested/],
])('a sitemap that is not all usable says why (%#)', async (body, pages, error) => {
  expect((await served(body, SITEMAP)).answer.listed).toMatchObject({ pages, error: expect.stringMatching(error) });
});

test('a sitemap may have 50 MiB unless --max-bytes is lowered, and what it lists fits in a token', async () => {
  const padded = (mib) => MAP.replace('</url>', `<caption>${'x'.repeat(mib * 2 ** 20)}</caption></url>`);
  expect((await served(padded(49), SITEMAP)).answer.listed.pages).toEqual([A, B]);
  const { answer } = await served(gzipSync(padded(9)), SEED, { type: 'application/gzip', path: '/map.xml.gz' });
  expect(answer.listed.pages).toEqual([A, B]);
  expect((await served(gzipSync(padded(50)), SITEMAP)).reason).toMatch(/larger than 52428800/);
  expect((await served(padded(1), SITEMAP, { maxBodyBytes: 1000 })).reason).toMatch(/larger than 1000/);
  const long = await served(urlset(...range(9000).map((i) => `${A}/${i}/${'x'.repeat(1900)}`)), SITEMAP);
  expect(long.answer.listed.error).toMatch(/Only its first 8\d\d\d URLs/);
});

test('only a seed that is a sitemap lists pages', async () => {
  const pagesOf = async (...args) => (await served(...args)).answer.listed?.pages;
  expect(await pagesOf(MAP, SEED, { type: 'text/html' })).toEqual([A, B]);
  expect(await pagesOf(`${A}\r\n${B}`, SEED, { type: 'text/plain', path: '/sitemap.txt' })).toEqual([A, B]);
  expect(await pagesOf(`<html><feed>${ATOM}`, SEED, { type: 'text/html' })).toBeUndefined();
  expect(await pagesOf('<catalog>large</catalog>', SEED, { maxBodyBytes: 10 })).toBeUndefined();
  expect(await pagesOf(MAP, { depth: 1 })).toBeUndefined();
  const { answer } = await served(MAP, SEED, { keepBodies: true });
  expect([String(answer.body), answer.listed.pages]).toEqual([MAP, [A, B]]);
});
