/** Bindings that want the same borrowed tokens, in virtual time. */
import { many, net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';
import { play } from './play.js';

const accounts = place('accounts', z.object({ id: z.string(), n: z.number().default(0) }), { key: 'id' });
const Order = z.object({ from: z.string(), to: z.string() });
const [orders, later] = ['orders', 'later'].map((name) => place(name, Order, { key: 'from' }));
const paying = () =>
  transition('pay')
    .take('order', orders)
    .take('payer', accounts, { on: { id: 'order.from' } });
const PAYEE = ['payee', accounts, { on: { id: 'order.to' } }];
const netOf = (...transitions) => net('n', { transitions, inputs: [accounts, orders] });

test('S7: a put to a borrowed key lands before a later one that is sent', () => {
  const seen = [];
  const one = transition('one')
    .take('order', orders)
    .take(...PAYEE)
    .put({ accounts, later }, ({ order }) => ({ accounts: { id: order.to, n: 1 }, later: order }));
  const two = transition('two')
    .take('order', later)
    .put({ accounts }, ({ order }) => ({ accounts: { id: order.to, n: 2 } }));
  const use = transition('use')
    .take('account', accounts)
    .guard('is new', ({ account }) => account.n > 0)
    .put({}, ({ account }) => seen.push(account.n) && {});
  return play(netOf(one, two, use), 2, async ({ keys: [[a], [b]], put, rest }) => {
    await put(1, 'accounts', [{ id: b }]);
    await put(0, 'orders', [{ from: a, to: b }]);
    await rest();
    expect(seen).toEqual([1, 2]);
  });
});

test("one payer's backlog is not searched again for each firing", () => {
  let asked = 0;
  const pay = paying()
    .guard('counts', () => ++asked > 0)
    .take(...PAYEE)
    .effect(async () => {})
    .put({ payer: accounts, payee: accounts }, ({ payer, payee }) => ({ payer, payee }));
  return play(netOf(pay), 2, async ({ keys: [[a], far], client, rest }) => {
    const payees = far.slice(0, 200);
    await client.put(
      'accounts',
      [a, ...payees].map((id) => ({ id })),
    );
    await client.put(
      'orders',
      payees.map((to) => ({ from: a, to })),
    );
    expect((await rest()).firings.pay).toBe(200);
    expect(asked).toBeLessThan(1000);
  });
});

test('an order to another partition has its turn among endless ones at hand', () => {
  const counts = {};
  const pay = paying()
    .take(...PAYEE)
    .effect(async () => {})
    .put({ order: orders, payer: accounts, payee: accounts }, (binding) => {
      counts[binding.order.to] = (counts[binding.order.to] ?? 0) + 1;
      return { ...binding };
    });
  const script = async ({ keys: [[a, near], [far]], client, sleep }) => {
    await client.put(
      'accounts',
      [a, near, far].map((id) => ({ id })),
    );
    await client.put(
      'orders',
      [far, near].map((to) => ({ from: a, to })),
    );
    await sleep(3000);
    expect(counts[far]).toBeGreaterThan(counts[near] / 2);
  };
  return play(netOf(pay), 2, script, {}, { effectMs: 20 });
});

test("S14: bindings that each want some of another's borrowed tokens all fire", async () => {
  const Wanted = z.object({ ref: z.string(), x: z.string(), y: z.string(), z: z.string() });
  const wants = place('wants', Wanted, { key: 'ref' });
  // The join on `x.n` leaves it to watches.
  const pick = transition('pick')
    .take('want', wants)
    .take('x', accounts, { on: { id: 'want.x' } })
    .take('y', accounts, { on: { id: 'want.y', n: 'x.n' } })
    .take('z', accounts, { on: { id: 'want.z' } })
    .put({ all: many(accounts) }, ({ x, y, z }) => ({ all: [x, y, z] }));
  for (const seed of range(120)) {
    const random = new Random(seed + 1);
    await play(net('n', { transitions: [pick], inputs: [accounts, wants] }), 2, async (at) => {
      const [near, far] = at.keys;
      const ids = [...far.slice(0, 4), ...near.slice(0, 2)];
      const wantOf = (ref) => {
        const left = [...ids];
        const [x, y, z] = range(3).map(() => left.splice(left.indexOf(random.pick(left)), 1)[0]);
        return { ref, x, y, z };
      };
      await at.client.put(
        'accounts',
        ids.map((id) => ({ id })),
      );
      await at.put(0, 'wants', near.slice(3, 5).map(wantOf));
      await at.sleep(400);
      expect(await at.fired(0), `seed ${seed}`).toBe(2);
    });
  }
});
