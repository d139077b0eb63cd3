/** What arcs alone can tell of the part that each plays. */
import type { ArcModel, Model, OutcomeModel, PlaceModel, TransitionModel } from './model.js';

export function takesOf({ arcs }: TransitionModel): ArcModel[] {
  return arcs.filter((arc) => arc.kind === 'take');
}

export function putsTo({ arcs }: OutcomeModel, place: PlaceModel): boolean {
  return arcs.some((arc) => arc.place === place && arc.count !== 0);
}

/**
 * The arc that takes its work. It is one that some outcome does not put back; of those, one from a place that is fed
 * from elsewhere; then a keyed one; then the first.
 */
export function workArcOf({ transitions }: Model, transition: TransitionModel): ArcModel | undefined {
  const score = ({ place }: ArcModel) =>
    4 * Number(!transition.outcomes.every((outcome) => putsTo(outcome, place))) +
    2 * Number(place.input || transitions.some(({ fills }) => fills.includes(place))) +
    Number(place.key !== undefined);
  return takesOf(transition).sort((a, b) => score(b) - score(a))[0];
}

/** An arc's joins and constants, as text. */
export function conditionsOf({ arcs }: TransitionModel, { joins, constants }: ArcModel): string[] {
  return [
    ...joins.map(({ field, source }) => `${field} = ${arcs[source.slot]?.as}.${source.field}`),
    ...constants.map(({ field, value }) => `${field} = ${JSON.stringify(value)}`),
  ];
}
