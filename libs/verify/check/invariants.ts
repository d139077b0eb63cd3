/** Place invariants: weighted counts of tokens that no firing changes, whatever its data. */

import { takesOf } from '../../net/arcs.js';
import { quoted } from '../../net/checks.js';
import type { Model, PlaceModel } from '../../net/model.js';
import { placesIn, type Sum, sumsOf, textOf, weightsOf } from './sums.js';

export interface PlaceInvariant {
  readonly text: string;
  /** By place, and by `running TRANSITION`. */
  readonly weights: Readonly<Record<string, number>>;
}

export function invariantsOf(model: Model): { invariants: PlaceInvariant[]; complete: boolean } {
  const { sums, complete } = sumsOf(model);
  const invariants = worthListing(model, sums).map((sum) => ({
    text: `${textOf(sum)} is constant${exceptions(placesIn(sum))}`,
    weights: weightsOf(sum),
  }));
  return { invariants, complete };
}

/** A place that nothing takes from or puts to is constant, which nobody needs to be told. */
export function worthListing({ transitions }: Model, sums: readonly Sum[]): Sum[] {
  const taken = new Set(transitions.flatMap(takesOf).map(({ place }) => place));
  return sums.filter((sum) => placesIn(sum).some((place) => taken.has(place)));
}

export function exceptions(places: readonly PlaceModel[]): string {
  const those = (what: string, test: (place: PlaceModel) => unknown) =>
    places.some(test) ? `${what} ${quoted(places.filter(test).map(({ name }) => name))}` : [];
  const all = [
    those('outside puts to', ({ input, external }) => input || external),
    those('outside takes from', ({ output, external }) => output || external),
    those('tokens absorbed by', ({ identity }) => identity),
  ].flat();
  return all.length > 0 ? `, but for ${all.join(' and ')}` : '';
}
