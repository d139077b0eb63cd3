/** Where a partition's tokens are, and what holds them. */
import type { Engine } from '../../engine/engine.js';
import type { Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel, TransitionModel, Value } from '../../net/model.js';
import { fits, type Where } from '../messaging/messages.js';
import type { Incidents } from '../state/incidents.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Member } from '../stored/routing-table.js';
import { stateOf } from './listings.js';
import type { Answers } from './requests.js';
import { Effort } from './scans.js';

/** Tokens tried for each arc. */
export const MAX_CANDIDATES = 100;
/** Tokens looked at in all. */
export const MAX_LOOKS = 3_000_000;
const MAX_SHOWN = 10;
/** In looks at a token: what it costs to look at a firing or an incident. */
const LOOKS_PER_HOLDER = 4;

/** Where this partition's tokens with certain values are. */
export function* whereabouts(
  { marking, defaults }: Engine,
  self: Member,
  firings: RunningFirings,
  incidents: Incidents,
  place: PlaceModel,
  { where, early }: { readonly where: Where; readonly early: boolean },
): Sliced<Answers['whereabouts']> {
  const found = { available: 0, delayed: 0, locked: 0, wakesAt: Infinity, samples: [] as Value[] };
  const locked = new Set<number>();
  const effort = new Effort();
  const stoppedAt = yield* effort.scan(marking, place, where, 0, MAX_LOOKS, (token) => {
    if (!fits(token.value, where)) return;
    found[token.state === 'locked' || token.state === 'delayed' ? token.state : 'available']++;
    if (token.state === 'locked') locked.add(token.id);
    if (token.state === 'delayed') found.wakesAt = Math.min(found.wakesAt, token.at);
    if (isFree(token, early) && found.samples.length < MAX_CANDIDATES) found.samples.push(token.value);
  });
  for (const value of unstoredIn(defaults, place, where)) found.available = found.samples.push(value);
  const holders = yield* holdersOf(self, firings, incidents, locked, effort);
  return { ...found, holders, partial: stoppedAt !== undefined };
}

/** A default token is there although it is not stored (S19). */
export function unstoredIn(defaults: Engine['defaults'], place: PlaceModel, where: Where): Value[] {
  const [, key] = where.find(([field]) => field === place.key) ?? [];
  try {
    const value = key === undefined ? undefined : defaults?.unstored(place, key);
    return value && fits(value, where) ? [value] : [];
  } catch {
    return [];
  }
}

export function isFree({ state }: Token, early: boolean): boolean {
  return state !== 'locked' && (early || state !== 'delayed');
}

/** Looks for the token in each place that the transition binds from. */
export function* findToken(
  { marking }: Engine,
  self: Member,
  firings: RunningFirings,
  incidents: Incidents,
  { arcs }: TransitionModel,
  id: number,
): Sliced<Answers['token']> {
  for (const place of new Set(arcs.map((arc) => arc.place))) {
    const [token] = marking.tokensFrom(place, id);
    if (token?.id !== id) continue;
    const state = stateOf(token);
    const holders = yield* holdersOf(self, firings, incidents, new Set(state === 'locked' ? [id] : []), new Effort());
    return {
      place: place.id,
      value: token.value,
      at: token.at,
      state,
      holders,
      early: arcs.some((arc) => arc.place === place && arc.early),
    };
  }
  return null;
}

function* holdersOf(
  self: Member,
  firings: RunningFirings,
  incidents: Incidents,
  locked: ReadonlySet<number>,
  effort: Effort,
): Sliced<Answers['whereabouts']['holders']> {
  const running: Answers['whereabouts']['holders'][number][] = [];
  const faulty: typeof running = [];
  if (locked.size > 0) {
    yield* effort.each([...firings.all], LOOKS_PER_HOLDER, (firing) => {
      if (!firing.finished && firing.taken.some(({ id }) => locked.has(id)))
        running.push({
          is: 'firing',
          id: firings.idOf(firing),
          transition: firing.transition.name,
          ...(firing.isWaiting && { waiting: true }),
        });
      return running.length === MAX_SHOWN;
    });
    yield* effort.each(incidents.all(), LOOKS_PER_HOLDER, ({ id, tokens }) => {
      if (tokens.some(([, token]) => locked.has(token)))
        faulty.push({ is: 'incident', id: `${self.id}-${id}`, transition: null });
      return faulty.length === MAX_SHOWN;
    });
  }
  return [...running, ...faulty];
}
