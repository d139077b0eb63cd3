/** Finds the tokens that have a key or a field's value, in every place. */
import type { Page } from '../../../../libs/admin/client/pages.js';
import type { TokenView } from '../../../../libs/partition/requests/requests.js';
import { type Fields, inTurns, query, segment } from '../api.js';
import type { Place, Watch } from '../watch.js';
import { readAs, type Types } from './keys.js';

const PER_PROBE = 5;
const SAMPLE = 20;
/** A search by a field reads the place through, and a place may hold millions. */
const MAX_PAGES = 3;

/** With neither `keysOnly` nor `field`, the text is looked for in keys and in every field. */
export interface Sought {
  readonly text: string;
  readonly keysOnly: boolean;
  readonly field: string | null;
}

/** One question to one place. */
interface Probe {
  readonly place: Place;
  readonly field: string;
  readonly filter: Fields;
}

export interface Finding extends Probe {
  readonly tokens: readonly TokenView[];
  readonly missing: readonly string[];
  /** Whether the place was not read to its end. */
  readonly isPartial: boolean;
  readonly error?: Error;
}

export interface Search {
  readonly findings: readonly Finding[];
  /** Places that may have fields which were not searched. */
  readonly sampled: readonly string[];
  readonly missing: readonly string[];
}

type FieldTypes = ReadonlyMap<string, Types>;

function declaredFields({ fields }: Place): FieldTypes {
  return new Map(fields?.map(({ name, type, types }) => [name, types ?? (type === null ? null : [type])]));
}

/** One for each field that could hold the text. */
export function probesOf(
  place: Place,
  { text, keysOnly, field: only }: Sought,
  fields = declaredFields(place),
): Probe[] {
  const others = [...fields]
    .filter(([name]) => !keysOnly && name !== place.key && !name.includes('='))
    .map(([field, types]) => ({ field, types, filter: { where: `${field}=${text}` } }));
  const byKey = place.key === null ? [] : [{ field: place.key, types: place.keyTypes, filter: { key: text } }];
  return [...byKey, ...others]
    .filter(({ field, types }) => field === (only ?? field) && readAs(text, types) !== undefined)
    .map(({ field, filter }) => ({ place, field, filter }));
}

export async function findTokens(watch: Watch, sought: Sought): Promise<Search> {
  // Most places are empty at any moment. The counts must be new, or a token that has just arrived would be missed.
  const { places: counts, missing } = await watch.call<Watch['marking']>('/marking');
  const places = watch.outline.places.filter(
    ({ name, external, archive }) => !external && (archive || counts[name] !== 0),
  );
  const sampled: string[] = [];
  const probes = await inTurns(places, async (place) => {
    if (place.fields || sought.keysOnly) return probesOf(place, sought);
    if (sought.field !== null) return probesOf(place, sought, new Map([[sought.field, null]]));
    const { tokens, next } = await watch.call<Page>(`/places/${segment(place.name)}/tokens?limit=${SAMPLE}`);
    if (next !== null) sampled.push(place.name);
    return probesOf(place, sought, fieldsIn(tokens));
  });
  const findings = await inTurns(probes.flat(), (probe) => ask(watch, probe));
  return { findings, sampled, missing: [...new Set([...missing, ...findings.flatMap((each) => each.missing)])] };
}

/** The gateway knows the fields of only some colours. The others are learnt from their tokens. */
function fieldsIn(tokens: readonly TokenView[]): FieldTypes {
  const byName = Map.groupBy(
    tokens.flatMap(({ value }) => Object.entries(value)),
    ([name]) => name,
  );
  return new Map(Array.from(byName, ([name, entries]) => [name, entries.map(([, value]) => typeof value)]));
}

async function ask(watch: Watch, probe: Probe): Promise<Finding> {
  const tokens: TokenView[] = [];
  const missing: string[] = [];
  let cursor: string | null = null;
  try {
    for (let pages = 0; pages < MAX_PAGES && tokens.length < PER_PROBE; pages++) {
      const fields: Fields = { ...probe.filter, cursor, limit: String(PER_PROBE - tokens.length) };
      const page = await watch.call<Page>(`/places/${segment(probe.place.name)}/tokens${query(fields)}`);
      tokens.push(...page.tokens);
      missing.push(...page.missing);
      cursor = page.next;
      if (cursor === null) break;
    }
    return { ...probe, tokens, missing, isPartial: cursor !== null };
  } catch (error) {
    return { ...probe, tokens, missing, isPartial: false, error: error as Error };
  }
}
