import { after, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';
import { ring } from '../nets/bank.js';
import { table } from '../nets/philosophers.js';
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
    philosophers,
    chatter,
    chatter,
  ])(random);
}
