/** Small questions about a transition's arcs. */
import { unhandled } from './errors.js';
import type { ArcKind, ArcModel, OutcomeModel, PlaceModel, TransitionModel } from './model.js';

/** Whether such an arc binds tokens, and so has a slot. The others only test whether a token is present. */
export function bindsTokens(kind: ArcKind): boolean {
  switch (kind) {
    case 'take':
    case 'read':
      return true;
    case 'unless':
    case 'cancelledBy':
      return false;
    default:
      return unhandled(kind);
  }
}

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
