/** The part of a net that stored tokens depend on. Code may change in every other way. */
import type { Model, TransitionModel } from '../../net/model.js';
import { type ColourShape, shapeOfColour } from './fields.js';

export interface PlaceStructure {
  readonly id: string;
  readonly name: string;
  readonly key: string | null;
  readonly identity: readonly string[] | null;
  readonly archive: boolean;
  readonly lent: boolean;
  readonly tested: boolean;
  readonly input: boolean;
  readonly output: boolean;
  readonly external: boolean;
  /** Given for inputs and outputs, which other nets may import. */
  readonly colour: ColourShape | null;
}

export interface TransitionStructure {
  readonly id: string;
  readonly name: string;
  /** Its arcs and whether it has an effect, as text: what a running firing needs to stay the same. */
  readonly shape: string;
}

export interface Structure {
  readonly net: string;
  readonly places: readonly PlaceStructure[];
  readonly transitions: readonly TransitionStructure[];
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
      lent: place.lent,
      tested: place.tested,
      input: place.input,
      output: place.output,
      external: place.external,
      colour: place.input || place.output ? shapeOfColour(place.colour) : null,
    })),
    transitions: model.transitions.map((each) => ({ id: each.id, name: each.name, shape: shapeOf(each) })),
  };
}

export function shapeOf({ arcs, effect }: TransitionModel): string {
  const parts = arcs.map(({ kind, as, count, place }) => `${kind} ${as}${count ? '[]' : ''} from ${place.ownName}`);
  return [...parts, effect ? 'effect' : 'no effect'].join(', ');
}
