import { checkFunction, checkOptions, isRecord } from '../checks.js';
import { refuse } from '../errors.js';
import type { Place, Tokens } from '../place.js';
import type { Transition } from '../transition-types.js';
import { scoped, within } from './scope.js';

/** What a subnet adds to each net that lists it, or that has a transition which uses it. */
export interface SubnetContents {
  readonly transitions: readonly (Transition | Subnet)[];
  readonly inputs?: readonly Place<unknown>[];
  readonly initial?: readonly Tokens[];
}

export interface Subnet extends SubnetContents {
  readonly kind: 'petrimesh.subnet';
  readonly name: string;
}

/**
 * A piece of net under a name. The places, transitions and subnets that `build` makes are called `name.own`. Whatever else it
 * returns beside its contents, such as places for others to put to, is on the result.
 *
 * With `prefix: false` they keep their own names, so a net that has stored tokens can be divided with no migration.
 */
export function subnet<const R extends SubnetContents>(
  own: string,
  build: () => R,
  options: { prefix?: boolean } = {},
): Subnet & R {
  const { name, subnet: outermost = name } = scoped('a subnet', own);
  checkFunction(`Subnet '${name}'`, 'the second argument', build);
  checkOptions(`Subnet '${name}'`, options, ['prefix']);
  const contents = within(options.prefix === false ? undefined : name, outermost, build);
  if (!isRecord(contents) || !Array.isArray(contents.transitions))
    refuse(`Subnet '${name}': its function must return { transitions: [ … ] }, at once.`);
  return Object.freeze({ ...contents, kind: 'petrimesh.subnet', name });
}
