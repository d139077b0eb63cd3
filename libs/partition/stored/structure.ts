/** The part of a net that stored tokens depend on. Code may change in every other way. */

import type { ArcModel, Model, PlaceModel, Source, TransitionModel } from '../../net/model.js';
import { type ColourShape, jsonSchemaOf, shapeOfColour } from '../../net/tokens/shape.js';
import { hashText } from './hash.js';

export interface PlaceStructure {
  readonly id: string;
  readonly name: string;
  readonly key: string | null;
  readonly identity: readonly string[] | null;
  readonly archive: boolean;
  readonly capacity: number | null;
  readonly lent: boolean;
  readonly tested: boolean;
  readonly input: boolean;
  readonly output: boolean;
  readonly external: boolean;
  readonly disk?: true;
  readonly hasDefault?: true;
  /** The outermost subnet that it is in. */
  readonly subnet?: string;
  /** Given for inputs and outputs, which other nets may import. */
  readonly colour: ColourShape | null;
  /** By field: the JSON types that it may have, where those are known. 0.1.0 leaves these two out. */
  readonly types?: readonly (readonly [field: string, types: readonly string[]])[];
  /** Given for an input: its colour's JSON Schema, as text. */
  readonly schema?: string;
}

export interface TransitionStructure {
  readonly id: string;
  readonly name: string;
  /** Its arcs and whether it has an effect, as text: what a running firing needs to stay the same. */
  readonly shape: string;
  readonly key: Source | null;
  readonly effect: boolean;
  readonly subnet?: string;
  /** Those that bind tokens come first, by slot. */
  readonly arcs: readonly (readonly [kind: ArcModel['kind'] | 'put', place: string])[];
}

export interface Structure {
  readonly net: string;
  readonly places: readonly PlaceStructure[];
  readonly transitions: readonly TransitionStructure[];
}

/** It changes with the colour's JSON Schema, and so not with a check that is only code. It is never 0. */
export function colourHash({ colour }: PlaceModel): number {
  return hashText('colour', JSON.stringify(jsonSchemaOf(colour))) || 1;
}

export function structureOf(model: Model): Structure {
  return {
    net: model.name,
    places: model.places.map((place) => ({
      id: place.id,
      name: place.name,
      key: place.key ?? null,
      identity: place.identity ?? null,
      archive: place.archive,
      capacity: place.capacity < Infinity ? place.capacity : null,
      lent: place.lent,
      tested: place.tested,
      input: place.input,
      output: place.output,
      external: place.external,
      ...(place.disk && { disk: true as const }),
      ...(place.defaults && { hasDefault: true as const }),
      ...(place.subnet !== undefined && { subnet: place.subnet }),
      colour: place.input || place.output ? shapeOfColour(place.colour) : null,
      types: (shapeOfColour(place.colour)?.fields ?? []).flatMap(({ name, type, types = type ? [type] : undefined }) =>
        types ? [[name, types] as const] : [],
      ),
      ...(place.input && { schema: JSON.stringify(jsonSchemaOf(place.colour)) }),
    })),
    transitions: model.transitions.map(structureOfTransition),
  };
}

function structureOfTransition(transition: TransitionModel): TransitionStructure {
  const { id, name, key = null, effect, arcs, steps, cancels, outcomes } = transition;
  const { subnet } = transition.definition;
  const tests = [...steps.filter((step) => step.kind === 'unless'), ...cancels] as ArcModel[];
  const puts = new Set(outcomes.flatMap((outcome) => outcome.arcs.map(({ place }) => place.id)));
  if (transition.tickets) puts.add(transition.tickets.place.id);
  const all = [
    ...[...arcs, ...tests].map(({ kind, place }) => [kind, place.id] as const),
    ...Array.from(puts, (place) => ['put', place] as const),
  ];
  return {
    id,
    name,
    shape: shapeOf(transition),
    key,
    effect: effect !== undefined,
    ...(subnet !== undefined && { subnet }),
    arcs: all,
  };
}

export function shapeOf({ arcs, effect }: TransitionModel, placeOf = (arc: ArcModel) => arc.place.id): string {
  const nameOf = (id: string) => id.split('\n').slice(1).join(' version ');
  // A running firing knows which parts it holds, so parts may be added and removed under it.
  const parts = arcs
    .filter(({ use }) => !use)
    .map((arc) => `${arc.kind} ${arc.as}${arc.count ? '[]' : ''} from ${nameOf(placeOf(arc))}`);
  return [...parts, effect ? 'effect' : 'no effect'].join(', ');
}
