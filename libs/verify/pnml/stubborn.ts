/**
 * Weak stubborn sets (Valmari). A search that takes only the enabled steps of such a set in each state still reaches
 * every dead marking. A set is closed under three rules:
 *
 * 1. For a disabled step, it has all steps that raise one counter which the step lacks, the *scapegoat*. So no steps
 *    outside the set can enable it.
 * 2. For an enabled step, it has all steps that need a counter which the step lowers. So the step can be taken before
 *    any steps outside the set. A counter that it only reads adds nothing.
 * 3. For one enabled step, the *seed*, it has all steps that lower a counter which the seed needs. So the seed stays
 *    enabled, and steps outside the set cannot reach a dead marking by themselves.
 */
import type { Selector } from './reduced-search.js';
import type { StepOrder } from './step-order.js';
import type { Unfolded, Unfolding } from './unfold.js';

/** In choosing a scapegoat, one more enabled step is as bad as this many disabled ones. */
const ENABLED_COST = 1000;

/** For each counter, a list of steps. */
class StepLists {
  /** By counter: where its list begins in `steps`. It has one more entry for the end of the last. */
  readonly firsts: Int32Array;
  readonly steps: Int32Array;
  /** By counter: the last set to which its whole list was added. */
  readonly addedTo: Float64Array;

  /** Lists each step under the counters whose amount in `field` has this sign. */
  constructor({ counters, steps }: Unfolding, field: 'needs' | 'changes', sign: 1 | -1) {
    const forEach = (visit: (counter: number, step: number) => void) => {
      for (const step of steps) {
        const pairs = step[field];
        for (let i = 0; i < pairs.length; i += 2) if (pairs[i + 1]! * sign > 0) visit(pairs[i]!, step.number);
      }
    };
    this.firsts = new Int32Array(counters.length + 1);
    forEach((counter) => this.firsts[counter + 1]!++);
    for (let counter = 0; counter < counters.length; counter++) this.firsts[counter + 1]! += this.firsts[counter]!;
    this.steps = new Int32Array(this.firsts[counters.length]!);
    const ends = this.firsts.slice();
    forEach((counter, step) => {
      this.steps[ends[counter]!++] = step;
    });
    this.addedTo = new Float64Array(counters.length);
  }
}

export class StubbornSets implements Selector {
  readonly keepsDeadlocks = true;
  readonly chosen: Int32Array;
  work = 0;
  private readonly steps: readonly Unfolded[];
  private readonly needers: StepLists;
  private readonly raisers: StepLists;
  private readonly lowerers: StepLists;

  // States and sets are numbered, and a step is marked with the number, so that no table has to be cleared.
  private state = 0;
  private set = 0;
  private readonly enabledIn: Float64Array;
  private readonly seedIn: Float64Array;
  private readonly memberOf: Float64Array;

  private readonly seeds: Int32Array;
  private readonly enabledMembers: Int32Array;
  private readonly disabledMembers: Int32Array;
  private enabledCount = 0;
  private disabledCount = 0;
  private hasEarlierSeed = false;

  /** `counts` is read anew by each `choose`. */
  constructor(
    unfolding: Unfolding,
    private readonly counts: Int32Array,
  ) {
    const { length } = unfolding.steps;
    this.steps = unfolding.steps;
    this.needers = new StepLists(unfolding, 'needs', 1);
    this.raisers = new StepLists(unfolding, 'changes', 1);
    this.lowerers = new StepLists(unfolding, 'changes', -1);
    this.enabledIn = new Float64Array(length);
    this.seedIn = new Float64Array(length);
    this.memberOf = new Float64Array(length);
    this.chosen = new Int32Array(length);
    this.seeds = new Int32Array(length);
    this.enabledMembers = new Int32Array(length);
    this.disabledMembers = new Int32Array(length);
  }

  /** Tries each of the first `count` steps as the seed, and keeps the set with fewest enabled steps. Returns how many. */
  choose(enabled: readonly Unfolded[], count: number, order: StepOrder): number {
    const { chosen, seeds, enabledMembers } = this;
    this.work = count;
    this.state++;
    for (let i = 0; i < count; i++) {
      seeds[i] = enabled[i]!.number;
      this.enabledIn[seeds[i]!] = this.state;
    }
    // With one order for all states, different paths make the same choices, and so meet in the same states.
    order.sort(seeds, count);
    for (let i = 0; i < count; i++) chosen[i] = seeds[i]!;
    let best = count;
    for (let i = 0; i < count && best > 1; i++) {
      if (this.close(seeds[i]!, best)) {
        best = this.enabledCount;
        for (let member = 0; member < best; member++) chosen[member] = enabledMembers[member]!;
      }
      this.seedIn[seeds[i]!] = this.state;
    }
    if (best < count) order.sort(chosen, best);
    return best;
  }

  /**
   * Builds the seed's set. It gives up, and returns false, at `limit` enabled steps. It also gives up on meeting an
   * earlier seed, since it would go on to add about the whole of that seed's set, which was no better than the best.
   */
  private close(seed: number, limit: number): boolean {
    this.set++;
    this.enabledCount = 0;
    this.disabledCount = 0;
    this.hasEarlierSeed = false;
    this.add(seed);
    this.addDisablers(this.steps[seed]!);
    // Enabled steps go first. They leave no choice, and what they add makes some scapegoats cheaper.
    for (let enabled = 0, disabled = 0; this.enabledCount < limit && !this.hasEarlierSeed; ) {
      if (enabled < this.enabledCount) this.addConflicts(this.steps[this.enabledMembers[enabled++]!]!);
      else if (disabled < this.disabledCount) this.addEnablers(this.steps[this.disabledMembers[disabled++]!]!);
      else return true;
    }
    return false;
  }

  /** Rule 1. The scapegoat is the counter that adds least to the set. */
  private addEnablers({ needs }: Unfolded): void {
    const { counts, raisers } = this;
    let scapegoat = -1;
    let least = Infinity;
    for (let i = 0; i < needs.length && least > 0; i += 2) {
      const counter = needs[i]!;
      if (counts[counter]! >= needs[i + 1]!) continue;
      if (raisers.addedTo[counter] === this.set) return;
      const cost = this.costOf(counter, least);
      if (cost >= least) continue;
      least = cost;
      scapegoat = counter;
    }
    this.addAll(raisers, scapegoat);
  }

  /** Rule 2. */
  private addConflicts({ changes }: Unfolded): void {
    for (let i = 0; i < changes.length; i += 2) if (changes[i + 1]! < 0) this.addAll(this.needers, changes[i]!);
  }

  /** Rule 3. */
  private addDisablers({ needs }: Unfolded): void {
    for (let i = 0; i < needs.length; i += 2) this.addAll(this.lowerers, needs[i]!);
  }

  /** What the counter's raisers would add to the set. It stops counting at `limit`. */
  private costOf(counter: number, limit: number): number {
    const { firsts, steps } = this.raisers;
    let cost = 0;
    for (let at = firsts[counter]!; at < firsts[counter + 1]! && cost < limit; at++) {
      const step = steps[at]!;
      if (this.memberOf[step] !== this.set) cost += this.enabledIn[step] === this.state ? ENABLED_COST : 1;
      this.work++;
    }
    return cost;
  }

  private addAll({ firsts, steps, addedTo }: StepLists, counter: number): void {
    if (addedTo[counter] === this.set) return;
    addedTo[counter] = this.set;
    for (let at = firsts[counter]!; at < firsts[counter + 1]! && !this.hasEarlierSeed; at++) this.add(steps[at]!);
  }

  private add(step: number): void {
    this.work++;
    if (this.memberOf[step] === this.set) return;
    this.memberOf[step] = this.set;
    if (this.enabledIn[step] === this.state) this.enabledMembers[this.enabledCount++] = step;
    else this.disabledMembers[this.disabledCount++] = step;
    if (this.seedIn[step] === this.state) this.hasEarlierSeed = true;
  }
}
