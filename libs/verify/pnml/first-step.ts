import type { Selector } from './reduced-search.js';
import type { StepOrder } from './step-order.js';
import type { Unfolded } from './unfold.js';

/**
 * Takes one step in each state, of the first transition in an order of the transitions, and so makes a search a single
 * run. That finds the deadlocks in which many parts have all done the same, such as each taking its left fork.
 */
export class FirstStep implements Selector {
  readonly keepsDeadlocks = false;
  readonly chosen = new Int32Array(1);
  readonly work = 0;

  choose(enabled: readonly Unfolded[], count: number, order: StepOrder): number {
    let least = Infinity;
    for (let i = 0; i < count; i++) {
      const rank = order.rankOf[enabled[i]!.transition]!;
      if (rank >= least) continue;
      least = rank;
      this.chosen[0] = enabled[i]!.number;
    }
    return Math.min(count, 1);
  }
}
