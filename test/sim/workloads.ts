import { net } from 'petrimesh';
import { ring } from '../nets/bank.js';
import { table } from '../nets/philosophers.js';
import { generateNets } from '../support/generate.js';

export function generated(random) {
  const { nets, keys, text } = generateNets(random);
  return { deployed: nets, keys, text, puts: random.integer(0, 4) };
}

/** Two nets joined by their inputs and outputs, deployed apart or as one. */
export function federated(random) {
  const { nets, whole, keys, text } = generateNets(random, 2);
  const deployed = random.chance(0.7) ? nets : [whole];
  return { deployed, keys, text, puts: random.integer(0, 4) };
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
    puts: 5,
    put: () => ({ place: 'orders', tokens: Array.from({ length: 5 }, order) }),
  };
}

export function philosophers(random) {
  const seats = random.integer(2, 6);
  return { deployed: [table(seats, 4)], text: [`${seats} philosophers`], puts: 0 };
}

export function pickWorkload(random) {
  return random.pick([generated, generated, generated, generated, federated, federated, bank, philosophers])(random);
}
