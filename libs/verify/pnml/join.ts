/** Plans how a transition's variables are bound: from tokens that its input places can hold, or else from their sorts. */
import type { Pattern } from './patterns.js';
import type { PnmlTransition } from './read.js';
import type { Colouring, Conjunct } from './terms.js';

/** A pattern's digit, with what one unit of it adds to the colour. */
interface Position {
  readonly size: number;
  readonly variable?: number;
  readonly offset: number;
  readonly weight: number;
}

/** The colours that one place can hold, by their digits at some positions. */
export class ColourIndex {
  private readonly colours = new Map<number, number[]>();

  constructor(private readonly positions: readonly Position[]) {}

  add(colour: number): void {
    let key = 0;
    for (const { size, weight } of this.positions) key += (Math.floor(colour / weight) % size) * weight;
    if (!this.colours.get(key)?.push(colour)) this.colours.set(key, [colour]);
  }

  get(key: number): readonly number[] | undefined {
    return this.colours.get(key);
  }
}

/** One level of a nested loop. It goes through colours, and binds variables to their digits. */
export interface Stage {
  /** Which of the transition's patterns it matches, or -1 if it goes through a variable's whole sort. */
  readonly pattern: number;
  /** Undefined in the first stage, which is given its token, and for a whole sort. */
  readonly index: ColourIndex | undefined;
  /** The digits that earlier stages have fixed. They are the key to the index. */
  readonly known: readonly Position[];
  readonly binds: readonly Position[];
  /** The digits that must agree with the colouring, and that the index has not compared. */
  readonly checks: readonly Position[];
  /** The parts of the guard whose last variable this stage binds. */
  readonly guard: readonly Conjunct[];
}

export function partOf(positions: readonly Position[], colouring: Colouring): number {
  let part = 0;
  for (const position of positions) part += digitOf(position, colouring) * position.weight;
  return part;
}

/** Binds the stage's variables from the colour, and returns whether the pattern and the guard allow that. */
export function match({ binds, checks, guard }: Stage, colour: number, colouring: number[]): boolean {
  for (const { variable, size, weight, offset } of binds) {
    colouring[variable!] = ((Math.floor(colour / weight) % size) + size - offset) % size;
  }
  for (const position of checks) {
    if (Math.floor(colour / position.weight) % position.size !== digitOf(position, colouring)) return false;
  }
  for (const { term } of guard) if (!term.of(colouring)) return false;
  return true;
}

export class Planner {
  /** By place: the indexes that plans use, by their positions. */
  readonly indexes = new Map<number, Map<string, ColourIndex>>();

  /** The stages that bind every variable, beginning with the pattern `first`, or with none if that is -1. */
  plan({ patterns, guard, terms }: PnmlTransition, first: number): Stage[] {
    const bound = new Set<number>();
    const stages: Stage[] = [];
    let unasked = guard.filter(({ variables }) => variables.length > 0);
    const isKnown = ({ variable }: Pattern[number]) => variable === undefined || bound.has(variable);
    const addStage = (pattern: number, digits: Pattern) => {
      const indexed = pattern >= 0 && pattern !== first;
      const positions = positionsOf(digits);
      const known = indexed ? positions.filter(isKnown) : [];
      const binds = positions.filter((position) => !isKnown(position) && bound.add(position.variable!));
      const checks = positions.filter((position) => !known.includes(position) && !binds.includes(position));
      const ready = unasked.filter(({ variables }) => variables.every((variable) => bound.has(variable)));
      unasked = unasked.filter((conjunct) => !ready.includes(conjunct));
      const index = indexed ? this.indexOf(patterns[pattern]!.place.index, known) : undefined;
      stages.push({ pattern, index, known, binds, checks, guard: ready });
    };
    const completesGuard = (digits: Pattern) =>
      unasked.some(({ variables }) => variables.every((v) => bound.has(v) || digits.some((d) => d.variable === v)));
    // The stages that discard most come first: a mere look-up, a join on a bound variable, one that lets the guard be asked.
    const rank = (digits: Pattern): number => {
      if (digits.every(isKnown)) return 3;
      if (digits.some(({ variable }) => variable !== undefined && bound.has(variable))) return 2;
      return completesGuard(digits) ? 1 : 0;
    };
    const addAll = (left: { pattern: number; digits: Pattern }[]) => {
      while (left.length > 0) {
        const ranks = left.map(({ digits }) => rank(digits));
        const { pattern, digits } = left.splice(ranks.indexOf(Math.max(...ranks)), 1)[0]!;
        addStage(pattern, digits);
      }
    };
    if (first >= 0) addStage(first, patterns[first]!.digits);
    addAll(patterns.flatMap(({ digits }, pattern) => (pattern === first ? [] : { pattern, digits })));
    addAll(
      terms.variables.flatMap(({ sort }, variable) =>
        bound.has(variable) ? [] : { pattern: -1, digits: [{ size: sort.size, variable, offset: 0 }] },
      ),
    );
    return stages;
  }

  private indexOf(place: number, known: readonly Position[]): ColourIndex {
    const indexes = this.indexes.get(place) ?? new Map<string, ColourIndex>();
    const name = known.map(({ size, weight }) => `${size}*${weight}`).join();
    const index = indexes.get(name) ?? new ColourIndex(known);
    this.indexes.set(place, indexes.set(name, index));
    return index;
  }
}

function digitOf({ variable, offset, size }: Position, colouring: Colouring): number {
  return variable === undefined ? offset : (colouring[variable]! + offset) % size;
}

function positionsOf(digits: Pattern): Position[] {
  let weight = digits.reduce((product, { size }) => product * size, 1);
  return digits.map(({ size, variable, offset }) => {
    weight /= size;
    return { size, variable, offset, weight };
  });
}
