import { describe, expect, test } from 'vitest';
import { isPrivate, publicOnly } from '../../services/scraper/fetching/addresses.js';
import { readPage } from '../../services/scraper/reading/html.js';
import { normalise } from '../../services/scraper/reading/normalise.js';
import { siteOf } from '../../services/scraper/reading/scope.js';

test('a URL has one spelling, and its site takes in subdomains', () => {
  const spellings = ['HTTP://Example.TEST:80/a/../%7ekim%2f#top', 'http://me:secret@example.test/~kim%2F'];
  expect(spellings.map((text) => normalise(text))).toEqual(Array(2).fill('http://example.test/~kim%2F'));
  expect(['https://www.example.co.uk/', 'https://a.github.io/', 'http://127.0.0.1:81/'].map(siteOf)).toEqual([
    'example.co.uk',
    'a.github.io',
    '127.0.0.1:81',
  ]);
});

test('a page is read as a browser would read it', () => {
  const read = (body, contentType = 'text/html') =>
    readPage('http://a.test/x/', { body: Buffer.from(body), contentType, location: null, headers: [] }, 'petrimesh');
  expect(
    read('<title> Café\n &amp; bar</title><a href="b?c&amp;d"><base href="/y/"><svg><title>no</title></svg>'),
  ).toMatchObject({
    title: 'Café & bar',
    links: ['http://a.test/y/b?c&d'],
  });
  expect(read([...Buffer.from('<title>'), 0x93, 0xfa, 0x96, 0x7b], 'text/html; charset=Shift_JIS').title).toBe('日本');
  expect(read(Buffer.from('<title>Café</title>', 'latin1')).title).toBe('Café');
});

test('private addresses are known by their text, and by what a stand-in resolver answers', () => {
  expect(['127.0.0.1', '[::1]', '[::ffff:7f00:1]', 'app.localhost', '192.0.2.1', 'a.test'].map(isPrivate)).toEqual([
    true,
    true,
    true,
    true,
    false,
    false,
  ]);
  const errors = [];
  for (const address of ['127.0.0.1', '192.0.2.1']) {
    const resolver = (_name, _options, answer) => answer(null, [{ address, family: 4 }]);
    publicOnly(resolver)('a.test', { all: true }, (error) => errors.push(error?.message));
  }
  expect(errors).toEqual([expect.stringMatching(/a.test is a private address/), undefined]);
});

describe('an untidy page', () => {
  const read = (text, contentType = 'text/html', headers = []) =>
    readPage('http://a.test/x/', { body: Buffer.from(text, 'latin1'), contentType, location: null, headers }, 'bot');
  const late = `<!--${'x'.repeat(1500)}--><meta charset="windows-1251">`;

  test('may declare its charset late, unless a header has', () => {
    const page = `${late}<title>\xcc\xe8\xf0</title>`;
    expect([read(page).title, read(page, 'text/html; charset=latin1').title]).toEqual(['Мир', 'Ìèð']);
  });

  test.each([
    ['windows-1252', '<a href="/caf\xe9?q=caf\xe9#\xe9">', '/caf%C3%A9?q=caf%E9'],
    ['windows-1252', '<a href="/?q=&#1052;">', '/?q=%26%231052%3B'],
    ['shift_jis', '<a href="/?q=\x93\xfa">', '/?q=%93%FA'],
    ['utf-8', '<a href="/?q=&eacute;">', '/?q=%C3%A9'],
    ['unknown', `${late}<a href="/?q=&#1052;">`, '/?q=%CC'],
  ])('in %s has its queries in that charset (%#)', (charset, page, path) => {
    expect(read(page, `text/html; charset=${charset}`).links).toEqual([`http://a.test${path}`]);
  });

  test.each([
    ['0; url=/home', ['http://a.test/home']],
    [" 5 , URL = 'b c'junk", ['http://a.test/x/b%20c']],
    ['.5;next', ['http://a.test/x/next']],
    ['30', []],
    ['0; url=./', []],
    ['soon; url=/home', []],
    ['0; url=javascript:go()', []],
  ])('may refresh with %j', (content, follow) => {
    expect(read(`<meta http-equiv=Refresh content="${content}">`).follow).toEqual(follow);
    expect(read('', 'text/plain', [['refresh', content]]).follow).toEqual(follow);
  });
});
