/**
 * Decides deadlock with stubborn sets. A main search, best first, takes turns with *probes*: depth-first searches from
 * the start, each with another order of the steps and a limit on its states. How soon a depth-first search meets a
 * deep deadlock varies hugely with that order, so many short ones do better than one long one.
 */
import { Random } from '../../sim/random.js';
import { LimitReached } from '../search/space.js';
import { FirstStep } from './first-step.js';
import type { PnmlSpace } from './pnml-space.js';
import { ReducedSearch } from './reduced-search.js';
import { StepOrder } from './step-order.js';
import { StubbornSets } from './stubborn.js';
import type { Work } from './work.js';

const SHORTEST_TURN = 4096;

export class DeadlockSearch {
  /** The search that the report is about: the main one, unless a probe has decided. */
  result: ReducedSearch;
  /** How many states the other searches have stored, all together. */
  otherStates = 0;
  private readonly stubborn: StubbornSets;

  constructor(
    private readonly space: PnmlSpace,
    private readonly maxStates: number,
  ) {
    this.stubborn = new StubbornSets(space.unfolding, space.counts);
    this.result = new ReducedSearch(space, this.stubborn, new StepOrder(space.unfolding.steps.length), 'best first');
  }

  /** Ends when deadlock is decided, or throws `LimitReached`. */
  *run(): Work<void> {
    const { space, maxStates, result: main } = this;
    const { unfolding } = space;
    const random = new Random(1);
    for (let turn = 1; ; turn++) {
      const states = Math.min(SHORTEST_TURN * luby(turn), maxStates);
      for (const _ of main.run(Math.min(main.states.size + states, maxStates))) yield unfolding.bytes + main.bytes;
      if (main.decided) return;
      for (const probe of this.probes(turn > 1 ? random : undefined)) {
        for (const _ of probe.run(states)) yield unfolding.bytes + main.bytes + probe.bytes;
        this.otherStates += (probe.decided ? main : probe).states.size;
        if (!probe.decided) continue;
        this.result = probe;
        return;
      }
      if (main.states.size > maxStates) {
        throw new LimitReached(
          `It met the limit of ${maxStates.toLocaleString('en')} states. Make the net smaller, look for a place that grows without end, or raise the limit.`,
        );
      }
    }
  }

  /** A single run, and a search with stubborn sets. Without `random` they go by the order of the file. */
  private *probes(random: Random | undefined): Generator<ReducedSearch> {
    const { space, stubborn } = this;
    yield new ReducedSearch(space, new FirstStep(), new StepOrder(space.transitions.length, random), 'depth first');
    yield new ReducedSearch(space, stubborn, new StepOrder(space.unfolding.steps.length, random), 'depth first');
  }
}

/** Luby's sequence for restarts, 1 1 2 1 1 2 4 …, which gives runs of each length about the same time in all. */
function luby(position: number): number {
  const half = 2 ** (31 - Math.clz32(position));
  return position === 2 * half - 1 ? half : luby(position - half + 1);
}
