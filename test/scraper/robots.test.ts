import { describe, expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { readPage } from '../../services/scraper/reading/html.js';
import { normalise } from '../../services/scraper/reading/normalise.js';
import { allows, readRobots } from '../../services/scraper/reading/robots.js';
import { readSitemap } from '../../services/scraper/reading/sitemap.js';
import { range } from '../support/scratch.js';

const AGENT = 'petrimesh/1.0';
const read = (text) => readRobots(Buffer.from(text), AGENT);
const allowed = (text, path) => allows(read(text).rules, normalise(`http://a.test${path}`));

test.each([
  ['Disallow: /*?f[c]=', '/p?f[c]=1', false],
  ['Disallow: /*?f[c]=', '/p?f%5bc%5D=1', false],
  ['Disallow: /%7Ekim', '/~kim', false],
  ['Disallow: /a%2Ab', '/a*b', false],
  ['Disallow: /a%2Ab', '/axb', true],
  ['Disallow: /a%2Fb', '/a/b', true],
  ['Disallow: /a%2fb', '/a%2Fb', false],
  ['Disallow: /*?', '/p?', false],
  ['Disallow: /*?', '/p', true],
  ['Disallow: /', '/robots.txt', true],
  ['Disallow: /ツ', '/%E3%83%84', false],
  ['Disallow: /p?to=https://b.test', '/p?to=https%3A%2F%2Fb.test', false],
  ['Disallow: /*.pdf$', '/a.pdf.pdf', false],
  ['Disallow: /*.pdf$', '/a.pdf?b', true],
  ['Disallow: /a%24', '/a$b', false],
  ['Disallow: /A', '/a', true],
  ['Disallow:', '/', true],
  ['Disallow: /a\nAllow: /a', '/a', true],
  ['Allow: /a\nDisallow: /a/b', '/a/b', false],
  ['Disallow: /\nAllow: /$', '/', true],
])('%j for %s allows: %s', (rules, path, expected) => {
  expect(allowed(`User-agent: *\n${rules}`, path)).toBe(expected);
});

test.each([
  [
    'another record between two agents',
    'User-agent: petrimesh\nCrawl-delay: 1\nSitemap: /s\nUser-agent: b\nDisallow: /',
    false,
  ],
  [
    'groups that merge',
    'User-agent: petrimesh\nDisallow: /x\nUser-agent: b\nAllow: /\nUser-agent: PetriMesh/2\nDisallow: /p',
    false,
  ],
  ['an empty group of our own', 'User-agent: *\nDisallow: /\n\nUser-agent: petrimesh', true],
  ['a name that only begins as ours', 'User-agent: petri\nUser-agent: petrimesh-news\nDisallow: /', true],
  ['a rule before any agent', 'Disallow: /\nUser-agent: *\nDisallow: /x', true],
  ['a BOM, CR, case, spaces and comments', '\ufeffUSER-AGENT :*  # all\r\r\tdisallow\t:  /p # no', false],
  ['a rule at 500 KiB', `User-agent: *\n${'#'.repeat(500 * 1024)}\nDisallow: /p\n${'#'.repeat(1e6)}`, false],
])('%s', (_, text, expected) => {
  expect(allowed(text, '/p')).toBe(expected);
});

test('wildcards match as a regular expression would, and many take no time', () => {
  const random = new Random(1);
  const word = (letters) =>
    `/${range(random.integer(0, 6))
      .map(() => random.pick(letters))
      .join('')}`;
  for (const _ of range(5000)) {
    const [pattern, path] = [word('ab*') + random.pick(['', '$']), word('ab')];
    expect(allowed(`User-agent: *\nDisallow: ${pattern}`, path), `${pattern} ${path}`).toBe(
      !new RegExp(`^${pattern.replaceAll('*', '.*')}`).test(path),
    );
  }
  expect(allowed(`User-agent: *\nDisallow: /${'*a'.repeat(500)}b`, `/${'a'.repeat(8000)}`)).toBe(true);
});

test('a Crawl-delay is that of our own group, and nonsense is ignored', () => {
  const delays = ['2', '0.5', '-1', 'soon', '1e9', ''].map(
    (value) => read(`User-agent: *\nCrawl-delay: ${value}`).crawlDelayMs,
  );
  expect(delays).toEqual([2000, 500, 0, 0, 0, 0]);
  expect(read('User-agent: b\nCrawl-delay: 9\nDisallow:\nUser-agent: *\nCrawl-delay: 1').crawlDelayMs).toBe(1000);
});

describe('links that may be followed', () => {
  const followed = (html, ...robotsTags) =>
    readPage(
      'http://a.test/',
      {
        body: Buffer.from(`${html}<a href="/p">`),
        contentType: null,
        location: null,
        headers: robotsTags.map((tag) => ['x-robots-tag', tag]),
      },
      AGENT,
    ).follow.length;

  test.each([
    [1, '<a rel="noopener NoFollow" href="/q">'],
    [1, '<a rel="nofollow" href="/p">'],
    [0, '<meta name="ROBOTS" content="noindex,nofollow">'],
    [0, '<meta name="petrimesh" content="none">'],
    [1, '<meta name="otherbot" content="nofollow"><meta name="robots" content="noindex, max-image-preview:none">'],
    [0, '', 'noarchive', 'nofollow'],
    [0, '', 'max-snippet: 5, nofollow'],
    [0, '', 'Petrimesh: none'],
    [1, '', 'otherbot: noindex, nofollow'],
  ])('%i with %j %j', (count, ...given) => {
    expect(followed(...given)).toBe(count);
  });
});

test('a sitemap is read as a search engine would', () => {
  const read = (text) => readSitemap('http://a.test/map', { body: Buffer.from(text), location: null });
  const xml = `\ufeff<?xml version="1.0"?><urlset><url><loc>\n http://a.test/a?x=1&y=2&amp;z </loc><image:image><image:loc>http://a.test/i</image:loc></image:image></url>
    <url><loc><![CDATA[http://a.test/é]]></loc></url></urlset>`;
  expect(read(xml)).toMatchObject({ pages: ['http://a.test/a?x=1&y=2&z', 'http://a.test/%C3%A9'], sitemaps: [] });
  expect(read('<s:sitemapindex><s:sitemap><s:loc>/more</s:loc></s:sitemap>').sitemaps).toEqual(['http://a.test/more']);
  expect(read('http://a.test/a\r\n\r\nhttp://a.test/b').pages).toHaveLength(2);
});
