/** Finds the tokens that have a key or a field's value, in every place. */
import type { Page } from '../../../../libs/admin/client/pages.js';
import type { TokenView } from '../../../../libs/partition/requests/requests.js';
import { type Fields, inTurns, query, segment } from '../api.js';
import type { Place, Watch } from '../watch.js';
import { readAs } from './keys.js';

const PER_PROBE = 10;
/** A search by a field reads the place through, and a place may hold millions. */
const MAX_PAGES = 3;

/** With neither `keysOnly` nor `field`, the text is looked for in keys and in every field. */
export interface Sought {
  readonly text: string;
  readonly keysOnly: boolean;
  readonly field: string | null;
}

/** One question to one place. */
export interface Probe {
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

export function probesFor({ outline }: Watch, { text, keysOnly, field: only }: Sought): Probe[] {
  return outline.places.flatMap((place) => {
    if (place.external) return [];
    const others = (place.fields ?? (only === null ? [] : [{ name: only, type: null, types: undefined }]))
      .filter(({ name }) => !keysOnly && name !== place.key && !name.includes('='))
      .map(({ name, type, types }) => ({
        field: name,
        types: types ?? (type === null ? null : [type]),
        filter: { where: `${name}=${text}` },
      }));
    const byKey = place.key === null ? [] : [{ field: place.key, types: place.keyTypes, filter: { key: text } }];
    return [...byKey, ...others]
      .filter(({ field, types }) => field === (only ?? field) && readAs(text, types) !== undefined)
      .map(({ field, filter }) => ({ place, field, filter }));
  });
}

export async function findTokens(watch: Watch, probes: readonly Probe[]): Promise<Finding[]> {
  // Most places are empty at any moment. The counts must be new, or a token that has just arrived would be missed.
  const { places, missing } = await watch.call<Watch['marking']>('/marking');
  const mayHold = ({ place, filter }: Probe) => 'key' in filter || place.archive || places[place.name] !== 0;
  const findings = await inTurns(probes.filter(mayHold), (probe) => ask(watch, probe));
  const skipped = probes.filter((probe) => !mayHold(probe));
  return [...findings, ...skipped.map((probe) => ({ ...probe, tokens: [], missing, isPartial: false }))];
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
