/** Lists of a partition's tokens and running firings. */

import type { Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { sizeOf } from '../../net/plain.js';
import type { Parts } from '../parts.js';
import type { Firing } from '../state/firing.js';
import {
  type Answers,
  type FiringView,
  fits,
  MAX_SCANNED,
  PAGE_BYTES,
  type TokensRequest,
  type TokenView,
} from './requests.js';
import { Effort } from './scans.js';

/** In looks at a token: what it costs to put an item in an answer, and to look at a firing. */
export const LOOKS_PER_ITEM = 16;
export const LOOKS_PER_FIRING = 4;

export function* listTokens(
  { directory: { self }, engine }: Parts,
  place: PlaceModel,
  { where = [], from, limit }: TokensRequest,
): Sliced<Answers['tokens']> {
  const tokens: TokenView[] = [];
  const effort = new Effort();
  let bytes = 0;
  const next = yield* effort.scan(engine.marking.stock(place), from, MAX_SCANNED, (token) => {
    if (!fits(token.value, where)) return false;
    if (tokens.length === limit || bytes > PAGE_BYTES) return true;
    bytes += sizeOf(token.value);
    effort.looks += LOOKS_PER_ITEM;
    tokens.push({ id: `${self.id}-${token.id}`, value: token.value, state: stateOf(token), partition: self.name });
    return false;
  });
  return { tokens, next: next ?? null };
}

/** The oldest first. */
export function* listFirings(
  { firings, directory, engine }: Parts,
  name: string | undefined,
  limit: number,
): Sliced<FiringView[]> {
  const oldest = (some: Firing[]) => some.sort((a, b) => a.number - b.number).slice(0, limit);
  let chosen: Firing[] = [];
  yield* new Effort().each([...firings.running], LOOKS_PER_FIRING, (firing) => {
    if (firing.transition.name === (name ?? firing.transition.name) && chosen.push(firing) > 2 * limit)
      chosen = oldest(chosen);
  });
  const views: FiringView[] = [];
  let bytes = 0;
  for (const firing of oldest(chosen).filter(({ finished }) => !finished)) {
    const { transition, key, launchedAt, binding, cutShort } = firing;
    views.push({
      id: firings.idOf(firing),
      partition: directory.self.name,
      transition: transition.name,
      key,
      startedAt: launchedAt === undefined ? null : Math.floor(engine.wallTimeOf(launchedAt)),
      binding,
      ...(cutShort && { stopping: cutShort.message }),
    });
    bytes += sizeOf(binding);
    if (bytes > PAGE_BYTES) break;
  }
  return views;
}

/** Returns whether it was running here. */
export function* cancelFiring({ firings }: Parts, id: string): Sliced<boolean> {
  let found = false;
  yield* new Effort().each([...firings.running], LOOKS_PER_FIRING, (firing) => {
    found = !firing.finished && firings.idOf(firing) === id;
    if (found) firings.cancel(firing);
    return found;
  });
  return found;
}

function stateOf({ state }: Token): TokenView['state'] {
  return state === 'delayed' || state === 'locked' ? state : 'available';
}
