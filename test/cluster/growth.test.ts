/** Large states, in real processes. `npm run soak:growth` runs them at full size. */

import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Command, ROOT } from '../support/command.js';
import { fill, HOARD, itemsFrom, kill, openGate, runHoard } from '../support/hoard.js';
import { ownNats } from '../support/nats.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker } from '../support/workers.js';

const SOAK = import.meta.env.MODE === 'soak';
const owned = (worker) => worker.stderr.match(/Owning partition/g)?.length ?? 0;

test(
  'neither a recovery nor a step that outlasts the lease loses it, and a flood of scans is bounded',
  FULL,
  async () => {
    const count = SOAK ? 800_000 : 150_000;
    const { url } = await ownNats();
    const start = () => startWorker(HOARD, url, 'p1', ['--lease', '1s']);
    const first = start();
    const api = (await startGateway(url))('hoard');
    await first.says(/Owning partition/);
    await fill(api, count);
    const heirs = [start(), start()];
    await Promise.all(heirs.map((heir) => heir.says(/Standing by/)));
    first.killAll();
    await api.until('an heir answered', ({ places }) => places.items === count);

    expect((await api.put('items', [{ id: -1, kind: 'slow' }])).status).toBe(200);
    const answers = await Promise.all(range(400).map(() => api.call(`/why?transition=work&key=${count - 1}`)));
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
    expect(answers.find(({ status }) => status === 429).body.detail).toMatch(/queries are waiting .* scanTokens/);
    await eventually(
      'why answered',
      async () => (await api.get(`/why?transition=work&key=${count - 1}`)).reasons?.[0].name === 'gate',
    );
    expect(heirs.map(owned).sort()).toEqual([0, 1]);
  },
);

test('an effect that blocks for good still loses the lease', FULL, async () => {
  const { url } = await ownNats();
  const first = startWorker(HOARD, url, 'p1', ['--lease', '1s']);
  const api = (await startGateway(url))('hoard');
  await first.says(/Owning partition/);
  await api.put('items', [{ id: 1, kind: 'blocks' }]);
  const heir = startWorker(HOARD, url, 'p1', ['--lease', '1s']);
  await heir.says(/Standing by/);
  expect(owned(heir)).toBe(0);
  openGate(api).catch(() => {});
  await heir.says(/Owning partition/);
});

test.each([
  ['plain text', (id) => `${id}`.padEnd(500, 'x')],
  ['text of two bytes a character', (id) => `${id}`.padEnd(499, 'x').concat('€')],
])('a small heap refuses puts of %s before it is full, and reopens with all that it took', FULL, async (_, textOf) => {
  const options = { env: { NODE_OPTIONS: `--max-old-space-size=${SOAK ? 256 : 128}` } };
  const flags = ['--data', scratch()];
  let api = await runHoard(flags, options);
  let count = 0;
  let answer: unknown;
  for (; count < 1e6; count += 1000) {
    answer = await api.put(
      'items',
      itemsFrom(count, 1000).map(({ id }) => ({ id, text: textOf(id) })),
    );
    if (answer.status !== 200) break;
  }
  expect(answer).toMatchObject({ status: 429, body: { detail: /limit memoryBytes .* Nothing was put/ } });
  expect(count).toBeGreaterThan(15_000);
  expect(api.command.stderr).toMatch(/used 6\d% of its limit memoryBytes/);
  const metrics = await (await fetch(`${api.gateway}/metrics`)).text();
  const [used, limit] = ['bytes', 'limit_bytes'].map((name) =>
    Number(new RegExp(`^petrimesh_memory_${name}{.* (\\d+)`, 'm').exec(metrics)[1]),
  );
  expect(used / limit).toBeCloseTo(0.78, 1);
  expect((await (await fetch(`${api.base}/backup`)).arrayBuffer()).byteLength).toBeGreaterThan(count * 500);

  await kill(api);
  api = await runHoard(flags, options);
  expect((await api.get('/marking')).places.items).toBe(count);
  await openGate(api);
  expect((await api.rest()).places).toMatchObject({ items: 0, done: count });
  expect((await api.put('items', itemsFrom(0, 1000))).status).toBe(200);
});

test('what a restart replayed is let go of once its tokens have drained', FULL, async () => {
  const script = scratchFile(
    'drain.mjs',
    `const { net, place, transition } = await import('${ROOT}dist/libs/net/index.js');
    const { run } = await import('${ROOT}dist/services/worker/index.js');
    const { z } = await import('${ROOT}node_modules/zod/index.js');
    const items = place('items', z.object({ id: z.number(), text: z.string() })), gates = place('gates', z.object({}));
    const drain = transition('drain').take('item', items).read('gate', gates).put({}, () => ({}));
    const running = await run(net('n', { transitions: [drain], inputs: [items, gates] }), { data: process.argv[2] });
    if (process.argv[3]) await running.put(items, Array.from({ length: 100_000 }, (_, id) => ({ id, text: String(id).padEnd(200) })));
    else await running.put(gates, [{}]);
    await running.settled();
    // A snapshot that began before the drain holds the tokens until it has been written.
    for (let tries = 0; tries < 100; tries++) {
      gc();
      if (process.argv[3] || process.memoryUsage().heapUsed < 15e6) break;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    console.log(process.memoryUsage().heapUsed);
    await running.stop();`,
  );
  const heapOf = async (...args) =>
    (await new Command(['--expose-gc', script, ...args], { program: [process.execPath] }).ended).json;
  const data = scratch();
  const [empty, full] = [await heapOf(scratch()), await heapOf(data, 'fill')];
  expect(full - empty).toBeGreaterThan(20e6);
  expect((await heapOf(data)) - empty).toBeLessThan(5e6);
});

test('readers of backups that stall are served one at a time, and make way for one that reads', FULL, async () => {
  const api = await runHoard(['--data', scratch()]);
  await fill(api, 300, { text: 'x'.repeat(100_000) }, 100);
  const { port, pathname } = new URL(`${api.base}/backup`);
  const stall = async () => {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(`GET ${pathname} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    await once(socket, 'readable');
    return { socket, status: Number(socket.read(12)?.toString().slice(9)) };
  };
  expect((await stall()).status).toBe(200);
  expect((await (await fetch(`${api.base}/backup`)).arrayBuffer()).byteLength).toBeGreaterThan(30e6);
  expect((await stall()).status).toBe(200);
  expect((await Promise.race(range(20).map(stall))).status).toBe(429);
});

test('requests for backups that are pipelined on a connection which closes leave no slot taken', FULL, async () => {
  const api = await runHoard(['--data', scratch()]);
  await fill(api, 300, { text: 'x'.repeat(100_000) }, 100);
  const { port, pathname } = new URL(`${api.base}/backup`);
  const socket = connect(port, '127.0.0.1');
  socket.write(`GET ${pathname} HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(2));
  await once(socket, 'readable');
  socket.destroy();
  expect((await fetch(`${api.base}/backup`)).status).toBe(200);
});
