/** Small questions about a transition's arcs. */
import type { ArcModel, OutcomeModel, PlaceModel, TransitionModel } from './model.js';

export function takesOf({ arcs }: TransitionModel): ArcModel[] {
  return arcs.filter((arc) => arc.kind === 'take');
}

export function putsTo({ arcs }: OutcomeModel, place: PlaceModel): boolean {
  return arcs.some((arc) => arc.place === place && arc.count !== 0);
}

/** An arc's joins and constants, as text. */
export function conditionsOf({ arcs }: TransitionModel, { joins, constants }: ArcModel): string[] {
  return [
    ...joins.map(({ field, source }) => `${field} = ${arcs[source.slot]?.as}.${source.field}`),
    ...constants.map(({ field, value }) => `${field} = ${JSON.stringify(value)}`),
  ];
}
