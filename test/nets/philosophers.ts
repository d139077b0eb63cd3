// Dining philosophers keyed by seat: each needs its own chopstick and its neighbour's, which another partition may hold.
import { mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Philosopher = z.object({ seat: z.number(), next: z.number(), meals: z.number() });

const hungry = place('hungry', Philosopher, { key: 'seat' });
const chopsticks = place('chopsticks', z.object({ seat: z.number() }), { key: 'seat' });

const eat = transition('eat')
  .take('diner', hungry)
  .guard('wants more', ({ diner }) => diner.meals > 0)
  .take('left', chopsticks)
  .take('right', chopsticks, { on: { seat: 'diner.next' } })
  .effect(async () => {})
  .put({ diner: hungry, left: chopsticks, right: chopsticks }, ({ diner, left, right }) => ({
    diner: { ...diner, meals: diner.meals - 1 },
    left,
    right,
  }));

export function table(seats: number, meals: number) {
  const all = Array.from({ length: seats }, (_, seat) => ({ seat, next: (seat + 1) % seats, meals }));
  return net('philosophers', { transitions: [eat], initial: [tokens(hungry, all), tokens(chopsticks, all)] });
}

export const dinner = scenario({ seats: 5, meals: 20 }, ({ seats, meals }) => ({
  net: table(seats, meals),
  mocks: [mock(eat, () => [{ value: undefined, takes: 1 }])],
}));
