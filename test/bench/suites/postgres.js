/** What only PostgreSQL has: puts from SQL, the queries of an idle net, and the size of its tables under a steady load. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { scheduler } from '../schedulers/petrimesh.js';
import { COMMAND, host } from '../support/hosts.js';
import { onCleanUp, startPostgres } from '../support/servers.js';
import { percentile } from '../support/statistics.js';
import { inputsOf, range, SMALL } from '../support/workload.js';

const NOTES = fileURLToPath(new URL('../../nets/notes.ts', import.meta.url));
const [WARM_UP, MEASURED] = [500, 1500];
const IDLE_SECONDS = 30;
const LOAD_SECONDS = 180;

async function connected() {
  const store = await startPostgres();
  const client = new pg.Client(store.url);
  await client.connect();
  onCleanUp(() => client.end());
  return { store, client, one: async (text) => Number(Object.values((await client.query(text)).rows[0])[0]) };
}

async function startWorker({ url }, env = {}) {
  const args = [COMMAND, 'worker', NOTES, '--partition', 'p1', '--postgres', url];
  const worker = spawn(process.execPath, args, {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { ...process.env, ...env },
  });
  onCleanUp(() => worker.kill() && once(worker, 'exit'));
  await once(worker.stderr, 'data');
}

/** From sending `commit` until the effect begins. So it includes the put's own sync. */
async function latency() {
  const { store, client } = await connected();
  const { domains, proxies, targets } = inputsOf({ ...SMALL, targets: WARM_UP + MEASURED });
  let began;
  const net = await host(
    scheduler(async () => began(performance.now()) ?? 200),
    store,
  );
  await net.client.put('domains', domains);
  await net.client.put('proxies', proxies);
  const times = [];
  for (const target of targets) {
    const effect = new Promise((resolve) => {
      began = resolve;
    });
    await client.query('begin');
    await client.query("select petrimesh.put('scheduler', 'targets', $1)", [JSON.stringify([target])]);
    const committingAt = performance.now();
    await client.query('commit');
    times.push((await effect) - committingAt);
    await sleep(3);
  }
  await net.stop();
  return { 'p50, ms': percentile(times.slice(WARM_UP), 0.5), 'p99, ms': percentile(times.slice(WARM_UP), 0.99) };
}

/** Each statement is a transaction. Autovacuum, whose looks would count too, is turned off. */
const idle = (workers) => async () => {
  const { store, client, one } = await connected();
  for (const _ of range(workers)) await startWorker(store);
  await client.query('alter system set autovacuum = off');
  await client.query('select pg_reload_conf()');
  const commits = () => one('select xact_commit from pg_stat_database where datname = current_database()');
  await sleep(12_000);
  const before = await commits();
  await sleep(IDLE_SECONDS * 1000);
  return { 'queries/s a worker': ((await commits()) - before) / IDLE_SECONDS / workers };
};

/** 2,000 tokens of 500 bytes a second go in by SQL, to an archive that keeps them for a second. */
async function steadyLoad() {
  const { store, client, one } = await connected();
  await startWorker(store, { KEEP: '1' });
  const tokens = JSON.stringify(range(20).map((id) => ({ id, text: 'x'.repeat(500) })));
  const size = `select sum(pg_total_relation_size(oid)) / 1e6 from pg_class
    where relnamespace = 'petrimesh'::regnamespace and relkind = 'r'`;
  const most = [0, 0, 0];
  const start = performance.now();
  for (const n of range(LOAD_SECONDS * 100)) {
    await sleep(start + 10 * n - performance.now());
    await client.query("select petrimesh.put($1, 'notes', $2)", ["it's; notes", tokens]);
    const third = Math.floor((3 * n) / (LOAD_SECONDS * 100));
    if (n % 100 === 0) most[third] = Math.max(most[third], await one(size));
  }
  return Object.fromEntries(most.map((size, i) => [`most MB in third ${i + 1}`, size]));
}

export const trials = { latency, idle: idle(1), 'idle, with a standby': idle(2), 'steady load': steadyLoad };

export function goals(figures) {
  return [{ what: 'ms from a commit to its effect', is: figures.latency?.['p50, ms'], most: 5 }];
}
