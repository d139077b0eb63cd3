import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { expect, test } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { JetStreamRegistry } from '../../libs/backends/jetstream/registry.js';
import { Access } from '../../services/gateway/access.js';
import yard from '../nets/yard.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { served } from '../support/gateway.js';
import { ownNats } from '../support/nats.js';
import { ROUTES } from '../support/routes.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';

const TOKENS = { read: 'r'.repeat(16), write: 'w'.repeat(16), admin: 'a'.repeat(16) };
const OPTIONS = { readToken: `${'o'.repeat(16)}, ${TOKENS.read}`, writeToken: TOKENS.write, adminToken: TOKENS.admin };

/** fetch would not send a Host of our choosing. */
const statusOf = (url, method, headers = {}) =>
  new Promise((resolve) => request(url, { method, headers }, (answer) => resolve(answer.resume().statusCode)).end());

test('each route needs its role, and what admins do is logged without their token', async () => {
  const { url, api, lines } = await served(yard, OPTIONS);
  const routes = [
    ...ROUTES.map(({ method, path }) => [method, api.base + path.replace(/:\w+/g, 'x')]),
    ...['/metrics', '/v1/nets'].map((path) => ['GET', url + path]),
  ];
  const least = {};
  for (const [method, address] of routes) {
    const as = (token) => statusOf(address, method, { authorization: `Bearer ${token}` });
    expect([await statusOf(address, method), await as('wrong'.repeat(4))]).toEqual([401, 401]);
    const statuses = [await as(TOKENS.read), await as(TOKENS.write), await as(TOKENS.admin)];
    least[`${method} ${address.replace(api.base, '')}`] =
      Object.keys(TOKENS)[statuses.findIndex((status) => status !== 403)];
  }
  const roleFor = (route) =>
    /^GET (?!\/backup)/.test(route)
      ? 'read'
      : /^\w+ \/(places|wants|publications|taints)/.test(route)
        ? 'write'
        : 'admin';
  expect(least).toEqual(Object.fromEntries(Object.keys(least).map((route) => [route, roleFor(route)])));
  for (const path of ['/', '/healthz', '/readyz', '/openapi.json']) expect(await statusOf(url + path, 'GET')).toBe(200);
  const pauses = await eventually(
    'it was logged',
    () => lines.filter(({ audit }) => audit?.method === 'PUT' && audit.url.endsWith('/pauses'))[4],
  );
  expect(pauses.audit).toMatchObject({ status: 200, ip: '127.0.0.1', caller: /^admin token \w{8}$/ });
  expect(JSON.stringify(lines)).not.toMatch(/r{16}|w{16}|a{16}/);
});

test('without tokens it answers no page of another origin, and no name but its own', async () => {
  const { url, api } = await served(yard);
  const pause = (headers) => statusOf(`${api.base}/pauses`, 'PUT', headers);
  for (const headers of [
    { origin: 'http://other.test' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { host: 'rebound.test', origin: 'http://rebound.test' },
  ])
    expect(await pause(headers)).toBe(403);
  expect(await api.get('/pauses')).toEqual({ pauses: [] });
  expect([await pause({ origin: url, 'sec-fetch-site': 'same-origin' }), await pause({ host: 'localhost:1' })]).toEqual(
    [200, 200],
  );
});

test('it listens beyond loopback only with tokens, or if it is told to', () => {
  for (const host of ['0.0.0.0', '::', '192.0.2.1', '127.0.0.1.test'])
    expect(() => new Access({}, host)).toThrow(/Set PETRIMESH_ADMIN_TOKEN/);
  expect([new Access({ insecure: true }, '::').hasTokens, new Access(OPTIONS, '::').hasTokens]).toEqual([false, true]);
  for (const adminToken of ['', 'hunter2']) expect(() => new Access({ adminToken }, '::')).toThrow(/16 or more/);
});

test('too many requests get 429, and probes are not counted', async () => {
  const { url } = await served(yard, { ...OPTIONS, limits: { requestsPerSecond: 1 } });
  const burst = (path) => Promise.all(range(60).map(() => statusOf(url + path, 'GET')));
  expect(new Set(await burst('/v1/nets'))).toEqual(new Set([401, 429]));
  expect(new Set(await burst('/healthz'))).toEqual(new Set([200]));
});

test('an account without JetStream is refused, not waited for', async () => {
  const { url } = await ownNats({ accounts: { plain: { users: [{ user: 'u', password: 'p' }] } } });
  const nats = await Nats.connect(url.replace('//', '//u:p@'), 'test');
  await expect(new JetStreamRegistry(nats).nets().finally(() => nats.close())).rejects.toMatchObject({ code: 'input' });
});

test('TLS and a login, both to the gateway and to NATS', async () => {
  const cwd = scratch();
  const making =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:localhost';
  execFileSync('openssl', making.split(' '), { cwd, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => join(cwd, name));
  const user = nkeys.createUser();
  const seed = Buffer.from(user.getSeed()).toString();
  const tls = { cert_file: cert, key_file: key, ca_file: cert, verify: true };
  const nats = await ownNats({ tls, authorization: { users: [{ nkey: user.getPublicKey() }] } });
  const reach = ['--nats', nats.url, '--nats-ca', cert, '--nats-cert', cert, '--nats-key', key, '--port', 0];
  const login = ['--nats-creds', scratchFile('user.nk', `${seed}\r\n`)];
  const env = { PETRIMESH_ADMIN_TOKEN: TOKENS.admin };
  const command = new Command(['run', netFile('yard'), ...reach, ...login, '--tls-cert', cert, '--tls-key', key], {
    env,
  });
  const [url] = await command.says(/https:\/\/127\.0\.0\.1:\d+/);
  const marking = (env) => petrimesh(['marking', '--url', url], { env });
  expect(
    await Promise.all([
      marking({ NODE_EXTRA_CA_CERTS: cert, PETRIMESH_TOKEN: TOKENS.admin }),
      marking({ NODE_EXTRA_CA_CERTS: cert }),
      marking({}),
      petrimesh(['gateway', ...reach]),
    ]),
  ).toMatchObject([
    { status: 0, stdout: /cranes +1/ },
    { status: 2, stderr: /An access token is needed/ },
    { status: 1, stderr: /NODE_EXTRA_CA_CERTS/ },
    { status: 1, stderr: /Give the right credentials/ },
  ]);
  for (const secret of [seed, TOKENS.admin, readFileSync(key, 'utf8').split('\n')[1]])
    expect(command.stderr).not.toContain(secret);
});
