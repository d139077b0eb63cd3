/** Arcs and tokens that several transitions share. */
import { createHash } from 'node:crypto';
import { type Frozen, many } from 'petrimesh';
import type { Build, Want } from './colours.js';
import { awaited, demands, wants } from './places.js';

/** Selects the demands that still wait for their ref. A ref with none is not wanted. */
export const OPEN = { on: { told: { is: 'nothing' } } } as const;

/** The output arcs that open a want. `opening` gives their tokens. */
export const OPENING = { want: wants, awaited: many(awaited), demands: many(demands) };

export function opening(want: Frozen<Want>) {
  const { since, depth } = want;
  const each = want.refs.map((ref) => ({ owner: want.owner, want: want.want, ref }));
  return {
    want,
    awaited: each,
    demands: each.map((one) => ({ ...one, since, depth, told: 'nothing' as const, trail: [], passedTo: '' })),
  };
}

export function derivedWant(
  id: string,
  waiters: readonly string[],
  refs: readonly string[],
  { since, depth }: Pick<Build, 'since' | 'depth'>,
): Frozen<Want> {
  return { owner: waiters[0] as string, want: id, since, depth: depth + 1, refs, terms: null, waiters, derived: true };
}

/** The token for `leavers`, if the build keeps a derived want alive. */
export function leaversOf({ ref, keeps }: Frozen<Build>) {
  return keeps ? [{ ...keeps, ref }] : [];
}

export function digestOf(refs: readonly string[]): string {
  return createHash('sha256').update(refs.toSorted().join('\n')).digest('base64url').slice(0, 10);
}

/** The outputs of a transition that only removes tokens. */
export const nothing = () => ({});
