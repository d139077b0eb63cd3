/** The order in which a search examines the states that it has found. Stubborn sets keep deadlocks in any order. */
import { IntList } from '../search/int-list.js';

export interface Frontier {
  readonly bytes: number;
  /** States are added in the order of their numbers. */
  add(state: number): void;
  /** Gives each state once. One must be waiting. */
  take(): number;
}

export class DepthFirst implements Frontier {
  private readonly stack = new IntList();

  get bytes(): number {
    return this.stack.data.byteLength;
  }

  add(state: number): void {
    this.stack.push(state);
  }

  take(): number {
    return this.stack.data[--this.stack.length]!;
  }
}

const BREADTH_FIRST_EVERY = 4;

/**
 * Takes the state with fewest enabled steps, as the likeliest to be near a deadlock, and of those the newest. Now and
 * then it takes the oldest state instead, or a branch without end could hide a deadlock near the start.
 */
export class BestFirst implements Frontier {
  /** By number of enabled steps: the top of a stack of states, or -1. */
  private readonly tops: number[] = [];
  /** By state: the one below it in its stack, or -1. */
  private readonly below = new IntList();
  /** By state: 1 once it has been taken. */
  private readonly taken = new IntList();
  private fewest = 0;
  private oldest = 0;
  private turns = 0;

  constructor(private readonly enabledIn: (state: number) => number) {}

  get bytes(): number {
    return this.below.data.byteLength + this.taken.data.byteLength;
  }

  add(state: number): void {
    const enabled = this.enabledIn(state);
    while (this.tops.length <= enabled) this.tops.push(-1);
    this.below.push(this.tops[enabled]!);
    this.taken.push(0);
    this.tops[enabled] = state;
    this.fewest = Math.min(this.fewest, enabled);
  }

  take(): number {
    const state = ++this.turns % BREADTH_FIRST_EVERY === 0 ? this.oldestWaiting() : this.bestWaiting();
    this.taken.data[state] = 1;
    return state;
  }

  private bestWaiting(): number {
    for (;;) {
      while (this.tops[this.fewest] === -1) this.fewest++;
      const state = this.tops[this.fewest]!;
      this.tops[this.fewest] = this.below.data[state]!;
      if (this.taken.data[state] !== 1) return state;
    }
  }

  private oldestWaiting(): number {
    while (this.taken.data[this.oldest] === 1) this.oldest++;
    return this.oldest;
  }
}
