/** Puts a million targets, starts again in a new process, and then decides until a snapshot has replaced the log. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { scheduler } from '../schedulers/petrimesh.js';
import { host, putAll, STORES } from '../support/hosts.js';
import { secondsOf } from '../support/statistics.js';
import { inputsOf, LARGE, statusOf } from '../support/workload.js';

export async function fill(store) {
  const { domains, targets } = inputsOf(LARGE);
  const { client, stop } = await host(
    scheduler(() => {}),
    store,
  );
  const seconds = await secondsOf(() =>
    putAll(client, 'domains', domains).then(() => putAll(client, 'targets', targets)),
  );
  await stop();
  console.log(seconds);
}

const trial = (name) => async () => {
  const store = await STORES[name]();
  const script = `await (await import('${import.meta.url}')).fill(${JSON.stringify(store)}); process.exit()`;
  const put = Number(execFileSync(process.execPath, ['--input-type=module', '-e', script]));

  let [last, longest, hosted] = [Infinity, 0, undefined];
  const fetch = async (target) => {
    const now = performance.now();
    [last, longest] = [now, Math.max(longest, now - last)];
    return statusOf(target);
  };
  const restart = await secondsOf(async () => {
    hosted = await host(scheduler(fetch), store);
    assert.equal((await hosted.client.marking()).places.targets, LARGE.targets);
  });

  const { client, stop } = hosted;
  const { snapshots } = client.backend.streams((await client.deployment()).table.partitions[0]);
  const lastSnapshot = async () => (await snapshots.latest('end'))?.sequence;
  const before = await lastSnapshot();
  await client.put('proxies', inputsOf({ ...LARGE, targets: 0, domains: 0 }).proxies);
  while ((await sleep(500).then(lastSnapshot)) === before) assert.equal((await client.marking()).status, 'running');
  // What it has replaced is deleted after it.
  await sleep(1500);
  await stop();
  return { 'seconds to put': put, 'seconds to restart': restart, 'longest stall, ms': longest };
};

export const trials = { SQLite: trial('SQLite'), JetStream: trial('JetStream') };

export const goals = (figures) =>
  Object.entries(figures).flatMap(([store, each]) => [
    { what: `restart ÷ putting, ${store}`, is: each['seconds to restart'] / each['seconds to put'], most: 1 },
    { what: `longest stall in ms, ${store}`, is: each['longest stall, ms'], most: 100 },
  ]);
