/** Transfers among 1,000 accounts. With several partitions, each transfer's two accounts are in different ones. */
import assert from 'node:assert/strict';
import { Router } from '../../../dist/libs/partition/routing/router.js';
import { Random } from '../../../dist/libs/sim/random.js';
import { hostInWorkers } from '../support/hosts.js';
import { range } from '../support/workload.js';

const [ACCOUNTS, BALANCE, ORDERS] = [1000, 1e6, 10_000];

const trial = (count) => async () => {
  const { client, rest, stop } = await hostInWorkers(new URL('../../nets/bank.ts', import.meta.url), 'bank', count);
  const [router, random] = [new Router((await client.deployment()).table), new Random(1)];
  const ids = range(ACCOUNTS).map((i) => `a${i}`);
  const apart = (a, b) => (count === 1 ? a !== b : router.ownerOf(a) !== router.ownerOf(b));
  const orders = [];
  while (orders.length < ORDERS) {
    const [from, to] = [random.pick(ids), random.pick(ids)];
    if (apart(from, to)) orders.push({ ref: `r${orders.length}`, from, to, amount: random.integer(1, 9) });
  }
  await client.put('orders', orders);
  await client.put(
    'accounts',
    ids.map((id) => ({ id, balance: BALANCE })),
  );
  const { places, seconds } = await rest();

  const [expected, balances] = [new Map(ids.map((id) => [id, BALANCE])), new Map()];
  for (const { from, to, amount } of orders)
    expected.set(from, expected.get(from) - amount).set(to, expected.get(to) + amount);
  for await (const { value } of client.tokens('accounts')) balances.set(value.id, value.balance);
  assert.deepEqual([places.settled, balances], [ORDERS, expected]);
  await stop();
  return { rate: ORDERS / seconds };
};

export const trials = { '1 partition': trial(1), '2 partitions': trial(2), '4 partitions': trial(4) };
