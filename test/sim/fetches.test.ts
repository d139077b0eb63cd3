/** Loans by key, in virtual time: what they cost, and that each of their waits ends. */
import { after, many, net, place, transition } from 'petrimesh';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Bookings } from '../../libs/partition/loans/direct/bookings.js';
import { Fetch } from '../../libs/partition/loans/direct/fetch.js';
import { Fetcher } from '../../libs/partition/loans/direct/fetcher.js';
import { Wishes } from '../../libs/partition/loans/direct/wishes.js';
import { Links } from '../../libs/partition/messaging/links.js';
import { Random } from '../../libs/sim/random.js';
import bank from '../nets/bank.js';
import stockroom from '../nets/stockroom.js';
import { range } from '../support/scratch.js';
import { play } from './play.js';

const account = (id, balance = 1e6) => ({ id, balance });
const order = (from, to, amount = 1) => ({ ref: `${from}-${to}`, from, to, amount });

test.each([2, 4, 16])('a crossing firing takes three messages on %i partitions', (count) =>
  play(bank, count, async ({ client, keys, put, rest, reset, messages }) => {
    await client.put(
      'accounts',
      keys.map(([id]) => account(id)),
    );
    reset();
    for (const at of range(count)) await put(at, 'orders', [order(keys[at][0], keys[(at + 1) % count][0])]).then(rest);
    expect([(await rest()).firings.transfer, messages()]).toEqual([count, 3 * count]);
  }),
);

test('a binding whose guard refuses the borrowed token gives it back, and waits in silence for a change', () =>
  play(stockroom, 2, async ({ client, keys: [[near], [far]], put, rest, sleep, reset, messages, cluster }) => {
    await client.put('stock', [{ sku: far, count: 1 }]);
    await put(0, 'orders', [{ ref: near, lines: [{ sku: far, count: 2 }] }]);
    expect(await rest()).toMatchObject({ status: 'finished', firings: { pick: 0 } });
    const before = await client.partitionMarking(cluster.members[1].name);
    expect(before.places.stock).toMatchObject({ available: 1, lent: 0 });
    reset();
    await sleep(60_000);
    expect(messages()).toBe(0);
    await put(1, 'stock', [{ sku: far, count: 5 }]);
    expect((await rest()).firings.pick).toBe(1);
  }));

/** Each is run as it is, and with a fault planted in the wait that it depends on. */
const WAITS = {
  'a queue moves on when its token comes back': {
    plant: () => vi.spyOn(Bookings.prototype, 'expectsReturn').mockReturnValue(false),
    check: () =>
      play(bank, 4, async ({ client, keys, put, rest, reset, cluster }) => {
        await client.put(
          'accounts',
          keys.map(([id]) => account(id)),
        );
        reset();
        await Promise.all([1, 2, 3].map((at) => put(at, 'orders', [order(keys[at][0], keys[0][0])])));
        expect((await rest()).firings.transfer).toBe(3);
        expect(cluster.counters.get("'declined'")).toBeUndefined();
      }),
  },
  'keys are booked in one order, so rivals never wait for each other': {
    plant() {
      const { nextNeeds } = Fetch.prototype;
      vi.spyOn(Fetch.prototype, 'nextNeeds').mockImplementation(function () {
        if (this.next === 0) this.wanted.sort((a, b) => Number(Boolean(a.bucket)) - Number(Boolean(b.bucket)));
        return nextNeeds.call(this);
      });
    },
    check: () =>
      play(bank, 2, async ({ client, keys: [[a], [b]], put, sleep, fired }) => {
        await client.put('accounts', [account(a), account(b)]);
        await Promise.all([put(0, 'orders', [order(a, b)]), put(1, 'orders', [order(b, a)])]);
        await sleep(100);
        expect([await fired(0), await fired(1)]).toEqual([1, 1]);
      }),
  },
  'a fetch from a partition that is down lets go of its other keys': {
    plant: () => vi.spyOn(Fetcher.prototype, 'awaitAnswer').mockImplementation(() => {}),
    check: () =>
      play(stockroom, 3, async ({ client, cluster, keys, put, sleep, fired }) => {
        const [first, second, last] = range(3).sort((a, b) => (cluster.members[a].id < cluster.members[b].id ? -1 : 1));
        const lines = (...at) => at.map((each) => ({ sku: keys[each][0], count: 1 }));
        await client.put(
          'stock',
          keys.map(([sku]) => ({ sku, count: 9 })),
        );
        cluster.freeze(cluster.members[last], 3_000_000);
        await put(first, 'orders', [{ ref: keys[first][1], lines: lines(second, last) }]);
        await sleep(100);
        await put(second, 'orders', [{ ref: keys[second][1], lines: lines(second) }]);
        await sleep(3000);
        expect([await fired(first), await fired(second)]).toEqual([0, 1]);
      }),
  },
  'a wait for a token that does not come back ends': {
    plant: () => vi.spyOn(Bookings.prototype, 'limitWait').mockImplementation(() => {}),
    check() {
      const Item = z.object({ k: z.string(), other: z.string() });
      const [asks, items] = ['asks', 'items'].map((name) => place(name, Item, { key: 'k' }));
      const use = transition('use')
        .take('ask', asks)
        .take('item', items, { on: { k: 'ask.other' } })
        .put({ items: many(items) }, () => ({ items: [] }));
      return play(
        net('n', { transitions: [use], inputs: [asks, items] }),
        3,
        async ({ keys, put, rest, sleep, client }) => {
          const [[item], [a], [b]] = keys;
          await put(0, 'items', [{ k: item, other: '' }]);
          await Promise.all([put(1, 'asks', [{ k: a, other: item }]), put(2, 'asks', [{ k: b, other: item }])]);
          await sleep(10_000);
          expect((await client.marking()).status).toBe('finished');
          await put(0, 'items', [{ k: item, other: '' }]);
          expect((await rest()).firings.use).toBe(2);
        },
      );
    },
  },
  'a key that is not there is waited for with a watch': {
    plant() {
      const { send } = Links.prototype;
      vi.spyOn(Links.prototype, 'send').mockImplementation(function (link, item) {
        if (item.is !== 'declined') send.call(this, link, item);
      });
    },
    check: () =>
      play(bank, 2, async ({ client, keys: [[a], [b]], put, sleep }) => {
        await put(0, 'accounts', [account(a)]);
        await put(0, 'orders', [order(a, b)]);
        await sleep(5000);
        expect(await client.marking()).toMatchObject({ status: 'finished', firings: { transfer: 0 } });
        await put(1, 'accounts', [account(b)]);
        await sleep(100);
        expect((await client.marking()).firings.transfer).toBe(1);
      }),
  },
  'what waited for a silent partition goes on when that answers': {
    plant: () => vi.spyOn(Wishes.prototype, 'resume').mockImplementation(() => {}),
    check: () =>
      play(
        bank,
        2,
        async ({ client, cluster, keys: [[a], far], put, sleep }) => {
          await client.put(
            'accounts',
            [a, ...far.slice(0, 5)].map((id) => account(id)),
          );
          cluster.freeze(cluster.members[1], 1500);
          await put(
            0,
            'orders',
            far.slice(0, 5).map((to) => order(a, to)),
          );
          await sleep(20_000);
          expect((await client.marking()).firings.transfer).toBe(5);
        },
        { loansInFlight: 1 },
      ),
  },
};

describe.each(Object.entries(WAITS))('%s', (_, { plant, check }) => {
  test('it holds', check);
  test('a planted fault is found', async () => {
    plant();
    await expect(check()).rejects.toThrow(/expected/);
  });
});

test('under endless load on a few hot accounts no key starves, also between two hot ones', () => {
  const Account = z.object({ id: z.string(), balance: z.number() });
  const accounts = place('accounts', Account, { key: 'id' });
  const orders = place('orders', z.object({ ref: z.string(), from: z.string(), to: z.string(), amount: z.number() }), {
    key: 'from',
  });
  const counts = new Map();
  const again = transition('again')
    .take('order', orders)
    .take('payer', accounts, { on: { id: 'order.from' } })
    .take('payee', accounts, { on: { id: 'order.to' } })
    .put({ order: orders, payer: accounts, payee: accounts }, (binding) => {
      counts.set(binding.order.ref, (counts.get(binding.order.ref) ?? 0) + 1);
      return { ...binding, order: after(1, binding.order) };
    });
  return play(net('n', { transitions: [again], inputs: [accounts, orders] }), 4, async ({ client, keys, sleep }) => {
    const random = new Random(1);
    const [hot, cold] = [[keys[0][0], keys[0][1], keys[1][0], keys[3][0]], keys.flatMap((own) => own.slice(2, 8))];
    const pairs = [
      ...hot.flatMap((a) => hot.filter((b) => b !== a).map((b) => [a, b])),
      ...cold.flatMap((a) => [
        [a, random.pick(hot)],
        [random.pick(hot), a],
      ]),
    ];
    await client.put(
      'accounts',
      [...hot, ...cold].map((id) => account(id)),
    );
    await client.put(
      'orders',
      pairs.map(([from, to]) => order(from, to)),
    );
    await sleep(500);
    counts.clear();
    await sleep(2000);
    expect(counts.size).toBe(pairs.length);
    expect(Math.min(...counts.values())).toBeGreaterThan(5);
  });
});

test('why names the key that an order waits for, and then the guard', () =>
  play(stockroom, 3, async ({ client, keys, rest }) => {
    const skus = keys.flatMap((own) => own.slice(0, 15));
    await client.put(
      'stock',
      skus.slice(0, -1).map((sku) => ({ sku, count: 1 })),
    );
    await client.put('orders', [{ ref: 'r', lines: skus.map((sku) => ({ sku, count: 2 })) }]);
    await rest();
    const reasons = async () => (await client.why('pick', 'r')).reasons.map(({ text }) => text);
    expect(await reasons()).toEqual([
      `The arc 'items' needs a token in 'stock' with sku = "${skus.at(-1)}". Present: none.`,
    ]);
    await client.put('stock', [{ sku: skus.at(-1), count: 1 }]);
    await rest();
    expect(await reasons()).toEqual(["The guard 'all is in stock' does not hold."]);
  }));
