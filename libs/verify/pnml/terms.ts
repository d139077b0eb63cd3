/** Turns the terms of one transition, or of a marking, into functions of its variables' colours. */
import { BOOL, type Declarations, DOT, productOf, type Sort } from './sorts.js';
import type { Element } from './xml.js';

/** A colour for each variable, by the variable's number. */
export type Colouring = readonly number[];
/** A multiset: a count for each colour. */
export type Bag = Map<number, number>;
export type BagTerm = (colouring: Colouring) => Bag;

/** A part of a colour: a variable's colour plus `offset`, wrapping round at `size`, or else the constant `offset`. */
export interface Digit {
  readonly size: number;
  readonly variable?: number | undefined;
  readonly offset: number;
}

export interface Term {
  readonly sort: Sort;
  /** Given if the colours of its variables can be read from its value. The highest digit is first. */
  readonly digits?: readonly Digit[] | undefined;
  of(colouring: Colouring): number;
}

/** A part of a guard, with the numbers of its variables. */
export interface Conjunct {
  readonly variables: readonly number[];
  readonly term: Term;
}

const MAX_COLOURS = 5_000_000;

const COMPARISONS = new Map<string, (a: number, b: number) => boolean>([
  ['equality', (a, b) => a === b],
  ['inequality', (a, b) => a !== b],
  ['lessthan', (a, b) => a < b],
  ['lessthanorequal', (a, b) => a <= b],
  ['greaterthan', (a, b) => a > b],
  ['greaterthanorequal', (a, b) => a >= b],
  ['ltp', (a, b) => a < b],
  ['gtp', (a, b) => a > b],
]);

export class Terms {
  /** The variables met so far, in order. */
  readonly variables: { readonly name: string; readonly sort: Sort }[] = [];
  /** The numbers of those in the conjunct that is being read. */
  private readonly used = new Set<number>();

  constructor(private readonly declarations: Declarations) {}

  /** The parts of a guard that must all hold. */
  conjuncts(element: Element): Conjunct[] {
    if (element.name === 'and') return subterms(element, 1).flatMap((part) => this.conjuncts(part));
    this.used.clear();
    const term = this.typed(element, BOOL);
    return [{ variables: [...this.used], term }];
  }

  bag(element: Element, sort: Sort): BagTerm {
    const bags = (min: number) => subterms(element, min).map((part) => this.bag(part, sort));
    switch (element.name) {
      case 'empty':
        return () => new Map();
      case 'all':
        expectSort(element, this.declarations.sortOf(element.content), sort);
        if (sort.size > MAX_COLOURS) element.refuse(`the sort has more than the limit of ${MAX_COLOURS} colours`);
        return () => new Map(Array.from({ length: sort.size }, (_, colour) => [colour, 1]));
      case 'add':
        return sum(bags(0), 1);
      case 'subtract':
        return difference(bags(1));
      case 'numberof':
      case 'scalarproduct': {
        const [first, ...rest] = subterms(element, 1) as [Element, ...Element[]];
        if (first.name !== 'numberconstant') return rest.length === 0 ? this.bag(first, sort) : first.unsupported();
        if (rest.length === 0) element.refuse(`<${element.name}> lacks the term that it counts`);
        const counted = rest.map((part) => this.bag(part, sort));
        return sum(counted, first.integer(first.attribute('value'), 0));
      }
      case 'tuple':
        return this.tuples(element, sort);
    }
    const members = this.membersOf(element, sort);
    if (members) return () => new Map(members.map((colour) => [colour, 1]));
    const { of } = this.typed(element, sort);
    return (colouring) => new Map([[of(colouring), 1]]);
  }

  /** Any part of a tuple may be a bag, such as `all`. */
  private tuples(element: Element, sort: Sort): BagTerm {
    const parts = subterms(element, 1);
    if (parts.length === 1) return this.bag(parts[0]!, sort);
    const sorts = sort.parts ?? [];
    if (sorts.length !== parts.length) element.refuse(`a tuple of ${parts.length} is no colour of ${sort.id}`);
    const bags = parts.map((part, i) => this.bag(part, sorts[i]!));
    return (colouring) => {
      let heads: (readonly [colour: number, count: number])[] = [[0, 1]];
      for (const [i, bag] of bags.entries()) {
        const tails = [...bag(colouring)];
        if (heads.length * tails.length > MAX_COLOURS) element.refuse(`it has more than ${MAX_COLOURS} colours`);
        heads = heads.flatMap(([a, m]) => tails.map(([b, n]) => [a * sorts[i]!.size + b, m * n] as const));
      }
      return new Map(heads);
    };
  }

  private typed(element: Element, sort: Sort): Term {
    const term = this.term(element);
    expectSort(element, term.sort, sort);
    return term;
  }

  term(element: Element): Term {
    const { variables, constants, partitions } = this.declarations;
    const unknown = (what: string, by: string) => element.refuse(`no ${what} '${element.attribute(by)}' is declared`);
    switch (element.name) {
      case 'variable': {
        const variable = variables.get(element.attribute('refvariable')) ?? unknown('variable', 'refvariable');
        if (!this.variables.includes(variable)) this.variables.push(variable);
        const at = this.variables.indexOf(variable);
        this.used.add(at);
        const digits = [{ size: variable.sort.size, variable: at, offset: 0 }];
        return { sort: variable.sort, digits, of: (colouring) => colouring[at]! };
      }
      case 'useroperator': {
        const { sort, colour } = constants.get(element.attribute('declaration')) ?? unknown('constant', 'declaration');
        return constant(sort, colour);
      }
      case 'dotconstant':
        return constant(DOT, 0);
      case 'booleanconstant':
        return truth(() => ['true', '1'].includes(element.attribute('value')));
      case 'finiteintrangeconstant': {
        const sort = this.declarations.sortOf(element.content);
        const { start = 0, size } = sort;
        const colour = element.integer(element.attribute('value'), start) - start;
        return colour < size ? constant(sort, colour) : element.refuse(`the constant is outside ${sort.id}`);
      }
      case 'successor':
      case 'predecessor': {
        const { sort, digits, of } = this.term(subterms(element, 1, 1)[0]!);
        const step = element.name === 'successor' ? 1 : sort.size - 1;
        // In a tuple the step would carry from one digit to the next.
        const moved =
          digits?.length === 1 ? digits.map((d) => ({ ...d, offset: (d.offset + step) % d.size })) : undefined;
        return { sort, digits: moved, of: (colouring) => (of(colouring) + step) % sort.size };
      }
      case 'tuple': {
        const parts = subterms(element, 1).map((part) => this.term(part));
        const sorts = parts.map(({ sort }) => sort);
        const of = (colouring: Colouring) =>
          parts.reduce((colour, part) => colour * part.sort.size + part.of(colouring), 0);
        return { sort: productOf(sorts, element), of };
      }
      case 'partitionelementof': {
        const partition = partitions.get(element.attribute('refpartition')) ?? unknown('partition', 'refpartition');
        const { of } = this.typed(subterms(element, 1, 1)[0]!, partition.of);
        return { sort: partition.sort, of: (colouring) => partition.elements[of(colouring)]! };
      }
      default:
        return this.test(element);
    }
  }

  private test(element: Element): Term {
    const tests = (min: number, max?: number) => subterms(element, min, max).map((part) => this.typed(part, BOOL).of);
    if (element.name === 'and' || element.name === 'or') {
      const parts = tests(1);
      const quantifier = element.name === 'and' ? 'every' : 'some';
      return truth((colouring) => parts[quantifier]((part) => part(colouring) === 1));
    }
    if (element.name === 'not') {
      const [part] = tests(1, 1);
      return truth((colouring) => !part!(colouring));
    }
    if (element.name === 'imply') {
      const [premise, conclusion] = tests(2, 2);
      return truth((colouring) => premise!(colouring) <= conclusion!(colouring));
    }
    const compare = COMPARISONS.get(element.name) ?? element.unsupported();
    const [first, second] = subterms(element, 2, 2) as [Element, Element];
    const a = this.term(first);
    const b = this.term(second);
    const members = element.name.endsWith('equality') && this.membersOf(second, a.sort);
    if (members) return truth((colouring) => compare(Number(members.includes(a.of(colouring))), 1));
    // Integers compare by value, whatever their ranges.
    if (a.sort.start === undefined || b.sort.start === undefined) expectSort(second, b.sort, a.sort);
    return truth((colouring) => compare(a.of(colouring) + (a.sort.start ?? 0), b.of(colouring) + (b.sort.start ?? 0)));
  }

  /** Some tools write an element of a partition where they mean all the colours in it. */
  private membersOf({ name, attributes }: Element, sort: Sort): readonly number[] | undefined {
    const { members } =
      (name === 'useroperator' && this.declarations.constants.get(attributes.declaration ?? '')) || {};
    return members?.sort.id === sort.id ? members.colours : undefined;
  }
}

export function subterms(element: Element, min: number, max = Infinity): Element[] {
  const parts = element.allow('subterm').children.map((subterm) => subterm.content);
  if (parts.length >= min && parts.length <= max) return parts;
  return element.refuse(`<${element.name}> has ${parts.length} subterms, and needs ${min}`);
}

function expectSort(element: Element, found: Sort, wanted: Sort): void {
  if (found.id !== wanted.id)
    element.refuse(`<${element.name}> is of ${found.id}, where one of ${wanted.id} is needed`);
}

function constant(sort: Sort, colour: number): Term {
  return { sort, digits: [{ size: sort.size, offset: colour }], of: () => colour };
}

function truth(holds: (colouring: Colouring) => boolean): Term {
  return { sort: BOOL, of: (colouring) => Number(holds(colouring)) };
}

function sum(terms: readonly BagTerm[], factor: number): BagTerm {
  return (colouring) => {
    const bag: Bag = new Map();
    for (const term of factor > 0 ? terms : []) {
      for (const [colour, count] of term(colouring)) bag.set(colour, (bag.get(colour) ?? 0) + count * factor);
    }
    return bag;
  };
}

/** Multiset subtraction, in which a count stops at 0. */
function difference([first, ...rest]: readonly BagTerm[]): BagTerm {
  const taken = sum(rest, 1);
  return (colouring) => {
    const less = taken(colouring);
    const left = Array.from(first!(colouring), ([colour, count]) => [colour, count - (less.get(colour) ?? 0)] as const);
    return new Map(left.filter(([, count]) => count > 0));
  };
}
