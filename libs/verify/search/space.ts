import type { Flaw, Step } from '../../net/scenarios/trace.js';

export interface Bounds {
  /** By place: the most tokens that it holds. */
  readonly places: Record<string, number>;
  /** The most equal tokens in one place. */
  readonly alike: number;
  readonly total: number;
}

/**
 * A state space: a net's states and the steps between them. A state is packed into 32-bit words, which are equal
 * exactly for equal states. One state is *loaded* at a time, and the methods that take a step refer to that one.
 */
export interface Space {
  readonly transitions: readonly string[];
  /** Whether it can tell a proper end from a deadlock, as a scenario with `done` can. */
  readonly hasEnds: boolean;
  /** Given by a space that allocates on the heap as it is explored. */
  readonly heapMonitor?: HeapMonitor;
  /** What its own tables take, outside the heap. */
  readonly bytes?: number;
  /** Where `start` and `follow` write a state. Both return its length, and may replace this list. */
  readonly next: Int32Array;
  start(): number;
  /** Returns how many steps lead out of the state. They are numbered from 0, the same each time. */
  load(words: Int32Array, from: number, length: number): number;
  follow(step: number): number;
  /** The transition that the step starts, or -1. */
  transitionOf(step: number): number;
  /** Whether no run of the scenario takes the step, which is there only to see what else could go wrong. */
  isAdded?(step: number): boolean;
  describe(step: number): Step;
  /** Given by a space whose states stand for others: a real run that ends in the state that these steps lead to. */
  traceOf?(steps: readonly number[]): Step[];
  /** Reports what is wrong with the loaded state, and counts it in the bounds. Returns whether it is a proper end. */
  checkState(found: (flaw: Flaw) => void): boolean;
  /** The loaded state, as its tokens by where they are. */
  marking(): Record<string, string[]>;
  bounds(): Bounds;
}

/** The search cannot go on. The message says which limit it has met, and what to do. */
export class LimitReached extends Error {}

/** The space has learnt something that changes its states, so the search must begin again. */
export class Restart extends Error {}

export async function withRestarts<T>(attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Restart)) throw error;
    }
  }
}

const BYTES_BETWEEN_CHECKS = 4 * 2 ** 20;

/** Runs the search's memory check after every few MiB allocated, since even a single state or step could fill the heap. */
export class HeapMonitor {
  check: () => void = () => {};
  private bytesSinceCheck = 0;

  /** May throw `LimitReached`. */
  allocated(bytes: number): void {
    this.bytesSinceCheck += bytes;
    if (this.bytesSinceCheck < BYTES_BETWEEN_CHECKS) return;
    this.bytesSinceCheck = 0;
    this.check();
  }
}
