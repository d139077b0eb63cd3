/** Whole crawls of sites with faults: what a browser would show is crawled, and what is missing is said. */
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { crawl, links } from '../support/applications/crawl.js';
import { tcpServer } from '../support/applications/fetcher.js';
import { loggedSite } from '../support/applications/web.js';
import { petrimesh } from '../support/command.js';
import { range, scratch, scratchFile } from '../support/scratch.js';

const byPath = (lines) => Object.fromEntries(lines.map((line) => [new URL(line.url).pathname, line]));
const refresh = (content) => `<meta http-equiv="refresh" content="${content}">`;

test('a kept connection that the server has closed earns one more try, and a page that ends connections still fails', async () => {
  const body = links('/a', '/b', '/fatal', '/c');
  const asked = [];
  const host = await tcpServer((socket) =>
    socket.once('data', (request) => {
      const path = String(request).split(' ')[1];
      asked.push(path);
      if (path === '/fatal') return socket.destroy();
      socket.write(`HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
      socket.once('data', () => (asked.length % 2 ? socket.end() : socket.resetAndDestroy()));
    }),
  );
  const page = { status: 200, error: null };
  expect(byPath(await crawl(`http://${host}/`, '--attempts', 1))).toMatchObject({
    ...{ '/': page, '/a': page, '/b': page, '/c': page },
    '/fatal': { status: null, error: 'The connection was closed with no answer' },
  });
  expect(asked.sort()).toEqual(['/', '/a', '/b', '/c', '/fatal', '/robots.txt']);
});

test('a site may test for cookies with refreshes, and one that reloads for ever is asked twice', async () => {
  const needs =
    (name, headers, body) =>
    (_, { cookie }) =>
      cookie?.includes(`${name}=1`) ? '<title>In</title>' : [200, headers, body];
  const web = await loggedSite(() => ({
    '/': links('/named', '/bare', '/header', '/round', '/ticker', '/plain'),
    '/named': needs('a', { 'set-cookie': 'a=1' }, refresh('0; url=/named')),
    '/bare': needs('b', { 'set-cookie': 'b=1' }, refresh('1')),
    '/header': needs('c', { 'set-cookie': 'c=1', refresh: '0' }, ''),
    '/round': needs('d', {}, refresh('0; url=/set')),
    '/set': [200, { 'set-cookie': 'd=1' }, refresh('0; url=/round')],
    '/ticker': (times) => [200, { 'set-cookie': `t=${times}` }, refresh('5')],
    '/plain': refresh('5'),
  }));
  const lines = await crawl(web.origin);
  const inside = lines.filter(({ title }) => title === 'In');
  expect(Object.keys(byPath(inside)).sort()).toEqual(['/bare', '/header', '/named', '/round']);
  expect(lines.map(({ error }) => error)).toEqual(Array(8).fill(null));
  expect(['/ticker', '/plain'].map((path) => web.paths().filter((each) => each === path).length)).toEqual([2, 1]);
});

test('a page says what it lacks', async () => {
  const web = await loggedSite(() => ({
    '/': links('/nowhere', '/choices', '/cut', '/long', '/icon'),
    '/nowhere': [302],
    '/choices': [300, {}, links('/chosen')],
    '/chosen': links(`data:text/plain,${'x'.repeat(9000)}`),
    '/cut': [200, { 'content-encoding': 'gzip' }, gzipSync(`<title>Cut</title>${range(5000)}`).subarray(0, 1500)],
    '/long': links(`/?${'x'.repeat(9000)}`, '/'),
    '/icon': '<svg><title>Icon</title></svg><svg/><title>Page</title>',
  }));
  expect(byPath(await crawl(web.origin))).toMatchObject({
    '/nowhere': { status: 302, error: 'It is a redirect that names no target' },
    '/choices': { status: 300, error: null },
    '/chosen': { status: 200, note: null },
    '/cut': { title: 'Cut', note: expect.stringContaining('stops short') },
    '/long': { links: [`${web.origin}/`], note: expect.stringContaining('too long') },
    '/icon': { title: 'Page' },
  });
});

test('an archive says which answers it lacks', async () => {
  const web = await loggedSite(() => ({ '/': '<h1>Home</h1>' }));
  const [data, warc] = [scratch(), join(scratch(), 'late.warc')];
  await crawl(web.origin, '--data', data);
  const late = await petrimesh(['crawl', web.origin, '--allow-private', '--port', 0, '--data', data, '--out', warc]);
  expect(late.stderr).toContain('The archive lacks the answers of 1 page(s)');
  const { stdout } = await petrimesh(['extract', warc, '--field', 'name=h1']);
  expect(JSON.parse(stdout).note).toMatch(/^Its answer is not in the archive/);
});

test('a crawl that runs out of proxies names the fault, and goes on with another list', async () => {
  const refusing = await tcpServer((socket) => socket.end('HTTP/1.1 407 No\r\nProxy-Authenticate: Basic\r\n\r\n'));
  const flags = ['http://a.test/', '--attempts', 1, '--data', scratch(), '--proxies'];
  const out = ['--port', 0, '--out', join(scratch(), 'out.jsonl')];
  const { stderr } = await petrimesh(['crawl', ...out, ...flags, scratchFile('proxies', refusing)]);
  expect(stderr).toContain(`Proxy http://${refusing}: it wants another password`);
  const working = await loggedSite(() => ({ 'http://a.test/': '<title>A</title>' }));
  const lines = await crawl(...flags, scratchFile('proxies', working.origin));
  expect([lines[0].title, lines.stderr]).toEqual(['A', expect.not.stringContaining('initial tokens')]);
});
