/** A PNML net with a counter for each colour of each place, and a step for each binding of each transition. */
import type { PnmlNet, PnmlPlace, PnmlTransition } from './read.js';
import type { Colouring } from './terms.js';

export interface Counter {
  readonly place: PnmlPlace;
  readonly colour: number;
}

/** The lists hold pairs: a counter's number, and an amount. */
export interface Unfolded {
  readonly transition: number;
  readonly colouring: Colouring;
  readonly needs: readonly number[];
  readonly changes: readonly number[];
}

const MAX_BINDINGS = 2_000_000;
const MAX_ARCS = 20_000_000;
const MAX_TRIES = 200_000_000;

export class Unfolding {
  /** Only those that a marking or an arc names. */
  readonly counters: Counter[] = [];
  readonly steps: Unfolded[] = [];
  readonly initial: number[] = [];
  private readonly numbers: readonly Map<number, number>[];
  private tries = 0;
  private arcs = 0;

  constructor(readonly net: PnmlNet) {
    this.numbers = net.places.map(() => new Map());
    for (const place of net.places) {
      for (const [colour, count] of place.initial) this.initial.push(this.counterOf(place, colour), count);
    }
    for (const [index, transition] of net.transitions.entries()) this.bind(transition, index, []);
  }

  private bind(transition: PnmlTransition, index: number, colouring: number[]): void {
    if (++this.tries > MAX_TRIES || this.steps.length > MAX_BINDINGS || this.arcs > MAX_ARCS) {
      transition.element.refuse(
        `with '${transition.name}' the net passes a limit: ${MAX_BINDINGS} bindings, ${MAX_TRIES} tried, or ${MAX_ARCS} arcs unfolded. Make its sorts smaller`,
      );
    }
    for (const { needs, term } of transition.guard) if (needs === colouring.length && !term.of(colouring)) return;
    const variable = transition.terms.variables[colouring.length];
    if (!variable) this.add(transition, index, [...colouring]);
    for (let colour = 0; variable && colour < variable.sort.size; colour++) {
      colouring.push(colour);
      this.bind(transition, index, colouring);
      colouring.pop();
    }
  }

  private add({ arcs }: PnmlTransition, transition: number, colouring: Colouring): void {
    const needs = new Map<number, number>();
    const changes = new Map<number, number>();
    for (const { place, takes, bag } of arcs) {
      for (const [colour, count] of bag(colouring)) {
        const counter = this.counterOf(place, colour);
        if (takes) needs.set(counter, (needs.get(counter) ?? 0) + count);
        changes.set(counter, (changes.get(counter) ?? 0) + (takes ? -count : count));
      }
    }
    this.arcs += needs.size + changes.size;
    const pairs = (amounts: Map<number, number>) => [...amounts].filter(([, amount]) => amount !== 0).flat();
    this.steps.push({ transition, colouring, needs: pairs(needs), changes: pairs(changes) });
  }

  private counterOf(place: PnmlPlace, colour: number): number {
    const numbers = this.numbers[place.index]!;
    if (!numbers.has(colour)) numbers.set(colour, this.counters.push({ place, colour }) - 1);
    return numbers.get(colour)!;
  }
}
