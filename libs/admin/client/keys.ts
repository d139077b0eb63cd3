/** Reads keys and values that were typed as text, as in a URL or on a command line. The colours decide their types. */
import { PetrimeshError } from '../../net/errors.js';
import { isScalar } from '../../net/tokens/colour.js';
import { jsonOrText } from '../../net/tokens/json.js';
import type { Where } from '../../partition/messaging/messages.js';
import type { PlaceStructure, TransitionStructure } from '../../partition/stored/structure.js';

export class Typed {
  constructor(readonly text: string) {}
}

/** The JSON types that the field may have in some of the places, by default their keys. Null if that is not known. */
export function typesOf(places: readonly PlaceStructure[], field?: string): string[] | null {
  const known = places.flatMap((place) => {
    const name = field ?? place.key;
    const types = place.types?.find(([each]) => each === name)?.[1];
    // A place that lacks a named field has no say, and nor has a pool about keys.
    return name === null || (!types && field !== undefined && places.length > 1) ? [] : [types];
  });
  if (known.length === 0 || known.includes(undefined)) return null;
  return [...new Set(known.flat().map((type) => (type === 'integer' ? 'number' : (type as string))))];
}

/** Text is JSON, unless the colours allow a string there and not what the JSON would be. So 1001 may mean "1001". */
export function readValue(given: unknown, places: readonly PlaceStructure[], field?: string): unknown {
  if (!(given instanceof Typed)) return given;
  const value = jsonOrText(given.text);
  const types = typesOf(places, field);
  return types?.includes('string') && !types.includes(value === null ? 'null' : typeof value) ? given.text : value;
}

/** The places whose keys a pause, a pin or a question is about: those of the transition's key, or else the user's own. */
export function keyedPlaces(
  {
    places,
    transitions,
  }: { places: readonly PlaceStructure[]; transitions?: readonly TransitionStructure[] | undefined },
  transition?: string,
): PlaceStructure[] {
  const { key, arcs } = transitions?.find(({ name }) => name === transition) ?? {};
  const named = key ? places.filter(({ id }) => id === arcs?.[key.slot]?.[1]) : [];
  // A part takes keys of any type, so it would leave the type open.
  const own = places.filter(({ key, subnet }) => key !== null && subnet === undefined);
  return named.length > 0 ? named : own.length > 0 ? own : [...places];
}

/** For lifting a pause or a pin. One that was made for a key of a type that no token has must be found too. */
export function readKeyAmong(given: unknown, places: readonly PlaceStructure[], existing: readonly unknown[]): unknown {
  const value = readValue(given, places);
  const asJson = readValue(given, []);
  return !existing.includes(value) && existing.includes(asJson) ? asJson : value;
}

export function readWhere(where: Where | undefined, places: readonly PlaceStructure[]): Where {
  return (where ?? []).map(([field, given]) => {
    const value = readValue(given, places, field);
    if (isScalar(value) || value === null) return [field, value];
    throw new PetrimeshError('input', 'Write where as field=value, with a string, number, boolean or null.');
  });
}

/** For a value of any field: each thing that the text may mean. */
export function readingsOf(given: unknown): unknown[] {
  if (!(given instanceof Typed)) return given === undefined ? [] : [given];
  const value = jsonOrText(given.text);
  return typeof value === 'string' ? [value] : isScalar(value) ? [value, given.text] : [given.text];
}

export function checkKeyOf({ name, key: field }: PlaceStructure, key: unknown): void {
  if (key === undefined || (field !== null && isScalar(key))) return;
  const cause = field === null ? `Place '${name}' is a pool, and has no key` : 'A key is a string, number or boolean';
  throw new PetrimeshError('input', `${cause}. Leave the key out, or correct it.`);
}
