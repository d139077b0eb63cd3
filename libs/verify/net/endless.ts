/** The loops that a scenario forbids: one that never ends although there is a `done`, and one that never keeps a promise. */
import type { Flaw } from '../../net/scenarios/trace.js';
import { type Fairness, findFairLoop, findTrap, type Loop } from '../search/loops.js';
import type { Counterexample, Search } from '../search/search.js';
import type { NetSpace } from './net-space.js';
import { broken } from './state-checker.js';
import { Turns } from './turns.js';

export interface Endless {
  readonly flaw: Flaw;
  readonly loop: Loop;
  /** No order of steps leads out of it. */
  readonly isTrap: boolean;
}

const TRAP = 'No proper end can be reached from here: the net goes round for ever.';
const STARVED =
  'The net can go round for ever from here, although other steps would end it: priorities, the order of tokens or delays can keep them from ever being taken.';

/** `moveOf` gives the untimed step behind a step of the search's space. */
export async function endlessIn(
  search: Search,
  net: NetSpace,
  fairness: Fairness,
  moveOf: (step: number) => number | undefined = (step) => step,
): Promise<Endless[]> {
  const { graph } = search;
  if (!graph?.components(graph.addedEdges()).cyclic) return [];
  const found: Endless[] = [];
  const turns = new Turns(net);
  const mayGoOn = (step: number) => net.checker.mayHaveDelayedWork() && !turns.isSlow(step);
  const isOver = (step: number) =>
    net.state.incidents.length > 0 || (net.hasEnds && net.checker.isAtRest() && !mayGoOn(step));
  if (net.hasEnds) {
    const trap = findTrap(search);
    const loop = trap ?? (await findFairLoop(search, fairness, isOver));
    if (loop)
      found.push({
        flaw: { kind: 'endless', name: 'endless', message: trap ? TRAP : STARVED },
        loop,
        isTrap: Boolean(trap),
      });
  }
  for (const owed of net.atoms.all.filter((atom) => atom.is === 'owed')) {
    const { name } = owed.promise;
    if (found.some(({ flaw }) => flaw.name === name)) continue;
    const settles = (step: number | undefined) => step !== undefined && net.settledBy(step).includes(owed);
    const loop = await findFairLoop(
      search,
      fairness,
      (step) => net.state.count(owed) === 0 || isOver(step) || settles(moveOf(step)),
    );
    if (loop)
      found.push({
        flaw: { kind: 'endless', name, message: broken(owed, 'the net can go round for ever') },
        loop,
        isTrap: false,
      });
  }
  return found;
}

export function counterexampleOf(search: Search, { flaw, loop }: Endless): Counterexample {
  const steps = loop.map(({ state, step }) => {
    search.states.load(state, search.space);
    return search.space.describe(step);
  });
  return { ...search.counterexample(flaw, loop[0]!.state), loop: steps };
}
