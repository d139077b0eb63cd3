/** Finds the parts of an input arc from whose token the colours of variables can be read. */
import type { Sort } from './sorts.js';
import { type Digit, subterms, type Terms } from './terms.js';
import type { Element } from './xml.js';

/** A token that an arc needs under every binding. Its colour is a number with these digits, the highest first. */
export type Pattern = readonly Digit[];

/** The inscription must have passed `Terms.bag`. Leaving a pattern out is always safe: it only lets more bindings through. */
export function patternsOf(element: Element, sort: Sort, terms: Terms): Pattern[] {
  const within = (parts: readonly Element[]) => parts.flatMap((part) => patternsOf(part, sort, terms));
  switch (element.name) {
    case 'empty':
    case 'subtract':
      return [];
    case 'all':
      // It needs every colour, and so the first.
      return [[{ size: sort.size, offset: 0 }]];
    case 'add':
      return within(subterms(element, 0));
    case 'numberof':
    case 'scalarproduct': {
      const [first, ...rest] = subterms(element, 1) as [Element, ...Element[]];
      if (first.name !== 'numberconstant') return within([first]);
      return Number(first.attribute('value')) > 0 ? within(rest) : [];
    }
    case 'tuple': {
      const parts = subterms(element, 1);
      if (parts.length === 1) return within(parts);
      const firsts = parts.map((part, i) => patternsOf(part, sort.parts![i]!, terms)[0]);
      return firsts.every((first) => first !== undefined) ? [firsts.flat()] : [];
    }
  }
  const term = terms.term(element);
  // The sorts differ for an element of a partition that stands for its members.
  return term.digits && term.sort.id === sort.id ? [term.digits] : [];
}
