/** Standbys on default settings: what makes one take over, and what must not. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MemoryLeases } from '../../libs/backends/memory/memory-leases.js';
import { DEFAULT_TIMING } from '../../libs/runtime/environment.js';
import { LeaseWatch, pulseOf } from '../../libs/runtime/workers/lease-watch.js';
import { Api } from '../support/api.js';
import { Command, netFile, signal } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { natsCluster } from '../support/nats-cluster.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { FULL, LONG } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

/** How long after a holder's last renewal a watcher takes it for lost. `meanwhile` is called before each look. */
async function lapseAfter(meanwhile) {
  const leases = new MemoryLeases();
  const clock = { time: 0, lead: 0, now: () => clock.time };
  await leases.swap('p', { holder: { id: 'h' }, leaseMs: 10_000 }, 0);
  const watch = new LeaseWatch(leases, 'p', clock);
  for (; ; clock.time += DEFAULT_TIMING.standbyPollMs) {
    meanwhile(leases, clock);
    if ((await watch.look()).lapsed) return clock.time;
    await sleep(0);
  }
}

const pulseUntil = (ms) => (leases, clock) => {
  const stop = leases.connect(pulseOf('h'));
  if (clock.time > ms) stop();
};

test('a holder is lost 2 s after its pulse stops, and one with no pulse only after its whole lease', async () => {
  expect(await lapseAfter(pulseUntil(1000))).toBe(3000);
  expect(await lapseAfter(pulseUntil(Infinity))).toBe(10_000);
  expect(await lapseAfter(() => {})).toBe(10_000);
});

test('time in which the watcher itself stood still does not count', async () => {
  const suspended = (leases, clock) => {
    pulseUntil(1000)(leases, clock);
    if (clock.time === 2000) clock.time += 60_000;
  };
  expect(await lapseAfter(suspended)).toBe(64_000);
});

async function pair(file, url, flags = []) {
  const [owner] = await startWorkers(file, url, ['only'], [...flags, '--disk-dir', scratch()]);
  const standby = startWorker(file, url, 'only', [...flags, '--disk-dir', scratch()]);
  await standby.says(/Ready to take/);
  return { owner, standby };
}

test('a warm standby follows checkpoints and snapshots, and takes over from a frozen owner without reading again', async () => {
  const { url } = await ownNats();
  const { owner, standby } = await pair(netFile('vault'), url, [
    '--limit',
    'diskCacheBytes=100000',
    '--limit',
    'snapshotBytes=20000',
  ]);
  const api = (await startGateway(url))('vault');
  for (const at of range(10))
    await api.put(
      'orders',
      range(200).map((i) => ({ id: `o${200 * at + i}`, text: '' })),
    );
  await api.put(
    'payments',
    range(300).map((i) => ({ id: `o${2 * i}` })),
  );
  await api.rest();
  await sleep(2000);
  signal(owner.child.pid, 'SIGSTOP');
  await standby.says(/Owning/);
  await api.put('payments', [{ id: 'o0' }, { id: 'o1' }]);
  expect((await api.rest()).places).toMatchObject({ orders: 1699, payments: 1, done: 301 });
  expect(standby.stderr).not.toMatch(/Copying|cannot follow/);
  signal(owner.child.pid, 'SIGCONT');
  await owner.says(/Ready to take/);
});

const BLOCKING = `
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';
const naps = place('naps', z.object({ ms: z.number() }));
const nap = transition('nap')
  .take('nap', naps)
  .effect(async ({ nap }) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, nap.ms))
  .put({}, () => ({}));
export default net('naps', { transitions: [nap], inputs: [naps] });`;

/** It never comes to rest. */
const MILL = `
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';
const grains = place('grains', z.object({ id: z.number(), turns: z.number() }), { key: 'id', disk: true });
const grind = transition('grind')
  .take('grain', grains)
  .put({ grain: grains }, ({ grain }) => ({ grain: { ...grain, turns: grain.turns + 1 } }));
export default net('mill', { transitions: [grind], inputs: [grains] });`;

test('an effect that blocks the event loop for 8 s causes no takeover', FULL, async () => {
  const { url } = await ownNats();
  const { standby } = await pair(scratchFile('naps.ts', BLOCKING), url);
  const api = (await startGateway(url))('naps');
  await sleep(3000);
  await api.put('naps', [{ ms: 8000 }], 'nap');
  await api.until('it had woken', ({ firings }) => firings.nap === 1);
  expect(standby.stderr).not.toMatch(/Owning/);
});

test('nor does the freezing of any NATS node', LONG, async () => {
  const nats = await natsCluster();
  const { standby } = await pair(netFile('desk'), nats.url);
  for (const { pid } of nats.nodes) {
    await sleep(3000);
    signal(pid, 'SIGSTOP');
    await sleep(8000);
    signal(pid, 'SIGCONT');
  }
  expect(standby.stderr).not.toMatch(/Owning/);
});

const BUSY_SECONDS = import.meta.env.MODE === 'soak' ? 600 : 10;

test(`nor do ${BUSY_SECONDS} s at full CPU`, { ...LONG, timeout: (BUSY_SECONDS + 180) * 1000 }, async () => {
  const { url } = await ownNats();
  const names = ['a', 'b'];
  const flags = ['--disk-dir', scratch()];
  await startWorkers(scratchFile('mill.ts', MILL), url, names, flags);
  const standbys = names.map((name) => startWorker(scratchFile('mill.ts', MILL), url, name, flags));
  for (const standby of standbys) await standby.says(/Ready to take/);
  const api = (await startGateway(url))('mill');
  for (const i of range(BUSY_SECONDS / 10))
    await eventually(
      'a put landed',
      async () =>
        (
          await api.put(
            'grains',
            range(3000).map((n) => ({ id: 3000 * i + n, turns: 0 })),
            `put ${i}`,
          )
        ).status === 200,
    );
  await sleep(BUSY_SECONDS * 1000);
  const { firings } = await api.until('both answered', ({ missing }) => missing.length === 0);
  expect(firings.grind).toBeGreaterThan(3000);
  expect(standbys.map(({ stderr }) => stderr).join()).not.toMatch(/Owning|cannot follow/);
  console.log(`${firings.grind} firings`);
});

test('`run` replaces a frozen worker', FULL, async () => {
  const command = new Command(['run', netFile('vault'), '--port', 0, '--partitions', 1, '--data', scratch()]);
  const api = new Api(await command.url(), 'vault');
  await api.put('slots', [{ queue: 'q' }]);
  const [{ pid }] = (await api.get('/partitions')).partitions;
  signal(pid, 'SIGSTOP');
  await command.says(/is frozen/);
  await eventually('another answered', async () => (await api.get('/marking')).places.slots === 1);
  expect((await api.get('/partitions')).partitions[0].pid).not.toBe(pid);
});
