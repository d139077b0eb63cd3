/** Which indexes a place needs on disk. They follow from the arcs that use it. */
import type { ArcModel, Model, PlaceModel, Source, TransitionModel } from '../../net/model.js';
import { groupFieldsOf } from '../join-key.js';

/** Every table has these two indexes. The others are numbered from 0. */
export const BY_ID = -1;
export const BY_TIME = -2;

export interface TableLayout {
  /** The fields of each index. Within equal values, an index is in the place's order. */
  readonly indexes: readonly (readonly string[])[];
  readonly order: PlaceModel['order'];
  /** Whether the indexes repeat small values, so that reading a queue's next tokens takes one look-up and not one each. */
  readonly covering: boolean;
}

/** For tokens that are only ever read in order of arrival. */
export const PLAIN_LAYOUT: TableLayout = { indexes: [], order: undefined, covering: false };

/** An index, and the fields that make its prefix. */
export interface Lookup {
  readonly index: number;
  readonly fields: readonly string[];
}

export function layoutOf({ transitions }: Model, place: PlaceModel): TableLayout {
  const wanted = transitions.flatMap((transition) =>
    [...transition.steps, ...transition.cancels].flatMap((arc) => {
      if (arc.kind === 'guard' || arc.place !== place) return [];
      if (arc.slot !== 0) return [fieldsOf(arc)];
      const joined = laterArcsOf(transition).map((later) => joinsToFirst(transition, later).map(([, field]) => field));
      return [groupFieldsOf(arc, transition) ?? [], ...joined.filter((fields) => fields.length > 0)].map((fields) =>
        withConstants(arc, fields),
      );
    }),
  );
  if (place.identity) wanted.push([...place.identity]);
  // Other partitions ask for a lent place's tokens by key.
  if (place.lent && place.key !== undefined) wanted.push([place.key]);
  const indexes = wanted
    .map((fields) => indexedFields(place, fields))
    .filter((fields) => fields.length > 0 || place.order);
  const distinct = [...new Set(indexes.map((fields) => JSON.stringify(fields)))].sort();
  return { indexes: distinct.map((text) => JSON.parse(text)), order: place.order, covering: !place.identity };
}

/** For fields that `layoutOf` has provided for. */
export function lookupFor(layout: TableLayout, place: PlaceModel, fields: readonly string[]): Lookup {
  const indexed = indexedFields(place, fields);
  const index = layout.indexes.findIndex((each) => JSON.stringify(each) === JSON.stringify(indexed));
  return { index: index < 0 ? BY_ID : index, fields: indexed };
}

/** For any fields: the index that begins with most of them, or else the one by id. */
export function nearestLookup({ indexes }: TableLayout, fields: readonly string[]): Lookup {
  let best: Lookup = { index: BY_ID, fields: [] };
  for (const [index, all] of indexes.entries()) {
    const unknown = all.findIndex((field) => !fields.includes(field));
    const known = unknown < 0 ? all : all.slice(0, unknown);
    if (known.length > best.fields.length) best = { index, fields: known };
  }
  return best;
}

/** The fields that an arc names in `on` or `keys`, or joins on by its key. */
export function fieldsOf(arc: ArcModel): string[] {
  const joined = arc.joins.map(({ field }) => field);
  return withConstants(arc, arc.count?.kind === 'keys' ? [...joined, arc.place.key!] : joined);
}

export function withConstants({ constants }: ArcModel, fields: readonly string[]): string[] {
  return [...fields, ...constants.map(({ field }) => field)];
}

export function laterArcsOf({ steps }: TransitionModel): ArcModel[] {
  return steps.filter((step): step is ArcModel => step.kind !== 'guard' && step.slot !== 0);
}

/** The arc's fields that must equal a field of the first arc's token, directly or through other arcs, each with that field. */
export function joinsToFirst({ arcs }: TransitionModel, arc: ArcModel): [own: string, first: string][] {
  const origin = (source: Source | undefined): string | undefined =>
    source?.slot === 0
      ? source.field
      : source && origin(arcs[source.slot]?.joins.find(({ field }) => field === source.field)?.source);
  return arc.joins.flatMap(({ field, source }) => {
    const first = origin(source);
    return first === undefined ? [] : [[field, first]];
  });
}

/**
 * A unique place's identity finds at most one token, so its index serves for any fields that include it. The key goes
 * first, so that the index also finds all of a key's tokens.
 */
function indexedFields({ identity, key }: PlaceModel, fields: readonly string[]): string[] {
  const needed = identity?.every((field) => fields.includes(field)) ? identity : fields;
  return [...new Set(needed)].sort().sort((a, b) => Number(b === key) - Number(a === key));
}
