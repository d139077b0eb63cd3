/** Transfers between accounts, in the net on 1, 2 and 4 partitions, and in PostgreSQL. */
import assert from 'node:assert/strict';
import { Router } from '../../../dist/libs/partition/routing/router.js';
import { Random } from '../../../dist/libs/sim/random.js';
import { transferInPostgres } from '../support/bank-in-postgres.js';
import { hostInWorkers, putAll } from '../support/hosts.js';
import { startPostgres } from '../support/servers.js';
import { range } from '../support/workload.js';

const [BALANCE, HOT] = [1e6, 4];
const LONG = { orders: 200_000, accounts: 1000, crossing: 1, hot: 0 };
const SHAPES = {
  'all cross': LONG,
  'a tenth cross': { ...LONG, crossing: 0.1 },
  'hot accounts': { ...LONG, hot: 0.5 },
  // So that hardly any loan serves two transfers.
  'many accounts': { ...LONG, orders: 100_000, accounts: 100_000 },
  // It ends before the workers have compiled their code.
  short: { ...LONG, orders: 10_000 },
};

const idsOf = ({ accounts }) => range(accounts).map((i) => `a${i}`);

/** A share of the orders is between two owners, and a share is to or from one of a few hot accounts. */
function ordersOf(shape, ownerOf = undefined) {
  const [{ orders, crossing, hot }, ids, random] = [shape, idsOf(shape), new Random(1)];
  return range(orders).map((i) => {
    const [crosses, one] = [random.chance(crossing), random.pick(random.chance(hot) ? ids.slice(0, HOT) : ids)];
    let other = one;
    while (other === one || (ownerOf && crosses === (ownerOf(one) === ownerOf(other)))) other = random.pick(ids);
    const [from, to] = random.chance(0.5) ? [one, other] : [other, one];
    return { ref: `r${i}`, from, to, amount: random.integer(1, 9) };
  });
}

function check(shape, orders, settled, accounts) {
  const expected = new Map(idsOf(shape).map((id) => [id, BALANCE]));
  for (const { from, to, amount } of orders)
    expected.set(from, expected.get(from) - amount).set(to, expected.get(to) + amount);
  assert.deepEqual([settled, new Map(accounts.map(({ id, balance }) => [id, balance]))], [orders.length, expected]);
}

const opening = (shape) => idsOf(shape).map((id) => ({ id, balance: BALANCE }));

const inNet = (count, shape) => async () => {
  const { client, rest, stop } = await hostInWorkers(new URL('../../nets/bank.ts', import.meta.url), 'bank', count);
  const router = new Router((await client.deployment()).table);
  const orders = ordersOf(shape, count > 1 ? (id) => router.ownerOf(id) : undefined);
  await putAll(client, 'orders', orders);
  // So that the clock does not run while many accounts are put.
  const isPaused = shape.accounts > LONG.accounts;
  if (isPaused) await client.setPaused({}, true);
  await putAll(client, 'accounts', opening(shape));
  if (isPaused) await client.setPaused({}, false);
  const { places, seconds } = await rest();
  const accounts = [];
  for await (const { value } of client.tokens('accounts')) accounts.push(value);
  check(shape, orders, places.settled, accounts);
  const lent = (await client.measures()).partitions.reduce((sum, each) => sum + each.lent, 0);
  await stop();
  return { rate: orders.length / seconds, 'loans a transfer': lent / orders.length };
};

const inPostgres = (shape, each) => async () => {
  const orders = ordersOf(shape);
  const { seconds, settled, accounts } = await transferInPostgres(await startPostgres(), opening(shape), orders, each);
  check(shape, orders, settled, accounts);
  return { rate: orders.length / seconds };
};

export const trials = {
  ...Object.fromEntries(
    Object.entries(SHAPES).flatMap(([name, shape]) =>
      [1, 2, 4].map((count) => [`${name}, on ${count}`, inNet(count, shape)]),
    ),
  ),
  PostgreSQL: inPostgres(SHAPES['all cross'], 1),
  'PostgreSQL, hot accounts': inPostgres(SHAPES['hot accounts'], 1),
  'PostgreSQL, many accounts': inPostgres(SHAPES['many accounts'], 1),
  'PostgreSQL, 64 a commit': inPostgres(SHAPES['all cross'], 64),
};

export const goals = (figures) =>
  [
    ['all cross, on 2', 'all cross, on 1', 0.4],
    ['all cross, on 4', 'all cross, on 1', 0.3],
    ['all cross, on 4', 'PostgreSQL', 2],
  ].map(([a, b, least]) => ({ what: `${a} ÷ ${b}`, is: figures[a]?.rate / figures[b]?.rate, least }));
