import type { Flaw, Step } from '../../net/scenarios/trace.js';

export interface Bounds {
  /** By place: the most tokens that it holds. */
  readonly places: Record<string, number>;
  /** The most equal tokens in one place. */
  readonly alike: number;
  readonly total: number;
}

/** A net's states and the steps between them. A state is some words, equal just for equal states. It has one loaded at a time. */
export interface Space {
  readonly transitions: readonly string[];
  /** Whether it tells a proper end from a deadlock. */
  readonly hasEnds: boolean;
  /** For a space that keeps things on the heap as it goes. */
  readonly budget?: Budget;
  /** Where `start` and `follow` write a state. Both return its length, and may replace this list. */
  readonly next: Int32Array;
  start(): number;
  /** Returns how many steps lead out of the state. They are numbered from 0, the same each time. */
  load(words: Int32Array, from: number, length: number): number;
  follow(step: number): number;
  /** The transition that the step starts, or -1. */
  transitionOf(step: number): number;
  describe(step: number): Step;
  /** Tells what is wrong with the loaded state, and counts it in the bounds. Returns whether it is a proper end. */
  judge(found: (flaw: Flaw) => void): boolean;
  /** The loaded state, as its tokens by where they are. */
  marking(): Record<string, string[]>;
  bounds(): Bounds;
}

/** The search cannot go on. The message says which limit it has met, and what to do. */
export class LimitMet extends Error {}

const BYTES_BETWEEN_CHECKS = 4 * 2 ** 20;

/** Lets the search look at the heap however much a single state or step adds to it. */
export class Budget {
  check: () => void = () => {};
  private spent = 0;

  /** May throw `LimitMet`. */
  spend(bytes: number): void {
    this.spent += bytes;
    if (this.spent < BYTES_BETWEEN_CHECKS) return;
    this.spent = 0;
    this.check();
  }
}
