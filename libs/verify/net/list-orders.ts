/** The orders in which an arc with a count may hand over its tokens. S3 promises none, beyond the place's own. */
import type { ArcModel } from '../../net/model.js';
import type { TokenAtom } from './atoms.js';

/** Up to so many tokens, every order is tried. */
export const MAX_PERMUTED = 4;
const MAX_ROTATIONS = 4;

/** The first is by text, since atoms' numbers differ from one search to the next. */
export function ordersOf({ place: { order } }: ArcModel, tokens: readonly TokenAtom[]): TokenAtom[][] {
  const compare = <T>(a: T, b: T) => Number(a > b) - Number(a < b);
  const sorted = tokens.toSorted((a, b) => compare(a.text, b.text) || a.delayMs - b.delayMs);
  const all = sorted.length <= MAX_PERMUTED ? permutations(sorted) : someOrders(sorted);
  for (const list of order ? all : [])
    list.sort((a, b) => compare(a.value[order!.by], b.value[order!.by]) * (order!.descending ? -1 : 1));
  return [...new Map(all.map((list) => [list.map(({ id }) => id).join(), list])).values()];
}

function permutations<T>(items: readonly T[]): T[][] {
  if (items.length < 2) return [[...items]];
  return items.flatMap((first, i) => permutations(items.toSpliced(i, 1)).map((rest) => [first, ...rest]));
}

function someOrders<T>(items: readonly T[]): T[][] {
  const rotations = Array.from({ length: MAX_ROTATIONS }, (_, i) => [...items.slice(i), ...items.slice(0, i)]);
  return [...rotations, items.toReversed()];
}
