/** A key's page among 10 million firings. Each order has five, a fifth of the history apart, and each customer has many. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { z } from 'zod';
import { net, place, transition } from '../../../dist/libs/net/index.js';
import { host, STORES } from '../support/hosts.js';
import { percentile } from '../support/statistics.js';
import { range } from '../support/workload.js';

const FIRINGS = Number(process.env.FIRINGS ?? 10_000_000);
const ORDERS = FIRINGS / 5;
const PER_PUT = 10_000;

const steps = place('steps', z.object({ id: z.string(), customer: z.string(), step: z.number() }), { key: 'id' });
const work = transition('work')
  .take('order', steps)
  .put({}, () => ({}));

const trial = (name) => async () => {
  const store = { ...(await STORES[name]()), historyMs: 86_400_000 };
  const { client, rest, stop } = await host(net('orders', { transitions: [work], inputs: [steps] }), store);
  const orderOf = (n) => ({ id: `o${n % ORDERS}`, customer: `c${n % (ORDERS / 40)}`, step: Math.floor(n / ORDERS) });
  for (let from = 0; from < FIRINGS; from += PER_PUT) {
    await client.put(
      'steps',
      range(PER_PUT).map((i) => orderOf(from + i)),
    );
    await rest();
  }
  const msOf = async (queryOf, count) => {
    const times = [];
    for (const i of range(50)) {
      const began = performance.now();
      assert.equal((await client.history(queryOf(i * 97))).entries.length, count);
      times.push(performance.now() - began);
    }
    return percentile(times, 0.5);
  };
  const figures = {
    "an order's 5 entries, ms": await msOf((i) => ({ key: `o${i}` }), 5),
    '100 entries in 100 records, ms': await msOf((i) => ({ where: [['customer', `c${i}`]] }), 100),
  };
  const folder = store.data ?? store.folders[0];
  const kilobytes = Number.parseInt(execFileSync('du', ['-sk', folder], { encoding: 'utf8' }), 10);
  await stop();
  return { ...figures, 'bytes a firing': (1024 * kilobytes) / FIRINGS };
};

const NAMES = ['SQLite', 'JetStream'];
export const rounds = 1;
export const trials = Object.fromEntries(NAMES.map((name) => [name, trial(name)]));
export const goals = (figures) =>
  NAMES.map((name) => ({
    what: `${name}: ms for a key's page`,
    is: figures[name]?.["an order's 5 entries, ms"],
    most: 50,
  }));
