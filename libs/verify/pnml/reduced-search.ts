/** One search of the state space that a selector leaves, until it finds a dead marking or has seen all of it. */
import { IntList } from '../search/int-list.js';
import type { Counterexample } from '../search/search.js';
import { StateSet } from '../search/state-set.js';
import { BestFirst, DepthFirst, type Frontier } from './frontier.js';
import { DEADLOCK, type PnmlSpace } from './pnml-space.js';
import type { StepOrder } from './step-order.js';
import type { Unfolded } from './unfold.js';

/** Chooses which of a state's enabled steps a search takes. */
export interface Selector {
  /** Whether the steps that it chooses still lead to every dead marking. */
  readonly keepsDeadlocks: boolean;
  /** After `choose`: the numbers of the steps to take, in order. */
  readonly chosen: Int32Array;
  /** What the last `choose` cost, for the search to know when to pause. */
  readonly work: number;
  /** Chooses among the first `count` steps, and returns how many it has chosen. */
  choose(enabled: readonly Unfolded[], count: number, order: StepOrder): number;
}

/** Work is counted in steps and words of states looked at. */
const WORK_BETWEEN_YIELDS = 200_000;

export class ReducedSearch {
  readonly states = new StateSet();
  edges = 0;
  examined = 0;
  /** The dead marking, once one is found. */
  dead: number | undefined;
  private readonly frontier: Frontier;
  /** By state: the unfolded step that first led to it. */
  private readonly reachedBy = new IntList();
  private work = 0;

  constructor(
    private readonly space: PnmlSpace,
    private readonly selector: Selector,
    private readonly order: StepOrder,
    strategy: 'best first' | 'depth first',
  ) {
    this.frontier = strategy === 'depth first' ? new DepthFirst() : new BestFirst((state) => this.load(state));
    this.store(space.start(), -1, -1);
    this.frontier.add(0);
  }

  get bytes(): number {
    return this.states.bytes + this.reachedBy.data.byteLength + this.frontier.bytes;
  }

  get waiting(): number {
    return this.states.size - this.examined;
  }

  /** Whether it has seen every dead marking. */
  get exhaustive(): boolean {
    return this.waiting === 0 && this.selector.keepsDeadlocks;
  }

  /** Whether it has found a deadlock, or proved that there is none. */
  get decided(): boolean {
    return this.dead !== undefined || this.exhaustive;
  }

  /** Goes on until a deadlock, the last state, or more than `maxStates`. It yields every few milliseconds. */
  *run(maxStates: number): Generator<void> {
    const { space, states, selector, frontier } = this;
    while (this.dead === undefined && this.waiting > 0 && states.size <= maxStates) {
      const state = frontier.take();
      const enabled = this.load(state);
      if (enabled === 0) this.dead = state;
      const known = states.size;
      const count = selector.choose(space.enabled, enabled, this.order);
      this.work += selector.work;
      // The first step goes last, since a frontier prefers the newest state.
      for (let i = count - 1; i >= 0; i--) {
        const step = selector.chosen[i]!;
        this.store(space.fire(space.unfolding.steps[step]!), state, step);
        if (this.isDue()) yield;
      }
      this.edges += count;
      // Only now, since the frontier may load other states.
      for (let found = known; found < states.size; found++) {
        frontier.add(found);
        if (this.isDue()) yield;
      }
      this.examined++;
    }
  }

  counterexample(dead: number): Counterexample {
    const { space, states } = this;
    const trace = [];
    for (let state = dead; state > 0; state = states.parents.data[state]!) {
      trace.push(space.stepOf(space.unfolding.steps[this.reachedBy.data[state]!]!));
    }
    this.load(dead);
    return { ...DEADLOCK, trace: trace.reverse(), shortest: false, marking: space.marking() };
  }

  private load(state: number): number {
    const enabled = this.states.load(state, this.space);
    // At worst, loading looks at every step. Most are passed over at no cost.
    this.work += 20 + enabled + (this.space.unfolding.steps.length >> 4);
    return enabled;
  }

  /** Stores the state in `space.next`, if it is new. */
  private store(length: number, parent: number, step: number): void {
    const { states, reachedBy } = this;
    this.work += 8 + length;
    states.stage(this.space.next, length);
    states.addStaged(parent, undefined);
    if (states.size > reachedBy.length) reachedBy.push(step);
  }

  private isDue(): boolean {
    if (this.work < WORK_BETWEEN_YIELDS) return false;
    this.work = 0;
    return true;
  }
}
