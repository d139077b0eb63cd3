/** Ten million tokens on disk, or `TOKENS`: memory, restarts, and the rate of decisions. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { scheduler } from '../schedulers/petrimesh.js';
import { host, putAll, STORES } from '../support/hosts.js';
import { secondsOf } from '../support/statistics.js';
import { fill, onJetStream, onSqlite, persistently, SHAPES } from '../support/vault.js';
import { inputsOf, range, statusOf, TENFOLD, targetOf } from '../support/workload.js';

export const rounds = 1;
const TOKENS = Number(process.env.TOKENS ?? 10_000_000);
const WAKINGS = 100_000;
const DECISIONS = 500_000;

const bytesIn = (path) => Number.parseInt(execFileSync('du', ['-sb', path], { encoding: 'utf8' }), 10);

const hold = (name, newStore) => async () => {
  const shape = SHAPES[name];
  const { client, start, folders } = await newStore();
  const wake = (numbers) =>
    client.put(
      shape.waking(0)[0],
      numbers.map((n) => shape.waking(n)[1]),
    );
  const fired = async (count) => {
    for (; (await client.marking()).places.done < count; ) await sleep(5);
  };
  const restart = (n) =>
    secondsOf(async () => {
      running = start();
      await persistently(() => client.marking().then(({ missing }) => assert.deepEqual(missing, [])), Infinity);
      await wake([2 * n - 1]);
      await fired(WAKINGS + n);
    });
  let running = start();
  await persistently(() => client.put(shape.place, []));
  const putting = await secondsOf(() => fill(client, shape, TOKENS));
  assert.equal((await client.marking()).places[shape.place], TOKENS);
  const copy = bytesIn(folders.copy);
  const store = bytesIn(folders.store) - (folders.copy.startsWith(folders.store) ? copy : 0);
  const spread = range(WAKINGS).map((i) => 4 + 2 * Math.floor((i * (TOKENS / 2 - 2)) / WAKINGS));
  const firing = await secondsOf(async () => {
    for (let at = 0; at < WAKINGS; at += 1000) await wake(spread.slice(at, at + 1000)).then(() => fired(at + 1000));
  });
  const { megabytes } = running;
  await running.kill();
  const figures = {
    'resident, MB': megabytes,
    'puts/s': TOKENS / putting,
    'firings/s': WAKINGS / firing,
    'bytes a token, local': copy / TOKENS,
    'bytes a token, store': store / TOKENS,
    'seconds to restart': await restart(1),
  };
  if (!process.env.REBUILD) return figures;
  await running.kill();
  rmSync(folders.copy, { recursive: true });
  return { ...figures, 'seconds to rebuild': await restart(2), 'resident in a rebuild, MB': running.megabytes };
};

/** The time for the same number of decisions, from the first. */
const decide = (store, targets, disk) => async () => {
  const { promise: enough, resolve } = withResolvers();
  let decisions = 0;
  const fetch = async (target) => {
    if (++decisions === DECISIONS) resolve();
    return statusOf(target);
  };
  const { client, stop } = await host(scheduler(fetch, undefined, disk), await STORES[store]());
  const { domains, proxies } = inputsOf({ ...TENFOLD, targets: 0 });
  await putAll(client, 'domains', domains);
  await fill(client, { place: 'targets', token: (n) => targetOf(n, domains) }, targets);
  const seconds = await secondsOf(() => client.put('proxies', proxies).then(() => enough));
  await stop();
  return { 'decisions/s': DECISIONS / seconds };
};

function withResolvers() {
  const made = {};
  made.promise = new Promise((resolve) => Object.assign(made, { resolve }));
  return made;
}

export const trials = {
  'queue, SQLite': hold('queue', onSqlite),
  'register, SQLite': hold('register', onSqlite),
  'keys, JetStream': hold('keys', onJetStream),
  ...Object.fromEntries(
    ['SQLite', 'JetStream'].flatMap((store) => [
      [`in memory, ${store}`, decide(store, TENFOLD.targets, false)],
      [`on disk, ${store}`, decide(store, TOKENS, true)],
    ]),
  ),
};

export const goals = (figures) =>
  Object.entries(figures).flatMap(([name, each]) => {
    if (name.startsWith('in memory')) return [];
    if (name.startsWith('on disk')) {
      const inMemory = figures[name.replace('on disk', 'in memory')];
      return { what: `decisions ${name} ÷ in memory`, is: each['decisions/s'] / inMemory?.['decisions/s'], least: 0.5 };
    }
    return [
      { what: `resident MB, ${name}`, is: each['resident, MB'], most: TOKENS > 1e7 ? 1000 : 512 },
      { what: `seconds to restart, ${name}`, is: each['seconds to restart'], most: 2 },
    ];
  });
