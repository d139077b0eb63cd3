/** Lists of a partition's tokens and running firings. */

import type { Engine } from '../../engine/engine.js';
import type { Marking } from '../../engine/marking.js';
import type { Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { Firings } from '../firing/firings.js';
import { fits } from '../messaging/messages.js';
import type { Firing } from '../state/firing.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Member } from '../stored/routing-table.js';
import {
  type Answers,
  type FiringView,
  MAX_SCANNED,
  PAGE_BYTES,
  type TokensRequest,
  type TokenView,
} from './requests.js';
import { Effort } from './scans.js';

/** Costs are counted in looks at a token. These are the costs of adding an item to an answer, and of looking at a firing. */
export const LOOKS_PER_ITEM = 16;
export const LOOKS_PER_FIRING = 4;

export function* listTokens(
  marking: Marking,
  self: Member,
  place: PlaceModel,
  { where = [], from, limit }: TokensRequest,
): Sliced<Answers['tokens']> {
  const tokens: TokenView[] = [];
  const effort = new Effort();
  let bytes = 0;
  const next = yield* effort.scan(marking, place, where, from, MAX_SCANNED, (token) => {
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
  running: RunningFirings,
  engine: Engine,
  self: Member,
  name: string | undefined,
  limit: number,
): Sliced<FiringView[]> {
  const oldest = (some: Firing[]) => some.sort((a, b) => a.number - b.number).slice(0, limit);
  let chosen: Firing[] = [];
  yield* new Effort().each([...running.all], LOOKS_PER_FIRING, (firing) => {
    if (firing.transition.name === (name ?? firing.transition.name) && chosen.push(firing) > 2 * limit)
      chosen = oldest(chosen);
  });
  const views: FiringView[] = [];
  let bytes = 0;
  for (const firing of oldest(chosen).filter(({ finished }) => !finished)) {
    const { transition, key, launchedAt, binding, cutShort } = firing;
    views.push({
      id: running.idOf(firing),
      partition: self.name,
      transition: transition.name,
      key,
      startedAt: launchedAt === undefined ? null : Math.floor(engine.wallTimeOf(launchedAt)),
      binding,
      ...(cutShort && { stopping: cutShort.message }),
      ...(firing.attempt > 1 && { attempt: firing.attempt }),
      ...(firing.isWaiting && { waiting: true as const }),
    });
    bytes += sizeOf(binding);
    if (bytes > PAGE_BYTES) break;
  }
  return views;
}

/** Returns whether it was running here. */
export function* cancelFiring(running: RunningFirings, firings: Firings, id: string): Sliced<boolean> {
  let found = false;
  yield* new Effort().each([...running.all], LOOKS_PER_FIRING, (firing) => {
    found = !firing.finished && running.idOf(firing) === id;
    if (found) firings.cancel(firing);
    return found;
  });
  return found;
}

function stateOf({ state }: Token): TokenView['state'] {
  return state === 'delayed' || state === 'locked' ? state : 'available';
}
