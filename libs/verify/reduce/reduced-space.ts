/** A net's states with stubborn sets and symmetry applied. It holds for one set of known atoms, and restarts the search at another. */
import type { PlaceModel } from '../../net/model.js';
import type { Flaw, Step } from '../../net/scenarios/trace.js';
import { Choice } from '../net/choices.js';
import type { Multiset } from '../net/multiset.js';
import type { NetSpace } from '../net/net-space.js';
import type { Turns } from '../net/turns.js';
import type { Fairness } from '../search/loops.js';
import { advance } from '../search/search.js';
import { type Bounds, type HeapMonitor, Restart, type Space } from '../search/space.js';
import { Dependence } from './dependence.js';
import { Events } from './events.js';
import type { Known } from './known.js';
import { LikeStates } from './like-states.js';
import { graphOf } from './structure.js';
import { StubbornSets } from './stubborn.js';
import { type Renaming, Symmetry } from './symmetry.js';

export class ReducedSpace implements Space {
  readonly transitions: readonly string[];
  readonly hasEnds: boolean;
  readonly heapMonitor: HeapMonitor;
  readonly symmetry: Symmetry | undefined;
  /** The loaded state's steps, as steps of the whole state. */
  steps: readonly number[] = [];
  private readonly events: Events;
  private readonly stubborn: StubbornSets;
  private readonly likeStates: readonly LikeStates[];
  /** States that take all their steps. */
  private readonly whole = new Set<string>();
  private words = new Int32Array(0);
  /** By place with a capacity: the most tokens of one key that it has held. */
  private readonly mostOfKey = new Map<PlaceModel, number>();
  private readonly learntSoFar: number;
  private used: Renaming[] | undefined;

  constructor(
    readonly net: NetSpace,
    private readonly known: Known,
    private readonly learnt: { isAsymmetric: boolean },
  ) {
    ({ transitions: this.transitions, hasEnds: this.hasEnds, heapMonitor: this.heapMonitor } = net);
    const { checker, state } = net;
    this.learntSoFar = this.learntNow;
    this.events = new Events(net, known);
    this.stubborn = new StubbornSets(net, this.events, new Dependence(this.events, checker.reads.invariants));
    state.beforePacking = undefined;
    net.start();
    const symmetry = learnt.isAsymmetric
      ? undefined
      : new Symmetry(graphOf(this.events, known, state.packed), this.events, state.packed);
    this.symmetry = symmetry && symmetry.order > 1 ? symmetry : undefined;
    const asks = {
      invariants: () => checker.whyBroken().map(Boolean).join(),
      done: () => String(!checker.whyNotDone()),
    };
    this.likeStates = (['invariants', 'done'] as const).flatMap((what) =>
      this.symmetry ? new LikeStates(net, this.symmetry, checker.reads[what], asks[what]) : [],
    );
    state.beforePacking = this.represent;
  }

  get next(): Int32Array {
    return this.net.next;
  }

  get bytes(): number {
    return this.likeStates.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  get isWhole(): boolean {
    return this.steps.length === this.net.stepCount;
  }

  /** From now on the loaded state takes all its steps. */
  makeWhole(): void {
    this.whole.add(this.words.join());
  }

  /** Whether any state of the whole space may have the place at its capacity. */
  mayFill(place: PlaceModel): boolean {
    return (this.mostOfKey.get(place) ?? 0) * (this.events.fillings.get(place)?.length ?? 0) >= place.capacity;
  }

  start(): number {
    return this.net.start();
  }

  load(words: Int32Array, from: number, length: number): number {
    this.words = words.slice(from, from + length);
    const count = this.net.load(this.words, 0, length);
    const isWhole = count < 2 || (this.whole.size > 0 && this.whole.has(this.words.join()));
    this.steps = isWhole ? Array.from({ length: count }, (_, step) => step) : this.stubborn.steps();
    return this.steps.length;
  }

  follow(at: number): number {
    return this.net.follow(this.steps[at]!);
  }

  transitionOf(at: number): number {
    return this.net.transitionOf(this.steps[at]!);
  }

  isAdded(at: number): boolean {
    return this.net.isAdded(this.steps[at]!);
  }

  describe(at: number): Step {
    return this.net.describe(this.steps[at]!);
  }

  checkState(found: (flaw: Flaw) => void): boolean {
    const { net } = this;
    for (const [place, counters] of this.events.fillings) {
      if (!net.state.atoms.some(({ holds }) => holds.some((token) => token.place === place))) continue;
      for (const counter of counters)
        this.mostOfKey.set(place, Math.max(this.mostOfKey.get(place) ?? 0, counter.valueIn(net.state)));
    }
    const [invariants, done] = this.likeStates;
    for (const each of [invariants, this.hasEnds && net.checker.isAtRest() ? done : undefined]) {
      const agree = each?.agree();
      if (agree === undefined) continue;
      // If it has read more than before, it was asked of too small a part.
      this.restartIfLearnt();
      this.learnt.isAsymmetric = !agree;
      if (!agree) throw new Restart();
      net.load(this.words, 0, this.words.length);
    }
    const isEnd = net.checker.check(found);
    this.restartIfLearnt();
    return isEnd;
  }

  /** Works backwards, renaming each state so that it leads to the next. The initial state is the same under every renaming. */
  traceOf(steps: readonly number[]): Step[] {
    const { net } = this;
    const length = this.start();
    const states = [net.state.packed.copy()];
    this.load(this.next, 0, length);
    for (const step of steps) {
      this.used = [];
      advance(this, step);
      for (const state of states) for (const renaming of this.used) state.map(renaming);
      states.push(net.state.packed.copy());
    }
    this.used = undefined;
    for (const state of states) state.sort();
    net.state.beforePacking = undefined;
    const trace = states.slice(1).map(({ text }, i) => {
      const size = net.state.encode(states[i]!);
      net.load(net.next, 0, size);
      for (let step = 0; step < net.stepCount; step++) {
        net.follow(step);
        if (net.state.packed.text === text) return net.describe(step);
      }
      throw new Error('A renamed step does not exist');
    });
    net.state.beforePacking = this.represent;
    return trace;
  }

  /** Only a mock's results are taken to be fair here, since the other guarantees are about steps that have been left out. */
  fairness(turns: Turns): Fairness {
    const { net } = this;
    const nameOf = (step: number) => {
      const { index } = this.events.byMove.get(net.moves[step]!)!;
      return `result ${this.symmetry?.classOf(index) ?? index}`;
    };
    const firingOf = (step: number) => {
      const move = net.moves[step];
      return move instanceof Choice ? move.firing : undefined;
    };
    return {
      isRare: (at) => turns.isRare(this.steps[at]!),
      factsOf: (at) => [nameOf(this.steps[at]!)],
      duesOf: (at) => {
        const firing = firingOf(this.steps[at]!);
        return this.steps.filter((step) => firing && firingOf(step) === firing && !net.isAdded(step)).map(nameOf);
      },
    };
  }

  marking(): Record<string, string[]> {
    return this.net.marking();
  }

  bounds(): Bounds {
    return this.net.bounds();
  }

  private get learntNow(): number {
    const { invariants, done } = this.net.checker.reads;
    return this.known.version + invariants.size + done.size;
  }

  private restartIfLearnt(): void {
    if (this.learntNow > this.learntSoFar) throw new Restart();
  }

  private readonly represent = (state: Multiset): void => {
    this.known.learn(state);
    this.restartIfLearnt();
    this.symmetry?.represent(state, this.used);
  };
}
