import type { Query } from '../../engine/search/query.js';
import type { Timer } from '../../engine/timers.js';
import type { Token } from '../../engine/token.js';
import type { Copy, Watch } from './watch.js';

/** A lendable token of a binding. For a copy, `watch` is the one through which it was seen when the binding was found. */
export interface Wanted {
  readonly token: Token;
  readonly copy?: Copy;
  readonly watch?: Watch;
}
export type Remote = Required<Wanted>;

/** One binding whose tokens are being borrowed. `borrower.ts` has the protocol. */
export class Attempt {
  /** How many of `wanted` are reserved or requested. */
  next = 0;
  /** Local tokens of the binding, which are hidden from its transition meanwhile. */
  readonly hidden: Token[] = [];
  readonly reserved: Token[] = [];
  timer: Timer | undefined;
  over = false;

  constructor(
    readonly query: Query,
    readonly wanted: readonly Wanted[],
  ) {}
}

/** The global order in which tokens are reserved and requested: by place, key, holder and id, on which all partitions agree. */
export function compareWanted(a: Wanted, b: Wanted, self: string): number {
  const rankOf = ({ token: { place, value, id }, copy }: Wanted) => {
    const key = place.key === undefined ? '' : JSON.stringify(value[place.key]);
    return [place.id, key, copy?.holder.peer ?? self, copy?.id ?? id];
  };
  const left = rankOf(a);
  const right = rankOf(b);
  const at = left.findIndex((part, i) => part !== right[i]);
  return at < 0 ? 0 : (left[at] as string) < (right[at] as string) ? -1 : 1;
}
