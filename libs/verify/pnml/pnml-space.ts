import type { Flaw, Step } from '../../net/scenarios/trace.js';
import type { Bounds, Space } from '../search/space.js';
import { Packing } from './packing.js';
import type { PnmlNet } from './read.js';
import { DOT } from './sorts.js';
import { type Unfolded, type Unfolding, unfold } from './unfold.js';

export const DEADLOCK: Flaw = { kind: 'deadlock', name: 'deadlock', message: 'No transition is enabled.' };

/** The textbook state space of a PNML net. */
export class PnmlSpace implements Space {
  readonly transitions: readonly string[];
  readonly hasEnds = false;
  readonly next: Int32Array;
  /** The loaded state, by counter. */
  readonly counts: Int32Array;
  /** Begins with the steps that the loaded state enables. `load` returns how many they are. */
  readonly enabled: Unfolded[] = [];
  private readonly packing: Packing;
  /**
   * By counter: the steps to try when it is above 0. Each step is listed under one counter that it needs, so most are
   * never tried in a given state. The extra list at the end has the steps that need none.
   */
  private readonly watchers: readonly Unfolded[][];
  private readonly placeOf: Int32Array;

  private readonly words: Int32Array;
  private readonly marked: Int32Array;
  private markedCount = 0;
  private enabledCount = 0;

  private readonly inPlace: Float64Array;
  private readonly maxInPlace: Float64Array;
  private alike = 0;
  private total = 0;

  constructor(
    private readonly net: PnmlNet,
    readonly unfolding: Unfolding = unfold(net),
  ) {
    const { counters } = this.unfolding;
    this.transitions = net.transitions.map(({ name }) => name);
    this.packing = new Packing(counters.length);
    this.watchers = watchersOf(this.unfolding);
    this.placeOf = Int32Array.from(counters, ({ place }) => place.index);
    this.next = new Int32Array(this.packing.maxWords);
    this.words = new Int32Array(this.packing.maxWords);
    this.counts = new Int32Array(counters.length);
    this.marked = new Int32Array(counters.length);
    this.inPlace = new Float64Array(net.places.length);
    this.maxInPlace = new Float64Array(net.places.length);
  }

  start(): number {
    this.load(this.next, 0, 0);
    return this.change(this.unfolding.initial);
  }

  load(words: Int32Array, from: number, length: number): number {
    const { counts, marked, watchers } = this;
    for (let i = 0; i < this.markedCount; i++) counts[marked[i]!] = 0;
    for (let i = 0; i < this.packing.words; i++) this.words[i] = i < length ? words[from + i]! : 0;
    this.markedCount = this.packing.read(this.words, length, counts, marked);
    this.enabledCount = 0;
    for (let i = 0; i < this.markedCount; i++) this.enable(watchers[marked[i]!]!);
    this.enable(watchers[counts.length]!);
    return this.enabledCount;
  }

  follow(step: number): number {
    return this.fire(this.enabled[step]!);
  }

  /** Like `follow`. The step must be enabled. */
  fire({ changes }: Unfolded): number {
    return this.change(changes);
  }

  transitionOf(step: number): number {
    return this.enabled[step]!.transition;
  }

  describe(step: number): Step {
    return this.stepOf(this.enabled[step]!);
  }

  stepOf({ transition, colouring }: Unfolded): Step {
    const { name, terms } = this.net.transitions[transition]!;
    const binding = terms.variables.map((variable, i) => [variable.name, variable.sort.show(colouring[i]!)]);
    return { is: 'fire', transition: name, text: `${name} fires`, binding: Object.fromEntries(binding) };
  }

  checkState(found: (flaw: Flaw) => void): boolean {
    const { counts, marked, placeOf, inPlace, maxInPlace } = this;
    let total = 0;
    for (let i = 0; i < this.markedCount; i++) {
      const count = counts[marked[i]!]!;
      const place = placeOf[marked[i]!]!;
      total += count;
      inPlace[place]! += count;
      if (count > this.alike) this.alike = count;
      if (inPlace[place]! > maxInPlace[place]!) maxInPlace[place] = inPlace[place]!;
    }
    for (let i = 0; i < this.markedCount; i++) inPlace[placeOf[marked[i]!]!] = 0;
    if (total > this.total) this.total = total;
    if (this.enabledCount === 0) found(DEADLOCK);
    return false;
  }

  marking(): Record<string, string[]> {
    const places = new Map<string, string[]>();
    const { counters } = this.unfolding;
    const inOrder = (a: number, b: number) =>
      this.placeOf[a]! - this.placeOf[b]! || counters[a]!.colour - counters[b]!.colour;
    for (const counter of this.marked.slice(0, this.markedCount).sort(inOrder)) {
      const { place, colour } = counters[counter]!;
      const count = this.counts[counter]!;
      const shown = place.sort === DOT ? String(count) : `${count > 1 ? `${count} × ` : ''}${place.sort.show(colour)}`;
      if (!places.get(place.name)?.push(shown)) places.set(place.name, [shown]);
    }
    return Object.fromEntries(places);
  }

  bounds(): Bounds {
    const places = Object.fromEntries(this.net.places.map(({ name, index }) => [name, this.maxInPlace[index]!]));
    return { places, alike: this.alike, total: this.total };
  }

  private enable(steps: readonly Unfolded[]): void {
    const { counts } = this;
    for (let s = 0; s < steps.length; s++) {
      const { needs } = steps[s]!;
      let i = 0;
      while (i < needs.length && counts[needs[i]!]! >= needs[i + 1]!) i += 2;
      if (i === needs.length) this.enabled[this.enabledCount++] = steps[s]!;
    }
  }

  private change(changes: readonly number[]): number {
    const { next, words, counts, packing } = this;
    for (let i = packing.words - 1; i >= 0; i--) next[i] = words[i]!;
    for (let i = 0; i < changes.length; i += 2)
      packing.write(next, changes[i]!, counts[changes[i]!]! + changes[i + 1]!);
    let length = packing.words;
    while (length > 0 && next[length - 1] === 0) length--;
    return length;
  }
}

/** Lists each step under the counter least likely to be marked: one that starts empty if possible, and that fewest steps need. */
function watchersOf({ counters, steps, initial }: Unfolding): Unfolded[][] {
  const numbersIn = (pairs: readonly number[]) => pairs.filter((_, i) => i % 2 === 0);
  const cost = new Float64Array(counters.length + 1);
  for (const counter of numbersIn(initial)) cost[counter] = steps.length;
  for (const { needs } of steps) for (const counter of numbersIn(needs)) cost[counter]!++;
  cost[counters.length] = Infinity;
  const watchers = Array.from(cost, (): Unfolded[] => []);
  for (const step of steps) {
    const best = numbersIn(step.needs).reduce((a, b) => (cost[b]! < cost[a]! ? b : a), counters.length);
    watchers[best]!.push(step);
  }
  return watchers;
}
