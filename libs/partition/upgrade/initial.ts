/** A net's `initial`: its tokens, and noticing that the code's has changed since it was put (S13). */

import { forEach, type Sliced } from '../../engine/slices.js';
import { messageOf, PetrimeshError } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { Model } from '../../net/model.js';
import { DELAY } from '../../net/place.js';
import { Colours, isTimed, type Placing } from '../../net/tokens/colour.js';
import type { StoredInitial } from '../stored/facts.js';
import { hashText, mix } from '../stored/hash.js';

/** Deeper than any token may be by default. It ends the walk over a cyclic value, which the colour will refuse. */
const MAX_DEPTH = 64;

/** So that a standby can work it out before it takes over. */
const hashes = new WeakMap<Model['initial'], StoredInitial>();

export function* initialPlacings(model: Model, limits: Limits): Sliced<Placing[]> {
  const colours = new Colours(limits);
  const placings: Placing[] = [];
  for (const { place, values } of model.initial) {
    yield* forEach(values.entries(), ([i, put]) => {
      try {
        placings.push(colours.placing(place, put));
      } catch (error) {
        const which = `Token ${i + 1} of ${values.length}: ${messageOf(error)}`;
        throw new PetrimeshError('input', `The initial marking of net '${model.name}' is wrong. ${which}`);
      }
    });
  }
  return placings;
}

/** The order of tokens and of their fields makes no difference. The hash is part of the stored format. */
export function* hashInitial({ initial }: Model): Sliced<StoredInitial> {
  const known = hashes.get(initial);
  if (known) return known;
  const sums = new Map<string, number>();
  for (const { place, values } of initial) {
    yield* forEach(values, (put) => {
      const hash = hashOf(isTimed(put) ? [put[DELAY], put.token] : put, 0);
      sums.set(place.name, ((sums.get(place.name) ?? 0) + hash) | 0);
    });
  }
  hashes.set(initial, [...sums]);
  return [...sums];
}

/** A warning for each place whose initial tokens differ. None if the store does not know its own. */
export function changesOfInitial(stored: StoredInitial | undefined, current: StoredInitial): string[] {
  const before = new Map(stored ?? current);
  const now = new Map(current);
  return [...new Set([...before.keys(), ...now.keys()])]
    .filter((place) => before.get(place) !== now.get(place))
    .map(
      (place) =>
        `The initial tokens of '${place}' have changed in the code, and the change is ignored: \`initial\` is put once, when the ` +
        'net first runs on a store (S13). Add tokens through an input, or change them with a migration.',
    );
}

function hashOf(value: unknown, depth: number): number {
  if (typeof value !== 'object' || value === null) return hashText(typeof value, String(value));
  if (value instanceof Uint8Array) return hashText('bytes', Buffer.from(value).toString('latin1'));
  let sum = 0;
  for (const field in depth < MAX_DEPTH ? value : {}) {
    const item = (value as Record<string, unknown>)[field];
    if (item !== undefined) sum = (sum + mix(hashText('field', field) ^ hashOf(item, depth + 1))) | 0;
  }
  return mix(sum);
}
