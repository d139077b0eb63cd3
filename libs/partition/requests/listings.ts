/** Lists of a partition's tokens, running firings and incidents. */

import type { Engine } from '../../engine/engine.js';
import type { Marking } from '../../engine/marking.js';
import type { Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile/compile.js';
import type { PlaceModel } from '../../net/model.js';
import { hasText, toJson } from '../../net/tokens/json.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { fits } from '../messaging/messages.js';
import type { Firing } from '../state/firing.js';
import type { Incidents } from '../state/incidents.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { StoredIncident } from '../stored/facts.js';
import { makerIn } from '../stored/origin.js';
import type { Member } from '../stored/routing-table.js';
import {
  type Answers,
  MAX_SCANNED,
  PAGE_BYTES,
  type Selection,
  type TokensRequest,
  type TokenView,
} from './requests.js';
import { Effort } from './scans.js';

/** Costs are counted in looks at a token. These are the costs of adding an item to an answer, and of looking at a firing. */
export const LOOKS_PER_ITEM = 16;
export const LOOKS_PER_FIRING = 4;
const CHARACTERS_PER_LOOK = 16;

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
    tokens.push({
      id: `${self.id}-${token.id}`,
      value: token.value,
      state: stateOf(token),
      partition: self.name,
      ...(token.origin && { madeBy: makerIn(token.origin) }),
    });
    return false;
  });
  return { tokens, next: next ?? null };
}

/** The first `limit` that are selected, by number. */
function* select<T>(
  all: Iterable<T>,
  { from = 0, limit }: Selection,
  numberOf: (item: T) => number,
  fits: (item: T, effort: Effort) => boolean,
): Sliced<T[]> {
  const first = (some: T[]) => some.sort((a, b) => numberOf(a) - numberOf(b)).slice(0, limit);
  const effort = new Effort();
  let chosen: T[] = [];
  yield* effort.each(all, LOOKS_PER_FIRING, (item) => {
    if (numberOf(item) >= from && fits(item, effort) && chosen.push(item) > 2 * limit) chosen = first(chosen);
  });
  return first(chosen);
}

function mentions(data: unknown, text: string, effort: Effort): boolean {
  const json = toJson(data);
  effort.looks += LOOKS_PER_ITEM + json.length / CHARACTERS_PER_LOOK;
  return hasText(json, text);
}

/** Ends early once the views are large. */
function upToPageSize<T, View>(items: readonly T[], viewOf: (item: T) => View): View[] {
  const views: View[] = [];
  for (let i = 0, bytes = 0; i < items.length && bytes <= PAGE_BYTES; i++)
    bytes += sizeOf(views[views.push(viewOf(items[i] as T)) - 1]);
  return views;
}

export function* listFirings(
  running: RunningFirings,
  engine: Engine,
  self: Member,
  selection: Selection,
): Sliced<Answers['firings']> {
  const { transition: name, contains } = selection;
  const fits = ({ transition, binding, finished }: Firing, effort: Effort) =>
    !finished && transition.name === (name ?? transition.name) && (!contains || mentions(binding, contains, effort));
  const chosen = yield* select([...running.all], selection, ({ number }) => number, fits);
  // Some may have finished during the scan. Leaving them out would make a full page look like the last.
  return upToPageSize(chosen, (firing) => {
    const { number, transition, key, launchedAt, binding, cutShort } = firing;
    return {
      ...{ number, id: running.idOf(firing), partition: self.name, transition: transition.name, key },
      startedAt: launchedAt === undefined ? null : Math.floor(engine.wallTimeOf(launchedAt)),
      binding,
      ...(cutShort && { stopping: cutShort.message }),
      ...(firing.attempt > 1 && { attempt: firing.attempt }),
      ...(firing.isWaiting && { waiting: true as const }),
    };
  });
}

export function* listIncidents(incidents: Incidents, selection: Selection): Sliced<Answers['incidents']> {
  const { transition: name, contains } = selection;
  const fits = (incident: StoredIncident, effort: Effort) => {
    if (name !== undefined && nameInId(incident.transition ?? '') !== name) return false;
    const view = contains ? incidents.viewOf(incident) : undefined;
    return !view || mentions([view.message, view.tokens.map(({ value }) => value)], contains as string, effort);
  };
  const chosen = yield* select(incidents.all(), selection, ({ id }) => id, fits);
  return upToPageSize(chosen, (incident) => ({ ...incidents.viewOf(incident), number: incident.id }));
}

/** Returns whether it was running here. */
export function* cancelFiring(running: RunningFirings, id: string, cancel: (firing: Firing) => void): Sliced<boolean> {
  let found = false;
  yield* new Effort().each([...running.all], LOOKS_PER_FIRING, (firing) => {
    found = !firing.finished && running.idOf(firing) === id;
    if (found) cancel(firing);
    return found;
  });
  return found;
}

export function stateOf({ state }: Token): TokenView['state'] {
  return state === 'delayed' || state === 'locked' ? state : 'available';
}
