/**
 * A PNML net with a counter for each colour of each place, and a step for each binding of each transition. A binding is
 * left out if it needs a token that neither the initial marking nor another step can supply.
 */
import { LimitReached } from '../search/space.js';
import { match, Planner, partOf, type Stage } from './join.js';
import type { PnmlNet, PnmlPlace } from './read.js';
import type { Colouring } from './terms.js';
import { finish, type Work } from './work.js';

export interface Counter {
  readonly place: PnmlPlace;
  readonly colour: number;
}

/** The lists hold pairs: a counter's number, and an amount. */
export interface Unfolded {
  /** Its position in `steps`. */
  readonly number: number;
  readonly transition: number;
  readonly colouring: Colouring;
  readonly needs: readonly number[];
  readonly changes: readonly number[];
}

interface Plan {
  readonly transition: number;
  readonly stages: readonly Stage[];
}

const MAX_BINDINGS = 2_000_000;
const MAX_ARCS = 20_000_000;
const MAX_TRIES = 200_000_000;
/** How many colours may be tried for each binding that the caller allows. */
const TRIES_PER_BINDING = 100;
/** Work is counted in colours tried. An unfolded arc takes about as long as `ARC_WORK` of them. */
const WORK_BETWEEN_YIELDS = 100_000;
const ARC_WORK = 20;
const NO_COLOURS: readonly number[] = [];

export function unfold(net: PnmlNet): Unfolding {
  const unfolding = new Unfolding(net);
  finish(unfolding.run());
  return unfolding;
}

export class Unfolding {
  /** Only those that a marking or an arc names. */
  readonly counters: Counter[] = [];
  readonly steps: Unfolded[] = [];
  readonly initial: number[] = [];
  private readonly numbers: readonly Map<number, number>[];
  /** The counters that can be above 0, in the order found. */
  private readonly markable = new Set<number>();
  private tries = 0;
  private arcs = 0;
  private work = 0;

  /** It is empty until `run` has ended. */
  constructor(
    readonly net: PnmlNet,
    private readonly maxBindings = Infinity,
  ) {
    this.numbers = net.places.map(() => new Map());
  }

  /** An estimate, which includes the net as it was read. */
  get bytes(): number {
    return this.net.bytes + 250 * this.steps.length + 16 * this.arcs + 200 * this.counters.length;
  }

  /** Semi-naive evaluation: each token that can exist is joined with those found before it, which may give new tokens. */
  *run(): Work<void> {
    const { net, markable } = this;
    for (const place of net.places) {
      for (const [colour, count] of place.initial) {
        const counter = this.counterOf(place, colour);
        this.initial.push(counter, count);
        markable.add(counter);
        if (this.isDue(ARC_WORK)) yield this.bytes;
      }
    }
    const planner = new Planner();
    const plansByPlace = net.places.map((): Plan[] => []);
    for (const [transition, each] of net.transitions.entries()) {
      if (each.guard.some(({ variables, term }) => variables.length === 0 && !term.of([]))) continue;
      for (const [first, { place }] of each.patterns.entries()) {
        plansByPlace[place.index]!.push({ transition, stages: planner.plan(each, first) });
      }
      if (each.patterns.length === 0) yield* this.bind({ transition, stages: planner.plan(each, -1) }, undefined);
      if (this.isDue(ARC_WORK * (1 + each.patterns.length ** 2))) yield this.bytes;
    }
    // A set's iterator also visits the members that are added while it runs.
    for (const counter of markable) {
      const token = this.counters[counter]!;
      for (const index of planner.indexes.get(token.place.index)?.values() ?? []) index.add(token.colour);
      for (const plan of plansByPlace[token.place.index]!) yield* this.bind(plan, token);
      if (this.isDue(ARC_WORK)) yield this.bytes;
    }
  }

  /** Adds each binding in which the plan's first pattern is the first to match the token. */
  private *bind({ transition, stages }: Plan, token: Counter | undefined): Work<void> {
    const { patterns, terms } = this.net.transitions[transition]!;
    const colouring = terms.variables.map(() => 0);
    if (stages.length === 0) return this.add(transition, colouring);
    // By stage: the colours to try, or undefined for a whole sort, and how many of them have been tried.
    const choices: (readonly number[] | undefined)[] = [token && [token.colour]];
    const tried = [0];
    for (let depth = 0; depth >= 0; ) {
      const stage = stages[depth]!;
      const colours = choices[depth];
      const at = tried[depth]!++;
      if (at === (colours ? colours.length : stage.binds[0]!.size)) {
        depth--;
        continue;
      }
      this.tries++;
      if (this.isDue(1)) {
        this.checkLimits(transition);
        yield this.bytes;
      }
      const colour = colours ? colours[at]! : at;
      // If an earlier pattern matches the same token, that pattern's plan finds the binding.
      const isEarlier = stage.pattern >= 0 && stage.pattern < stages[0]!.pattern;
      if (isEarlier && colour === token?.colour && patterns[stage.pattern]!.place === token.place) continue;
      if (!match(stage, colour, colouring)) continue;
      const next = stages[depth + 1];
      if (!next) {
        this.add(transition, [...colouring]);
        continue;
      }
      depth++;
      choices[depth] = next.index && (next.index.get(partOf(next.known, colouring)) ?? NO_COLOURS);
      tried[depth] = 0;
    }
  }

  private add(transition: number, colouring: Colouring): void {
    const needs = new Map<number, number>();
    const changes = new Map<number, number>();
    for (const { place, takes, bag } of this.net.transitions[transition]!.arcs) {
      for (const [colour, count] of bag(colouring)) {
        const counter = this.counterOf(place, colour);
        if (takes) needs.set(counter, (needs.get(counter) ?? 0) + count);
        changes.set(counter, (changes.get(counter) ?? 0) + (takes ? -count : count));
      }
    }
    for (const [counter, change] of changes) if (change > 0) this.markable.add(counter);
    this.arcs += needs.size + changes.size;
    this.work += ARC_WORK * (1 + needs.size + changes.size);
    const number = this.steps.length;
    this.steps.push({ number, transition, colouring, needs: pairsOf(needs), changes: pairsOf(changes) });
    this.checkLimits(transition);
  }

  /** Counts work, and returns whether it is time to yield. */
  private isDue(work: number): boolean {
    this.work += work;
    if (this.work < WORK_BETWEEN_YIELDS) return false;
    this.work = 0;
    return true;
  }

  private checkLimits(transition: number): void {
    const { name, element } = this.net.transitions[transition]!;
    const { maxBindings, steps, tries, arcs } = this;
    if (tries > MAX_TRIES || steps.length > MAX_BINDINGS || arcs > MAX_ARCS) {
      element.refuse(
        `with '${name}' the net passes a limit: ${MAX_BINDINGS} bindings, ${MAX_TRIES} tried, or ${MAX_ARCS} arcs unfolded. Make its sorts smaller`,
      );
    }
    if (steps.length > maxBindings || tries > maxBindings * TRIES_PER_BINDING) {
      const allowed = `${maxBindings.toLocaleString('en')} bindings, or ${(maxBindings * TRIES_PER_BINDING).toLocaleString('en')} tried`;
      throw new LimitReached(
        `With '${name}' the net passes what the limit on states allows: ${allowed}. Make its sorts smaller, or raise the limit.`,
      );
    }
  }

  private counterOf(place: PnmlPlace, colour: number): number {
    const numbers = this.numbers[place.index]!;
    if (!numbers.has(colour)) numbers.set(colour, this.counters.push({ place, colour }) - 1);
    return numbers.get(colour)!;
  }
}

function pairsOf(amounts: ReadonlyMap<number, number>): number[] {
  const pairs: number[] = [];
  for (const [counter, amount] of amounts) if (amount !== 0) pairs.push(counter, amount);
  // A list that has grown by `push` keeps spare room, and its copy does not.
  return pairs.slice();
}
