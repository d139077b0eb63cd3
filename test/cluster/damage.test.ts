/** Damaged files, full disks, and code that ends or stalls the process. */

import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import hoard from '../nets/hoard.js';
import { petrimesh, ROOT, readLines } from '../support/command.js';
import { fill, HOARD, itemsFrom, kill, openGate, runHoard } from '../support/hoard.js';
import { ownNats, withManager } from '../support/nats.js';
import { eventually, scratch, scratchFile } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';
import { FULL, LONG } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

function flip(file, at) {
  const bytes = readFileSync(file);
  bytes[at(bytes)] ^= 4;
  writeFileSync(file, bytes);
}

/** As a full disk does, this makes every write beyond a file's first bytes fail. */
const limitFiles = (pid, bytes) => execFileSync('prlimit', ['--pid', String(pid), `--fsize=${bytes}:`]);
const statusOf = async (url) => (await fetch(url)).status;

describe('a routing table', () => {
  test('that has a bit flipped is refused, and rebuilt from the logs', async () => {
    const data = scratch();
    let api = await runHoard(['--data', data, '--partitions', 2]);
    await fill(api, 100);
    await api.command.interrupt();
    flip(
      join(data, 'nats/jetstream/$G/streams/KV_petrimesh/msgs/1.blk'),
      (bytes) => bytes.lastIndexOf('"partitions"') + 30,
    );
    const flags = ['--data', data, '--partitions', 2];
    expect(await petrimesh(['run', HOARD, '--port', 0, ...flags])).toMatchObject({
      status: 1,
      stderr: /routing table of net 'hoard' .* `petrimesh repair`/,
    });
    expect(await petrimesh(['repair', 'hoard', '--data', data])).toMatchObject({ status: 0, stdout: /^Rebuilt/ });
    api = await runHoard(flags);
    expect((await api.get('/marking')).places.items).toBe(100);
  });

  test('that is lost stops the workers, and comes back with its pins and its removed partitions', LONG, async () => {
    const { url } = await ownNats();
    const workers = await startWorkers(HOARD, url, ['a', 'b', 'c']);
    const api = (await startGateway(url))('hoard');
    await openGate(api, 3);
    await fill(api, 100);
    for (const change of [
      ['DELETE', '/partitions/c'],
      ['PUT', '/pins?key=7', { partition: 'b' }],
    ]) {
      await api.send(...change);
      await api.settled(2);
    }
    await api.rest();
    const { partitions: _, ...before } = await api.get('/partitions');
    const repair = () => petrimesh(['repair', 'hoard', '--nats', url]);
    expect(await repair()).toMatchObject({ status: 0, stdout: /agrees with the logs/ });
    await Promise.all([workers[1].interrupt(), workers[2].interrupt()]);

    await withManager(url, (manager) => manager.streams.delete('KV_petrimesh'));
    expect(await workers[0].ended).toMatchObject({ status: 1, stderr: /routing table of net 'hoard' is missing/ });
    expect(await startWorker(HOARD, url, 'a').ended).toMatchObject({
      status: 1,
      stderr: /has the logs of 3 of its partitions/,
    });
    expect(await repair()).toMatchObject({ status: 0, stdout: /epoch 3, the partitions 'a', 'b' and 1 pin/ });
    await startWorkers(HOARD, url, ['a', 'b']);
    expect(await api.get('/partitions')).toMatchObject(before);
    await api.put('items', itemsFrom(100, 100));
    expect((await api.rest()).places).toEqual({ items: 0, gates: 3, done: 200 });
    expect(await api.values('done')).toHaveLength(200);
  });
});

test('a restore that was cut short is not taken for a net that has lost its table', FULL, async () => {
  const data = scratch();
  const api = await runHoard(['--data', data]);
  await fill(api, 100);
  await api.command.interrupt();
  const [file, { url }] = [join(scratch(), 'backup'), await ownNats()];
  await petrimesh(['backup', file, '--data', data]);
  expect((await petrimesh(['restore', file, '--nats', url, '--partitions', 3])).status).toBe(0);
  // As if it had been killed before it wrote the last log and the table.
  await withManager(url, async ({ streams }) => {
    const { config } = await streams.info((await streams.names('petrimesh.log.>').next())[0]);
    for (const name of ['KV_petrimesh', config.name]) await streams.delete(name);
    await streams.add(config);
  });
  expect(await petrimesh(['repair', 'hoard', '--nats', url])).toMatchObject({
    status: 1,
    stderr: /empty or unfinished, as after a restore .* `petrimesh delete`/,
  });
});

test('a move ends again if damage brings back the revision of the table before its end', async () => {
  const simulated = new Simulated(hoard, 2);
  const { cluster } = simulated;
  await simulated.run(async (client) => {
    await simulated.rest();
    await client.partitions.remove('hoard2');
    const moving = cluster.tables[0];
    await simulated.rest();
    await cluster.time.sleep(5000);
    await cluster.backend.registry.change('hoard', () => ({
      ...moving,
      move: { ...moving.move, done: [cluster.members[1].id] },
    }));
    expect(await simulated.rest()).toMatchObject({ moving: false });
  });
});

test('a net is not deleted under a worker that is alive and does not answer', LONG, async () => {
  const { url } = await ownNats();
  await startWorkers(HOARD, url, ['a']);
  const api = (await startGateway(url))('hoard');
  api.put('items', [{ id: 1, kind: 'loops' }]).catch(() => {});
  await eventually('it hung', async () => (await api.get('/marking')).missing.length > 0);
  expect(await petrimesh(['delete', 'hoard', '--nats', url, '--yes'])).toMatchObject({
    status: 2,
    stderr: /has workers for 'a'/,
  });
});

test('a SQLite store opens after a kill in the middle of a change of its journal mode', FULL, async () => {
  const data = scratch();
  const api = await runHoard(['--data', data]);
  await fill(api, 10);
  await api.command.interrupt();
  // A transaction that is too large for its cache writes to the file before it commits, and so leaves a hot journal.
  const killed = `const db = new (require('@photostructure/sqlite').DatabaseSync)(process.argv[1]);
    db.exec('PRAGMA cache_size = 1; BEGIN; CREATE TABLE t AS SELECT zeroblob(1000000)');
    process.kill(process.pid, 'SIGKILL');`;
  spawnSync(process.execPath, ['-e', killed, join(data, 'petrimesh.db')], { cwd: ROOT });
  expect(readdirSync(data)).toContain('petrimesh.db-journal');
  expect((await (await runHoard(['--data', data])).get('/marking')).places.items).toBe(10);
});

test('a log on NATS that has lost its end is refused', FULL, async () => {
  const folder = scratch();
  const server = await ownNats({}, { folder });
  const [worker] = await startWorkers(HOARD, server.url, ['a']);
  await fill((await startGateway(server.url))('hoard'), 50, {}, 1);
  await worker.interrupt();
  await server.stop();
  const streams = join(folder, 'jetstream/$G/streams');
  const messages = join(
    streams,
    readdirSync(streams).find((name) => name.endsWith('-log')),
    'msgs',
  );
  writeFileSync(join(messages, '1.blk'), '');
  rmSync(join(messages, 'index.db'));
  const { url } = await ownNats({}, { folder });
  expect(await startWorker(HOARD, url, 'a').ended).toMatchObject({
    status: 1,
    stderr: /has gone backwards: it ends at record 0, and had reached \d\d/,
  });
});

test.each([0.02, 0.5])(
  'a write-ahead log with a bit flipped at %s of its length is refused, and left as it is',
  FULL,
  async (share) => {
    const data = scratch();
    const api = await runHoard(['--data', data]);
    await fill(api, 4500, {}, 100);
    await kill(api);
    // In the middle of a page, so that SQLite's own checksum covers it.
    flip(join(data, 'petrimesh.db-wal'), ({ length }) => 32 + Math.floor((length * share) / 4120) * 4120 + 2000);
    const files = () => readdirSync(data).map((name) => [name, readFileSync(join(data, name)).toString('base64')]);
    const before = files();
    const refused = await petrimesh(['run', HOARD, '--data', data, '--port', 0]);
    expect(refused).toMatchObject({
      status: 1,
      stderr: /has gone backwards: its log ends at record \d+, and had reached \d+/,
    });
    expect(files()).toEqual(before);
    rmSync(/delete (\S+\.made)/.exec(refused.stderr)[1]);
    expect((await (await runHoard(['--data', data])).get('/marking')).places.items).toBeLessThan(4500);
  },
);

describe.runIf(process.platform === 'linux')('a full disk', () => {
  test('under SQLite is told to every caller, and loses nothing', async () => {
    const api = await runHoard(['--data', scratch()]);
    await fill(api, 10);
    limitFiles(api.command.child.pid, 100);
    const put = () => api.put('items', itemsFrom(10, 10), 'once');
    const remedy = /Check that its disk works and has room/;
    expect(await put()).toMatchObject({ status: 503, body: { detail: remedy } });
    expect(await statusOf(`${api.gateway}/readyz`)).toBe(503);
    expect((await api.get('/marking')).missing).toEqual(['p1']);
    expect((await api.get('/why?transition=work')).reasons).toMatchObject([{ text: remedy }]);
    expect((await api.get('/partitions')).partitions).toMatchObject([{ trouble: remedy }]);
    expect(await (await fetch(`${api.gateway}/metrics`)).text()).toMatch(/^petrimesh_partition_up{.*} 0$/m);
    limitFiles(api.command.child.pid, 'unlimited');
    await eventually('the put was acknowledged', async () => (await put()).status === 200);
    expect(await statusOf(`${api.gateway}/readyz`)).toBe(200);
    expect((await api.get('/marking')).places.items).toBe(20);
  });

  test("under run's own NATS gets that restarted", FULL, async () => {
    const api = await runHoard(['--data', scratch(), '--partitions', 1]);
    await fill(api, 10);
    limitFiles(api.command.descendants().find(({ command }) => /nats-server.*--config/.test(command)).pid, 100);
    await eventually(
      'the put was acknowledged',
      async () => (await api.put('items', itemsFrom(10, 10), 'once')).status === 200,
    );
    expect(api.command.stderr).toMatch(/nats-server cannot write .* it will be restarted/);
    expect((await api.get('/marking')).places.items).toBe(20);
  });

  test("under someone else's NATS makes a worker say that it needs a restart", FULL, async () => {
    const folder = scratch();
    const server = await ownNats({}, { folder });
    const [worker] = await startWorkers(HOARD, server.url, ['a']);
    const api = (await startGateway(server.url))('hoard');
    limitFiles(server.pid, 100);
    const put = api.put('items', itemsFrom(0, 10), 'once');
    const remedy = /make room and then restart nats-server/;
    await worker.says(remedy);
    limitFiles(server.pid, 'unlimited');
    await eventually('the list gave the cause', async () =>
      remedy.test((await api.get('/partitions')).partitions[0].trouble),
    );
    await server.stop();
    await ownNats({}, { folder, port: server.port });
    await put;
    await eventually(
      'the put was acknowledged',
      async () => (await api.put('items', itemsFrom(0, 10), 'once')).status === 200,
    );
    expect((await api.get('/marking')).places.items).toBe(10);
  });
});

test('an effect that ends the process becomes an incident, and the other 999 finish', FULL, async () => {
  const env = { EFFECT_LOG: scratchFile('effects', '') };
  const api = await runHoard(['--data', scratch(), '--partitions', 1], { env });
  await api.put('items', itemsFrom(0, 1000).with(617, { id: 617, kind: 'exits' }));
  await openGate(api);
  expect(await api.rest()).toMatchObject({ status: 'stuck', incidents: 1, places: { items: 1, done: 999 } });
  expect((await api.get('/incidents')).incidents).toMatchObject([
    { transition: 'work', tokens: [{ value: { id: 617 } }] },
  ]);
  expect(api.command.stderr).toMatch(/Incident in 'work': The process has ended \d times .* with key 617/);
  expect(new Set(readLines(env.EFFECT_LOG).map(String)).size).toBe(1000);
});

test('a guard that loops does not keep SIGTERM from ending the process, and the log says where it is', async () => {
  const api = await runHoard(['--data', scratch()]);
  api.put('items', [{ id: 1, kind: 'loops' }]).catch(() => {});
  await eventually('it hung', () =>
    fetch(`${api.gateway}/healthz`, { signal: AbortSignal.timeout(1000) }).then(
      () => false,
      () => true,
    ),
  );
  api.command.child.kill('SIGTERM');
  expect((await api.command.ended).stderr).toMatch(/at neverReturns .*hoard\.ts.*cannot heed SIGTERM/);
});
