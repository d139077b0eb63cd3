import { after, many, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';
import { ring } from '../nets/bank.js';
import { table } from '../nets/philosophers.js';
import { orders, pick, stock } from '../nets/stockroom.js';
import { generateNets, KEYS } from '../support/reference/generate.js';

export function generated(random) {
  const { nets, keys, text } = generateNets(random);
  return { deployed: nets, keys, pinnable: KEYS, text, puts: random.integer(0, 4) };
}

/** Two nets joined by their inputs and outputs, deployed apart or as one. */
function federated(random) {
  const { nets, whole, keys, text } = generateNets(random, 2);
  const deployed = random.chance(0.7) ? nets : [whole];
  return { deployed, keys, pinnable: KEYS, text, puts: random.integer(0, 4) };
}

/** Few accounts and many orders, so that every loan is fought over. */
export function bank(random) {
  const n = random.integer(2, 5);
  const { net: whole, marking } = ring.build({ n });
  const [{ transitions, inputs }] = whole.parts;
  const account = () => `a${random.integer(0, n - 1)}`;
  const order = () => ({
    ref: `r${random.integer(0, 1e6)}`,
    from: account(),
    to: account(),
    amount: random.integer(1, 8),
  });
  return {
    deployed: [net('bank', { transitions, inputs, initial: marking })],
    text: [`the bank, with ${n} accounts`],
    pinnable: ['a0', 'a1', 'a2', 'put0'],
    puts: 5,
    put: () => ({ place: 'orders', tokens: Array.from({ length: 5 }, order) }),
  };
}

/** Orders that each take several products at once. Some must wait for good. */
export function stockroom(random) {
  const skus = Array.from({ length: random.integer(2, 6) }, (_, i) => `s${i}`);
  const some = (most, make) => Array.from({ length: random.integer(1, most) }, make);
  const line = () => ({ sku: random.chance(0.05) ? 'none' : random.pick(skus), count: random.integer(1, 3) });
  const initial = [
    tokens(
      stock,
      skus.map((sku) => ({ sku, count: random.pick([5, 100]) })),
    ),
  ];
  return {
    deployed: [net('stockroom', { transitions: [pick], inputs: [orders], initial })],
    text: [`the stockroom, with ${skus.length} products`],
    pinnable: ['s0', 's1', 'r0', 'r1'],
    puts: 4,
    put: () => ({ place: 'orders', tokens: some(6, (_, i) => ({ ref: `r${i}`, lines: some(4, line) })) }),
  };
}

/** Each visit changes another key's counter, and some also leave it a note, which must not be overtaken (S7). */
export function visits(random) {
  const Visit = z.object({ k: z.number(), to: z.number(), n: z.number() });
  const [plans, counters, notes] = ['plans', 'counters', 'notes'].map((name) => place(name, Visit, { key: 'k' }));
  const keys = random.integer(3, 6);
  const visit = transition('visit')
    .take('plan', plans)
    .take('counter', counters, { on: { k: 'plan.to' } })
    .put({ counter: counters, note: many(notes) }, ({ plan, counter }) => ({
      counter: { ...counter, n: counter.n + 1 },
      note: plan.n % 3 === 0 ? [{ k: plan.to, to: plan.k, n: counter.n }] : [],
    }));
  const tell = transition('tell')
    .take('plan', plans)
    .guard('is a message', ({ plan }) => plan.n % 4 === 1)
    .effect(async () => 0)
    .put({ note: notes }, ({ plan }) => ({ note: { k: plan.to, to: plan.k, n: -plan.n } }));
  const initial = [
    tokens(
      counters,
      [0, 1].map((k) => ({ k, to: k, n: 0 })),
    ),
  ];
  const plan = () => ({ k: random.integer(0, keys), to: random.integer(0, 1), n: random.integer(0, 999) });
  return {
    deployed: [net('visits', { transitions: [tell, visit], inputs: [plans], initial })],
    text: [`${keys} keys that visit two`],
    pinnable: [0, 1, 2],
    puts: 5,
    put: () => ({ place: 'plans', tokens: Array.from({ length: 8 }, plan) }),
  };
}

export function philosophers(random) {
  const seats = random.integer(2, 6);
  return { deployed: [table(seats, 4)], text: [`${seats} philosophers`], pinnable: [0, 1, 2], puts: 0 };
}

/** Keys that put to each other without a break, within a net and between two, so that a move always has puts to keep in order. */
export function chatter(random) {
  const Word = z.object({ k: z.number(), n: z.number() });
  const heardBy = (name) => place(`heard_by_${name}`, Word, { key: 'k', unique: random.pick([undefined, ['n']]) });
  const heard = { a: heardBy('a'), b: heardBy('b') };
  const [keys, words] = [random.integer(2, 5), random.pick([5, 15])];
  const talkers = (name, other) => {
    const talking = place('talking', Word, { key: 'k' });
    const gapMs = random.pick([0, 20, 80]);
    const talk = transition('talk')
      .take('word', talking)
      .guard('has more to say', ({ word }) => word.n > 0)
      .effect(async () => 0, { onInterrupt: random.pick(['rerun', 'fail']) })
      .put({ next: talking, near: heard[name], far: heard[other ?? name] }, ({ word: { k, n } }) => {
        if (n > words) throw new Error('on purpose');
        return { next: after(gapMs, { k, n: n - 1 }), near: { k: (k + 1) % keys, n }, far: { k: (k + n) % keys, n } };
      });
    const initial = [
      tokens(
        talking,
        Array.from({ length: keys }, (_, k) => ({ k, n: words })),
      ),
      tokens(talking, random.chance(0.3) ? [{ k: 1, n: words + 1 }] : []),
    ];
    const imports = other ? { [other]: [heard[other]] } : {};
    return net(name, { transitions: [talk], inputs: [heard[name]], initial, imports });
  };
  const deployed = random.chance(0.3)
    ? [talkers('a')]
    : [talkers('a', 'b'), talkers('b', random.pick(['a', undefined]))];
  return { deployed, text: [`${keys} keys that say ${words} words`], pinnable: [0, 1, 2, 3], puts: 0 };
}

export function pickWorkload(random) {
  return random.pick([
    generated,
    generated,
    generated,
    generated,
    federated,
    federated,
    bank,
    stockroom,
    visits,
    philosophers,
    chatter,
    chatter,
  ])(random);
}
