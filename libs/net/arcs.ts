/** Small questions about a transition's arcs. */
import { unhandled } from './errors.js';
import type { ArcKind, ArcModel, OutcomeModel, PlaceModel, TransitionModel } from './model.js';
import type { ArcDefinition } from './transition.js';

/** Whether such an arc binds tokens, and so has a slot. The others only test whether a token is present. */
export function bindsTokens(kind: ArcKind): boolean {
  switch (kind) {
    case 'take':
    case 'read':
    case 'update':
      return true;
    case 'unless':
    case 'cancelledBy':
      return false;
    default:
      return unhandled(kind);
  }
}

/** Whether the arc gives its transition its key, if no earlier one has (S3). `slot` counts the earlier arcs that bind tokens. */
export function givesKey({ kind, place, keys }: ArcDefinition, slot: number): boolean {
  return bindsTokens(kind) && place.key !== undefined && !keys && (kind !== 'update' || slot === 0);
}

/** The places that it puts to beside its outcomes: for its parts, and between its tries. */
export function sidePutsOf({ uses, tickets }: TransitionModel): PlaceModel[] {
  return [...uses.flatMap(({ puts }) => [...(puts?.values() ?? [])]), ...(tickets ? [tickets.place] : [])];
}

/** Whether the net's code decides how many tokens the arc binds. */
export function isComputed({ count }: ArcModel): boolean {
  return count?.kind === 'computed' || count?.kind === 'keys';
}

export function takesOf({ arcs }: TransitionModel): ArcModel[] {
  return arcs.filter((arc) => arc.kind === 'take');
}

export function putsTo({ arcs }: OutcomeModel, place: PlaceModel): boolean {
  return arcs.some((arc) => arc.place === place && arc.count !== 0);
}

/** An arc's joins and constants, as text. */
export function conditionsOf({ arcs }: TransitionModel, { joins, constants, count, place }: ArcModel): string[] {
  return [
    ...(count?.kind === 'keys' ? [`each ${place.key} named`] : []),
    ...joins.map(({ field, source }) => `${field} = ${arcs[source.slot]?.as}.${source.field}`),
    ...constants.map(({ field, value }) => `${field} = ${JSON.stringify(value)}`),
  ];
}
