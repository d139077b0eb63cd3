/** Invariants that hold within each key, and so for any number of keys. */
import { takesOf } from '../../net/arcs.js';
import type { Model, OutputModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { exceptions, type PlaceInvariant, worthListing } from './invariants.js';
import { placesIn, type Sum, sizeOf, sumsOf, type Term, textOf, weightsOf } from './sums.js';

export interface KeyInvariant extends PlaceInvariant {
  /** The most that the sum can be for one key. Null if it is constant instead. */
  readonly atMost: number | null;
  /** The output arcs that must be declared with `ownKey` for it to be proved. Empty if it is proved. */
  readonly provided: readonly { readonly transition: string; readonly arc: string }[];
}

export function keyInvariantsOf(model: Model): { invariants: KeyInvariant[]; complete: boolean } {
  const proved = sumsOf(model, { keepsKey: (arc) => arc.keepsKey });
  const possible = sumsOf(model, { keepsKey: (arc, transition) => arc.keepsKey || mayKeepKey(arc, transition) });
  const unproved = possible.sums.filter((sum) => undeclaredIn(model, sum).length > 0);
  const bounds = model.places.flatMap((place) => {
    const sum = place.key === undefined ? undefined : uniqueSumOf(model, place);
    // With no firing in the sum, it would only repeat what `unique` says.
    if (!sum || sum.size === 1) return [];
    const text = `${textOf(sum)} is at most 1 for each key, since '${place.name}' is unique`;
    return { text, weights: weightsOf(sum), atMost: 1, provided: [] };
  });
  const constants = worthListing(model, [...proved.sums, ...unproved]).map((sum) => constantOf(model, sum));
  return { invariants: [...bounds, ...constants], complete: proved.complete && possible.complete };
}

/**
 * If the place is unique by its key alone, or is a pool that is unique by no field: its token and the firings that hold it.
 * A locked token is still present and absorbs any other (S6), so this sum is at most 1, whatever is put.
 */
export function uniqueSumOf({ transitions }: Model, place: PlaceModel): Sum | undefined {
  if (place.external || place.archive || !place.identity?.every((field) => field === place.key)) return undefined;
  const holders = transitions.filter(
    (each) => each.effect && takesOf(each).some((arc) => arc.place === place && !arc.remote && sizeOf(arc) > 0),
  );
  return new Map<Term, number>([place, ...holders].map((term) => [term, 1]));
}

/** Whether it is worth suggesting `ownKey` for the arc. That of a `ttl` is generated, so nobody could declare it. */
function mayKeepKey({ place }: OutputModel, { key, net, arcs }: TransitionModel): boolean {
  return key !== undefined && key.field === place.key && place.net === net && arcs[0]?.waitedMs === undefined;
}

function undeclaredIn({ transitions }: Model, sum: Sum): KeyInvariant['provided'] {
  return transitions.flatMap(({ name, outcomes }) => {
    const arcs = outcomes.flatMap(({ arcs }) => arcs);
    const undeclared = arcs.filter(({ place, keepsKey, count }) => sum.has(place) && !keepsKey && count !== 0);
    return Array.from(new Set(undeclared.map(({ as }) => as)), (arc) => ({ transition: name, arc }));
  });
}

function constantOf(model: Model, sum: Sum): KeyInvariant {
  const provided = undeclaredIn(model, sum);
  const arcs = provided.map(({ transition, arc }) => `'${arc}' of '${transition}'`).join(', ');
  const condition =
    provided.length === 0
      ? ''
      : provided.length === 1
        ? `, provided that the output arc ${arcs} keeps the firing's key. Declare it with ownKey() to prove that`
        : `, provided that the output arcs ${arcs} keep the firing's key. Declare them with ownKey() to prove that`;
  const text = `${textOf(sum)} is constant for each key${exceptions(placesIn(sum))}${condition}`;
  return { text, weights: weightsOf(sum), atMost: null, provided };
}
