/** Runs one contender once, in a process of its own, and prints what it did as JSON. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Nats } from '../../dist/libs/jetstream/connection.js';
import { NatsMesh } from '../../dist/libs/jetstream/nats-mesh.js';
import { findNatsServer } from '../../dist/libs/jetstream/server/find.js';
import { LocalServer } from '../../dist/libs/jetstream/server/local-server.js';
import { DEFAULT_LIMITS } from '../../dist/libs/net/limits.js';
import { NetClient } from '../../dist/libs/partition/client/net-client.js';
import { loadNet } from '../../dist/services/cli/load-net.js';
import { systemClock } from '../../dist/services/worker/clock.js';
import { startEmbedded } from '../../dist/services/worker/embedded.js';
import { NatsWorker } from '../../dist/services/worker/nats-worker.js';
import { untilRest } from '../../dist/services/worker/rest.js';
import { handWritten } from './hand-written.js';
import { targetsOf, USUAL } from './workload.js';

const SCHEDULER = new URL('../nets/scheduler.ts', import.meta.url).pathname;
/** Asking costs the net time, and so would a pause that outlasts its work: it is asked more often as it nears the end. */
const MOST_DECISIONS_PER_MS = 400;
const log = { info() {}, warn: console.error, error: console.error };

async function hosting(size) {
  const set = Object.entries({ ...size, gapMs: 0, fetchMs: 0 }).map(([name, value]) => `${name}=${value}`);
  return { ...(await loadNet(SCHEDULER, { scenario: 'crawl', set })), limits: DEFAULT_LIMITS, log };
}

/**
 * scheduler.ts waits 1, 2 and 4 s before its retries, which is no work of the engine's. So whenever the net has
 * nothing left but such waits, the clock is moved on; the time that counts is the real time that firing took.
 */
async function measure(size, mesh, ended) {
  const realNow = systemClock.now;
  const client = new NetClient(mesh, 'scheduler');
  let skipped = 0;
  systemClock.now = () => realNow() + skipped;
  for (;;) {
    const { status, running, firings, places, seconds } = await client.marking();
    if (status === 'finished') {
      systemClock.now = realNow;
      const counts = { decisions: firings.scrape_target, fetched: places.fetched, logged: places.failed_log };
      return { ...counts, seconds: seconds - skipped / 1000 };
    }
    if (running === 0 && firings.scrape_target > 0) skipped += 1000;
    const pauseMs = (size.targets - firings.scrape_target) / MOST_DECISIONS_PER_MS;
    if (pauseMs >= 1) await Promise.race([sleep(pauseMs), ended]);
  }
}

async function embedded(size, data) {
  const { mesh, ended, stop } = await startEmbedded(await hosting(size), data);
  return measure(size, mesh, ended).finally(() => stop(0));
}

async function jetStream(size, folder) {
  const server = await LocalServer.start({ program: await findNatsServer({ say: console.error }), folder });
  const nats = await Nats.connect(server.url, 'bench');
  const options = { ...(await hosting(size)), nats, partition: 'p1', partitions: ['p1'], leaseMs: 10_000 };
  const worker = await new Promise((resolve) => {
    const started = new NatsWorker({ ...options, onOwning: () => resolve(started) });
  });
  const result = await measure(size, new NatsMesh(nats, DEFAULT_LIMITS), worker.ended);
  await worker.stop(0);
  await nats.close();
  await server.stop();
  return result;
}

/** All that the heap keeps for targets that wait because there is no proxy, their domains' tokens included. */
async function footprint(size) {
  const used = () => {
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const loaded = await hosting({ domains: 1, targets: 0, proxies: 0 });
  const { mesh, ended, stop } = await startEmbedded(loaded, undefined);
  const client = new NetClient(mesh, 'scheduler');
  const before = used();
  const put = async (place, tokens) => {
    for (let at = 0; at < tokens.length; at += 10_000) {
      await client.put(place, JSON.parse(JSON.stringify(tokens.slice(at, at + 10_000))));
    }
  };
  await put('domains', Array.from({ length: size.domains }, (_, d) => ({ domain: `d${d}.test`, gapMs: 0 })).slice(1));
  await put('prioritized_targets', [...targetsOf(size)]);
  const { places } = await untilRest(client, { ended });
  const bytes = (used() - before) / places.prioritized_targets;
  await stop(0);
  return { bytes };
}

const contenders = {
  'hand-written': handWritten,
  memory: (size) => embedded(size, undefined),
  SQLite: embedded,
  JetStream: jetStream,
  footprint,
};

async function once(name, size) {
  const folder = mkdtempSync(join(tmpdir(), 'petrimesh-bench-'));
  return contenders[name](size, folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

const [name, size] = [process.argv[2], JSON.parse(process.argv[3])];
// Once unmeasured, for the JIT compiler.
if (name !== 'footprint') await once(name, USUAL);
globalThis.gc();
console.log(JSON.stringify(await once(name, size)));
