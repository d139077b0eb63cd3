import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer as createProxy } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { crawl, links } from '../support/applications/crawl.js';
import { loggedSite, site } from '../support/applications/web.js';
import { petrimesh, readLines } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

test('an endless body, a stalled socket and a calendar each end at a limit, with the reason', FULL, async () => {
  function* endless() {
    for (;;) yield 'x'.repeat(10_000);
  }
  const origin = await site(({ url }, response) => {
    if (url === '/endless') Readable.from(endless()).pipe(response);
    else if (url === '/stalled') response.write('<html>');
    else response.end(url.startsWith('/day') ? links(`/day?${Number(url.slice(5)) + 1}`) : '');
  });
  const seeds = ['/endless', '/stalled', '/day?0'].map((path) => origin + path);
  const lines = await crawl(...seeds, '--max-bytes', '100KiB', '--timeout', '3s', '--attempts', 1, '--max-depth', 5);
  const reasons = lines.map(({ url, error, note }) => [url.slice(origin.length), error ?? note]);
  expect(Object.fromEntries(reasons.filter(([, reason]) => reason))).toEqual({
    '/endless': 'The page is larger than 102400 bytes',
    '/stalled': expect.stringMatching(/3000 ms|timed out/),
    '/day?5': 'Its links are beyond the depth limit of 5',
  });
});

test('patterns bound what is followed, and --max-time stops a crawl that can go on', FULL, async () => {
  const web = await loggedSite(() => ({ '/': links('/docs/a', '/docs/b.pdf', '/shop') }));
  const again = [web.origin, '--include', '/docs/', '--exclude', '\\.pdf$', '--data', scratch()];
  await crawl(...again);
  expect(web.paths()).toEqual(['/robots.txt', '/', '/docs/a']);
  const more = ['1', '2'].map((path) => `${web.origin}/${path}`);
  const ended = await petrimesh([
    'crawl',
    ...more,
    ...again,
    '--allow-private',
    '--port',
    0,
    '--delay',
    '1h',
    '--max-time',
    '1s',
  ]);
  expect(ended).toMatchObject({ status: 0, stdout: /^Out of time/ });
});

test.each([
  ['one process', []],
  ['two partitions', ['--partitions', 2]],
])('on %s, requests stop while the output waits to be written', FULL, async (_, flags) => {
  let requests = 0;
  const origin = await site((_, response) => response.end(links(`/${++requests}a`, `/${requests}b`)));
  const out = join(scratch(), 'pipe.jsonl');
  execFileSync('mkfifo', [out]);
  const args = ['crawl', origin, '--allow-private', '--port', 0, '--delay', 0, '--max-time', '2s', '--out', out];
  const ending = petrimesh([...args, ...flags, '--data', scratch()]);
  await eventually('a second with no request', async () => {
    const before = requests;
    await sleep(1000);
    return before > 0 && requests === before;
  });
  await readFile(out);
  expect(await ending).toMatchObject({ status: 0, stdout: /^Out of time/ });
});

test("the user's headers go to the seeds' sites, and not where those redirect", async () => {
  const other = await loggedSite(() => ({ '/': '' }));
  const web = await loggedSite(() => ({ '/': [302, { location: other.origin }] }));
  const lines = await crawl(web.origin, '--header', 'Authorization: Bearer hunter2');
  const sent = ({ visits }) => visits.map(({ headers }) => headers.authorization);
  expect([sent(web), sent(other)]).toEqual([Array(2).fill('Bearer hunter2'), [undefined, undefined]]);
  expect(JSON.stringify(lines) + lines.stderr).not.toContain('hunter2');
});

test('an international domain is asked for in its ASCII form, and a redirect to a private address is refused', async () => {
  const [asked, inner] = [[], await loggedSite(() => ({}))];
  const proxy = await site(({ url }, response) => {
    asked.push(url);
    response.writeHead(url.endsWith('/') ? 302 : 404, { location: inner.origin }).end();
  });
  const out = join(scratch(), 'out.jsonl');
  await petrimesh([
    'crawl',
    'http://BÜCHER.test',
    '--proxies',
    scratchFile('p.txt', proxy),
    '--delay',
    0,
    '--port',
    0,
    '--out',
    out,
  ]);
  expect([asked, inner.visits]).toEqual([['http://xn--bcher-kva.test/robots.txt', 'http://xn--bcher-kva.test/'], []]);
  expect(readLines(out).find(({ url }) => url.startsWith(inner.origin))).toMatchObject({
    error: /is a private address/,
  });
});

test('HTTPS is crawled if its certificate is trusted, through a proxy too, and fails with the reason if not', async () => {
  const cwd = scratch();
  const request =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', request.split(' '), { cwd, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(cwd, name)));
  const server = createServer({ key, cert }, (_, response) => response.end('<title>Safe</title>')).listen(
    0,
    '127.0.0.1',
  );
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const args = [
    'crawl',
    `https://127.0.0.1:${server.address().port}`,
    '--allow-private',
    '--delay',
    0,
    '--attempts',
    1,
    '--port',
    0,
    '--out',
    '-',
  ];
  expect((await petrimesh(args, { env: { NODE_EXTRA_CA_CERTS: join(cwd, 'cert') } })).json.title).toBe('Safe');
  expect(await petrimesh(args)).toMatchObject({ status: 1, stdout: /self.signed certificate/ });

  const passwords = new Set();
  const proxy = createProxy().listen(0, '127.0.0.1');
  proxy.on('connect', ({ headers }, socket) => {
    passwords.add(headers['proxy-authorization']);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(server.address().port, '127.0.0.1'), socket, () => {});
  });
  await once(proxy, 'listening');
  onTestFinished(() => void proxy.close());
  const proxies = scratchFile('p.txt', `me:p%40ss@127.0.0.1:${proxy.address().port}`);
  const env = { NODE_EXTRA_CA_CERTS: join(cwd, 'cert') };
  expect((await petrimesh([...args, '--proxies', proxies], { env })).json.title).toBe('Safe');
  expect([...passwords]).toEqual([`Basic ${btoa('me:p@ss')}`]);
});

test(
  'a proxy needs no connection for each site, and one that refuses its password costs no attempt',
  FULL,
  async () => {
    const sockets = new Set();
    const good = await site(({ socket }, response) => response.end(String(sockets.add(socket).size)));
    const locked = await site((_, response) => response.writeHead(407, { 'proxy-authenticate': 'Basic' }).end());
    const seeds = range(40).map((i) => `http://h${i}.test/`);
    const lines = await crawl(...seeds, '--proxies', scratchFile('p.txt', `${locked}\n${good}`));
    expect(lines.map(({ status, attempts }) => [status, attempts])).toEqual(Array(40).fill([200, 1]));
    expect(sockets.size).toBeLessThan(10);
  },
);
