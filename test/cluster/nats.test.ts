/** NATS as it is deployed: accounts with limits, leaf nodes, restricted users. */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { Command, netFile, petrimesh, ROOT } from '../support/command.js';
import { fill, HOARD, itemsFrom, openGate, runHoard } from '../support/hoard.js';
import { freePorts, ownNats, relayTo, withManager } from '../support/nats.js';
import { eventually, scratch } from '../support/scratch.js';
import { FULL, LONG } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const login = ({ url }, user = 'u') => url.replace('//', `//${user}:p@`);
const account = async (jetstream) =>
  login(await ownNats({ accounts: { A: { jetstream, users: [{ user: 'u', password: 'p' }] } } }));
const streamsOf = (url) =>
  withManager(url, async (manager) => (await manager.streams.list().next()).map(({ config }) => config));
const LARGE = { text: 'x'.repeat(900_000) };

/** Large tokens cross partitions, are read back by a restart, and are listed in answers of several messages. */
async function expectLargeTokensWork(url, flags = [], gatewayUrl = url) {
  let workers = await startWorkers(HOARD, url, ['a', 'b'], flags);
  const api = (await startGateway(gatewayUrl, flags))('hoard');
  await fill(api, 8, LARGE);
  await Promise.all(workers.map((worker) => worker.interrupt()));
  workers = await startWorkers(HOARD, url, ['a', 'b'], flags);
  expect(await api.values('items')).toHaveLength(8);
  await openGate(api);
  expect((await api.rest()).places.done).toBe(8);
  expect(await api.values('done')).toHaveLength(8);
  expect(workers.map(({ stderr }) => stderr).join('')).not.toMatch(/"level":[45]0/);
  return { api, workers };
}

describe('an account', () => {
  test.each([
    ['too few streams', { max_streams: 6 }, /maximum number of streams reached.* each partition needs four/],
    ['too small a largest stream', { disk_max_stream_bytes: 1e8 }, /Lower the limit inboxBytes/],
    ['too little storage', { max_file: 3e8 }, /insufficient storage.* Give JetStream more storage/],
  ])('with %s is refused at once, and keeps nothing of the net', FULL, async (_, limits, message) => {
    const url = await account(limits);
    expect(await startWorker(HOARD, url, 'a', ['--partitions', 'a,b']).ended).toMatchObject({
      status: 2,
      stderr: message,
    });
    expect((await streamsOf(url)).map(({ name }) => name)).toEqual(['KV_petrimesh']);
    await startWorkers(HOARD, url, ['only'], ['--limit', 'inboxBytes=16MiB']);
  });

  test('of 4 GB that requires max_bytes runs the default settings, also as partitions come and go', LONG, async () => {
    const url = await account({ max_file: 4e9, max_bytes_required: true });
    const api = await runHoard(['--nats', url, '--partitions', 3]);
    await fill(api, 1000);
    const reserved = async () => (await streamsOf(url)).reduce((sum, { max_bytes }) => sum + max_bytes, 0);
    await api.send('PUT', '/partitions/p4');
    await api.settled(4);
    const before = await reserved();
    await api.send('DELETE', '/partitions/p1');
    await api.settled(3);
    await eventually('its storage was given back', async () => (await reserved()) < before - 3e8);
    await openGate(api);
    expect((await api.rest()).places.done).toBe(1000);
  });

  test('with small streams gets snapshots before its log is full', LONG, async () => {
    const url = await account({ max_file: 4e9, max_bytes_required: true, disk_max_stream_bytes: 4e6 });
    const api = await runHoard(['--nats', url]);
    await openGate(api);
    const put = () => api.put('items', [{ id: 1, text: 'x'.repeat(200_000) }]);
    for (let i = 0; i < 60; i++) await eventually('it was taken', async () => (await put()).status === 200);
    expect((await api.rest()).places.done).toBe(60);
  });

  test(
    'with small streams refuses puts before a snapshot would not fit, and takes them again as tokens leave',
    FULL,
    async () => {
      const url = await account({ max_file: 4e9, max_bytes_required: true, disk_max_stream_bytes: 4e6 });
      const api = await runHoard(['--nats', url]);
      await api.send('PUT', '/pauses');
      await openGate(api);
      const put = () => api.put('items', [{ id: 1, text: 'x'.repeat(200_000) }]);
      for (let count = 0; count < 100 && (await put()).status === 200; ) count++;
      expect(await put()).toMatchObject({ status: 429, body: { detail: /may soon not fit .*snapshots twice/ } });
      await api.send('DELETE', '/pauses');
      await eventually('a put was taken again', async () => (await put()).status === 200);
    },
  );
});

test('a leaf node reaches the JetStream of its hub by its domain', FULL, async () => {
  const [port] = await freePorts(1);
  const hub = await ownNats({ leafnodes: { listen: `127.0.0.1:${port}` }, jetstream: { domain: 'hub' } });
  const leafnodes = { remotes: [{ url: `nats://127.0.0.1:${port}` }] };
  const { url } = await ownNats({ server_name: 'leaf', leafnodes, jetstream: { enabled: false } });
  expect(await startWorker(HOARD, url, 'a').ended).toMatchObject({
    status: 2,
    stderr: /name its hub's JetStream with --nats-domain/,
  });
  expect(await startWorker(HOARD, url, 'a', ['--nats-domain', 'hob']).ended).toMatchObject({
    status: 1,
    stderr: /domain 'hob'/,
  });
  await expectLargeTokensWork(url, ['--nats-domain', 'hub', '--nats-wait', '30s']);
  const streams = await streamsOf(hub.url);
  expect(new Set(streams.map(({ num_replicas }) => num_replicas))).toEqual(new Set([1]));
  expect(streams.filter(({ max_bytes }) => max_bytes > 0).map(({ name }) => name)).toEqual([/-inbox$/, /-inbox$/]);
});

describe('a restricted user', () => {
  const page = readFileSync(`${ROOT}docs/nats.md`, 'utf8');
  const documented = JSON.parse(/```json\n(.*?)```/s.exec(page)[1]);
  const serverWith = (users) =>
    ownNats({
      authorization: {
        users: Object.entries(users).map(([user, permissions]) => ({ user, password: 'p', permissions })),
      },
    });

  test('needs only the permissions that the manual lists', FULL, async () => {
    const url = login(await serverWith({ u: documented }));
    const { workers } = await expectLargeTokensWork(url);
    await Promise.all(workers.map((worker) => worker.interrupt()));
    expect(await petrimesh(['delete', 'hoard', '--nats', url, '--yes'])).toMatchObject({ status: 0 });
  });

  test('is told which subject it lacks', FULL, async () => {
    const denied = [
      ['publish', '$JS.API.STREAM.CREATE.>'],
      ['publish', 'petrimesh.log.>'],
      ['subscribe', 'petrimesh.requests.>'],
      ['subscribe', '_INBOX.>'],
    ];
    const server = await serverWith({
      ...denied.map(([act, subject]) => ({ [act]: { deny: [subject] } })),
      all: {},
      gateway: { publish: { deny: ['petrimesh.requests.>'] } },
    });
    for (const [user, [act, subject]] of denied.entries()) {
      const { status, stderr } = await startWorker(HOARD, login(server, user), 'a').ended;
      expect([status, stderr]).toEqual([
        2,
        expect.stringContaining(
          `petrimesh: NATS at ${server.url} does not let this user ${act} to ${subject.slice(0, -1)}`,
        ),
      ]);
    }
    const api = (await startGateway(login(server, 'gateway')))('hoard');
    expect(await api.call('/marking')).toMatchObject({
      status: 403,
      body: { detail: /publish to petrimesh\.requests\./ },
    });
  });
});

test('max_payload may be lowered while a net runs', LONG, async () => {
  const folder = scratch();
  const server = await ownNats({}, { folder });
  const workers = await startWorkers(HOARD, server.url, ['a', 'b']);
  const api = (await startGateway(server.url))('hoard');
  await fill(api, 4, LARGE);
  const file = join(folder, 'nats.conf');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), max_payload: 65_536 }));
  process.kill(server.pid, 'SIGHUP');
  await eventually('it had reloaded', () => withManager(server.url, async (_, nats) => nats.payloadBytes < 65_536));
  await eventually(
    'a put was acknowledged',
    async () => (await api.put('items', itemsFrom(4, 4, LARGE), 'once')).status === 200,
  );
  expect(await api.values('items')).toHaveLength(8);
  expect(workers.map(({ stderr }) => stderr.match(/Owning partition/g).length)).toEqual([1, 1]);
});

test('a server before 2.14 gets a warning, and one that does not sync is refused if its monitoring port is named', async () => {
  const ports = await freePorts(2);
  const syncing = await ownNats({ http: `127.0.0.1:${ports[0]}` });
  const lazy = await ownNats({ http: `127.0.0.1:${ports[1]}`, jetstream: {} });
  const warnings = [];
  const connect = async (url, options) =>
    (await Nats.connect(url, 'test', options, (warning) => warnings.push(warning))).close();
  const older = await relayTo(syncing.port, (text) => text.replace(/"version":"[^"]*"/, '"version":"2.12.1"'));
  await connect(older.url, { natsMonitor: `http://127.0.0.1:${ports[0]}` });
  expect(warnings).toEqual([/is version 2\.12\.1, which acknowledges a write even if syncing it has failed/]);
  await expect(connect(lazy.url, { natsMonitor: `127.0.0.1:${ports[0]},127.0.0.1:${ports[1]}` })).rejects.toThrow(
    /Set `sync_interval: always`/,
  );
});

test('delete needs a confirmation and stopped workers, leaves other nets alone, and frees the name', async () => {
  const { url } = await ownNats();
  const [[worker]] = await Promise.all([startWorkers(HOARD, url, ['a']), startWorkers(netFile('bank'), url, ['a'])]);
  const api = (await startGateway(url))('hoard');
  await fill(api, 10);
  const remove = (...flags) => petrimesh(['delete', 'hoard', '--nats', url, ...flags]);
  expect(await remove('--yes')).toMatchObject({ status: 2, stderr: /has workers for 'a'.* Stop them first/ });
  await worker.interrupt();
  expect(await remove()).toMatchObject({
    status: 2,
    stderr: /deletes net 'hoard' \(1 partition, .* Confirm it with --yes/,
  });
  expect(await streamsOf(url)).toHaveLength(9);
  expect(await remove('--yes')).toMatchObject({ status: 0, stdout: /^Deleted net 'hoard'/ });
  expect(await streamsOf(url)).toHaveLength(5);
  expect(await (await fetch(`${api.gateway}/v1/nets`)).json()).toMatchObject({ nets: ['bank'] });
  expect(await remove('--yes')).toMatchObject({ status: 2, stderr: /There is no net 'hoard'/ });
  await startWorkers(HOARD, url, ['b']);
  expect((await api.get('/marking')).places.items).toBe(0);
});

test(
  'a put without a key needs only the partitions of its tokens, and an earlier scale gives way to a later',
  FULL,
  async () => {
    const { url } = await ownNats();
    const workers = await startWorkers(HOARD, url, ['p1', 'p2', 'p3']);
    const api = (await startGateway(url))('hoard');
    await fill(api, 60);
    const { tokens } = await api.get('/places/items/tokens?partition=p3');
    await Promise.all(workers.slice(0, 2).map((worker) => worker.interrupt()));
    for (const { value } of tokens.slice(0, 10)) {
      expect((await api.put('items', [value])).status).toBe(200);
      expect((await openGate(api)).status).toBe(200);
    }
    const put = new Command(['put', 'items', '--url', api.gateway]);
    put.child.stdin.end(JSON.stringify(tokens[0].value));
    expect(await put.ended).toMatchObject({ status: 0 });

    const scale = (count) => new Command(['scale', HOARD, '--nats', url, '--partitions', count]);
    const earlier = scale(4);
    await earlier.says(/Waiting for a worker of 'p4'/);
    expect(await scale(3).ended).toMatchObject({ status: 0 });
    expect(await earlier.ended).toMatchObject({ status: 2, stderr: /gives way/ });
  },
);
