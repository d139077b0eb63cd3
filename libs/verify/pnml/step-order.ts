import type { Random } from '../../sim/random.js';

/** An order of a net's unfolded steps, or of its transitions, by which a search breaks ties. */
export class StepOrder {
  private readonly stepAt: Int32Array;
  readonly rankOf: Int32Array;

  /** Without `random`, it is the order of the steps' numbers. */
  constructor(steps: number, random?: Random) {
    this.stepAt = new Int32Array(steps);
    this.rankOf = new Int32Array(steps);
    for (let step = 0; step < steps; step++) {
      const rank = random ? random.integer(0, step) : step;
      this.stepAt[step] = this.stepAt[rank]!;
      this.stepAt[rank] = step;
    }
    for (let rank = 0; rank < steps; rank++) this.rankOf[this.stepAt[rank]!] = rank;
  }

  /** Sorts the first `count` steps of the list. */
  sort(steps: Int32Array, count: number): void {
    if (count < 2) return;
    for (let i = 0; i < count; i++) steps[i] = this.rankOf[steps[i]!]!;
    steps.subarray(0, count).sort();
    for (let i = 0; i < count; i++) steps[i] = this.stepAt[steps[i]!]!;
  }
}
