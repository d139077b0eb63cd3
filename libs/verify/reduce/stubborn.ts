/**
 * Valmari's stubborn sets. A set of events is *stubborn* in a state if no run of other events can affect any of them. Then
 * only its enabled events need be taken: every other run can be reordered to begin with one, or can follow one.
 */
import type { NetSpace } from '../net/net-space.js';
import type { Dependence, Group } from './dependence.js';
import type { Events } from './events.js';

export class StubbornSets {
  /** By event: its step in the loaded state, or -1. */
  private readonly stepOf: Int32Array;
  /** By event: the number of the last set that it joined. */
  private readonly joined: Int32Array;
  private readonly stack: Int32Array;
  /** The seeds so far in the loaded state. A set that comes to hold one is unlikely to be smaller than that seed's own. */
  private readonly tried = new Set<number>();
  private set = 0;

  constructor(
    private readonly space: NetSpace,
    private readonly events: Events,
    private readonly dependence: Dependence,
  ) {
    const { length } = events.all;
    this.stepOf = new Int32Array(length).fill(-1);
    this.joined = new Int32Array(length);
    this.stack = new Int32Array(length);
  }

  /**
   * The steps of the smallest set that it finds in the loaded state. Each set grows from a step that keeps the net
   * running, so no state in which the net comes to rest is lost.
   */
  steps(): number[] {
    const { space, stepOf } = this;
    const enabled: number[] = [];
    for (let step = 0; step < space.stepCount; step++) enabled.push(this.events.byMove.get(space.moves[step]!)!.index);
    let best = enabled.map((_, step) => step);
    for (const step of best) stepOf[enabled[step]!] = step;
    for (let step = 0; step < enabled.length && best.length > 1; step++) {
      if (!space.isWork(step)) continue;
      best = this.grow(enabled[step]!, best.length) ?? best;
      this.tried.add(enabled[step]!);
    }
    this.tried.clear();
    for (const event of enabled) stepOf[event] = -1;
    return best;
  }

  /** Undefined unless the set has fewer enabled events than `limit`. */
  private grow(seed: number, limit: number): number[] | undefined {
    const { stepOf, joined, stack } = this;
    const set = ++this.set;
    const steps = [stepOf[seed]!];
    let height = 0;
    const join = (group: Group) => {
      if (group.joined === set) return true;
      group.joined = set;
      if (group.settledBy?.valueIn(this.space.state)) return true;
      for (const event of group.events) {
        if (joined[event] === set) continue;
        joined[event] = set;
        stack[height++] = event;
        if (stepOf[event]! >= 0 && (steps.push(stepOf[event]!) >= limit || this.tried.has(event))) return false;
      }
      return true;
    };
    joined[seed] = set;
    stack[height++] = seed;
    for (let at = 0; at < height; at++) {
      const event = stack[at]!;
      if (!(stepOf[event]! < 0 ? join(this.enablersOf(event)) : this.dependence.conflicts[event]!.every(join)))
        return undefined;
    }
    return steps.sort((a, b) => a - b);
  }

  /** Of the things that a disabled event lacks, any one will do. It takes the one whose enablers add least to the set. */
  private enablersOf(event: number): Group {
    const { state } = this.space;
    let best: Group | undefined;
    let least = Infinity;
    const consider = (group: Group) => {
      let cost = 0;
      if (group.joined !== this.set)
        for (const other of group.events)
          if (this.joined[other] !== this.set) cost += this.stepOf[other]! < 0 ? 1 : 1000;
      if (cost >= least) return;
      best = group;
      least = cost;
    };
    for (const { atom, copies, enablers } of this.dependence.needs[event]!)
      if (least > 0 && state.count(atom) < copies) consider(enablers);
    for (const { counter, limit, enablers } of this.dependence.tests[event]!)
      if (least > 0 && counter.valueIn(state) >= limit) consider(enablers);
    if (!best) throw new Error('An event is disabled for a reason that the reduction does not know');
    return best;
  }
}
