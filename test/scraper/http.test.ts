import { once } from 'node:events';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { fetcher, socksServer, tcpServer, textOf } from '../support/applications/fetcher.js';
import { site } from '../support/applications/web.js';
import { range } from '../support/scratch.js';

const PAGE = range(500).join(' ');
const OK = 'HTTP/1.1 200 OK\r\n';
const LENGTH = `Content-Length: ${PAGE.length}\r\n`;
const CHUNKS = `${PAGE.length.toString(16)}\r\n${PAGE}\r\n0\r\n\r\n`;
const GZIP = gzipSync(PAGE);
const BOMB = Buffer.alloc(2 ** 20);

const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')));
const headed = (lines) => `${OK}${lines}${LENGTH}\r\n${PAGE}`;
function encoded(name, ...parts) {
  const body = join(...parts);
  return join(`${OK}Content-Encoding: ${name}\r\nContent-Length: ${body.length}\r\n\r\n`, body);
}

/** Each is sent on a connection that stays open, unless it is in a list. */
const ACCEPTED = {
  'bare LF': headed('').replaceAll('\r', ''),
  'large headers': headed(`X: ${'x'.repeat(250_000)}\r\n`),
  '1xx': `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nContent-Length: 5\r\n\r\n${headed('')}`,
  'space before a colon': headed('X-Served-By : old\r\n').replace('Length:', 'Length :'),
  'length twice': headed(LENGTH),
  'length as a list': `${OK}Content-Length: ${PAGE.length}, ${PAGE.length}\r\n\r\n${PAGE}`,
  'negative length': [`${OK}Content-Length: -5\r\n\r\n${PAGE}`],
  'odd lines': headed(`X: a\r\n b\r\nno colon\r\n${' '.repeat(200_000)}\r\n`),
  'no reason phrase': headed('').replace(' OK', ''),
  'chunks and a length': `${OK}Transfer-Encoding: identity, Chunked\r\nContent-Length: 3\r\n\r\n${CHUNKS}`,
  deflate: encoded('deflate', deflateSync(PAGE)),
  'raw deflate': encoded('deflate', deflateRawSync(PAGE)),
  'cut gzip': encoded('gzip', GZIP.subarray(0, -8)),
  'cut gzip, no length': [join(`${OK}Content-Encoding: gzip\r\n\r\n`, GZIP.subarray(0, -8))],
  'CR LF after gzip': encoded('gzip', GZIP, '\r\n'),
  'text after gzip': encoded('gzip', GZIP, '<!-- served from the cache -->'),
  'cut brotli': encoded('br', brotliCompressSync(PAGE, { finishFlush: 1 })),
  stacked: encoded('gzip, identity, BR', brotliCompressSync(GZIP)),
  'unknown coding': encoded('utf-8', PAGE),
};
const REFUSED = {
  'cut body': [[headed('').slice(0, -1)], /closed in the middle/],
  'cut chunks': [[`${OK}Transfer-Encoding: chunked\r\n\r\n${CHUNKS.slice(0, -5)}`], /closed in the middle/],
  'gzip cut by the connection': [[encoded('gzip', GZIP).subarray(0, -8)], /closed in the middle/],
  'the same, no length': [[join(`${OK}Content-Encoding: gzip\r\n\r\n`, GZIP.subarray(0, -99))], /not valid gzip/],
  'two lengths': [headed('Content-Length: 3\r\n'), /two different lengths/],
  'negative chunk': [`${OK}Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n-6\r\n`, /no valid size/],
  'endless trailers': [`${OK}Transfer-Encoding: chunked\r\n\r\n0\r\n${'a: b\r\n'.repeat(1e5)}`, /do not end/],
  'huge headers': [headed(`X: ${'x'.repeat(2 ** 18)}\r\n`), /headers are larger than 262144/],
  'endless 1xx': ['HTTP/1.1 100 Continue\r\n\r\n'.repeat(11_000), /headers are larger/],
  'not HTTP': ['SSH-2.0\r\n', /no status line/],
  'not gzip': [encoded('gzip', PAGE), /not valid gzip/],
  zstd: [encoded('zstd', PAGE), /zstd/],
  'raw bomb': [encoded('deflate', deflateRawSync(BOMB)), /larger than 100000/],
  'cut bomb': [encoded('gzip', gzipSync(BOMB).subarray(0, -8)), /larger than 100000/],
  'bomb before junk': [encoded('gzip', gzipSync(Buffer.alloc(100_001)), 'junk junk'), /larger than 100000/],
  'stacked bomb': [encoded('gzip, gzip', gzipSync(gzipSync(BOMB))), /larger than 100000/],
};

/** It also answers as a forwarding proxy would, since it reads only the last part of the target. */
const rawSite = (answers) =>
  tcpServer((socket) =>
    socket.on('data', (request) => {
      const answer = answers[/\/(\d+) HTTP/.exec(request)[1]];
      if (Array.isArray(answer)) socket.end(answer[0], 'latin1');
      else socket.write(answer, 'latin1');
    }),
  );

describe.each(['direct', 'forwarded', 'tunnelled'])('%s', (way) => {
  async function fetchAll(named) {
    const host = await rawSite(Object.values(named));
    const address = { direct: 'direct', forwarded: `http://${host}`, tunnelled: `socks5://${await socksServer()}` }[
      way
    ];
    const fetch = fetcher({ maxBodyBytes: 100_000 }, { address });
    const texts = {};
    for (const [i, name] of Object.keys(named).entries()) texts[name] = textOf(await fetch(`http://${host}/${i}`));
    return texts;
  }
  const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, each]) => [key, map(each)]));

  test('sloppy answers give their page', async () => {
    expect(await fetchAll(ACCEPTED)).toEqual(mapValues(ACCEPTED, () => PAGE));
  });

  test('cut, endless and oversized answers fail with the reason', async () => {
    expect(await fetchAll(mapValues(REFUSED, ([answer]) => answer))).toEqual(
      mapValues(REFUSED, ([, reason]) => expect.stringMatching(reason)),
    );
  });
});

test('header values keep their bytes', async () => {
  const host = await rawSite([headed('X-Town : K\xc3\xb6ln \xc3\xa0\r\n folded\r\n')]);
  const { answer } = await fetcher({ keepBodies: true })(`http://${host}/0`);
  expect(answer.headers[0]).toEqual(['x-town', 'K\xc3\xb6ln \xc3\xa0 folded']);
});

test('a connection is used again, but not after bytes that no request asked for', async () => {
  const sockets = [];
  const stray = `${OK}Content-Length: 5\r\n\r\nstray`;
  const answers = {
    '/surplus': headed('') + stray,
    '/no-content': `HTTP/1.1 204 No Content\r\nContent-Length: ${stray.length}\r\n\r\n`,
  };
  const host = await tcpServer((socket) => {
    sockets.push(socket);
    socket.on('data', (request) => socket.write(answers[String(request).split(' ')[1]] ?? headed('')));
  });
  const fetch = fetcher();
  const next = async () => [textOf(await fetch(`http://${host}/`)), sockets.length];
  expect([await next(), await next()]).toEqual(Array(2).fill([PAGE, 1]));
  expect(textOf(await fetch(`http://${host}/surplus`))).toBe(PAGE);
  expect(await next()).toEqual([PAGE, 2]);
  await fetch(`http://${host}/no-content`);
  expect(await next()).toEqual([PAGE, 3]);
  sockets[2].write(stray);
  await once(sockets[2], 'close');
  expect(await next()).toEqual([PAGE, 4]);
});

test.each(['direct', 'socks5', 'http'])('%s: a request that is given up closes its connection', async (way) => {
  const controller = new AbortController();
  const closed = [];
  const host = await tcpServer((socket) => {
    closed.push(once(socket, 'close'));
    socket.on('data', () => controller.abort());
  });
  const fetch = fetcher({}, { address: way === 'direct' ? way : `${way}://${host}` });
  expect(await fetch(`https://${host}/`, {}, controller.signal)).toMatchObject({ status: null });
  expect(await Promise.all(closed)).toHaveLength(1);
});

test('a SOCKS proxy gets the login and resolves the name', async () => {
  const url = `${(await site((_, response) => response.end('here'))).replace('127.0.0.1', 'a.test')}/`;
  const asked = [];
  const address = `socks5h://${await socksServer({ login: 'me:p:ss', asked })}`;
  vi.stubEnv('PETRIMESH_PROXY_RIGHT', 'me:p:ss');
  vi.stubEnv('PETRIMESH_PROXY_WRONG', 'me:hunter2');
  const fetch = fetcher({ allowPrivate: false }, { address, credential: 'RIGHT' });
  expect([textOf(await fetch(url)), textOf(await fetch(url)), asked]).toEqual(['here', 'here', ['a.test']]);
  expect(textOf(await fetch(url.replace('a.test', '127.0.0.1')))).toMatch(/private address/);
  const refused = await fetcher({}, { address, credential: 'WRONG' })(url);
  expect(refused).toMatchObject({ byProxy: 'surely', reason: expect.stringMatching(/another password/) });
  expect(refused.reason).not.toContain('hunter2');
});

test('a SOCKS proxy is blamed for its own faults, and not for a site that is down', async () => {
  const blame = async (host) => (await fetcher({}, { address: `socks5://${host}` })('http://a.test/')).byProxy;
  expect(await blame(await tcpServer((socket) => socket.write('HTTP/1.1 400 Bad Request\r\n\r\n')))).toBe('surely');
  expect(await blame(await socksServer({ reply: 2 }))).toBe('perhaps');
  expect(await blame(await socksServer({ reply: 5 }))).toBeUndefined();
});
