import type { Query } from '../engine/search/query.js';
import { PAUSED } from './firing/pauses.js';
import type { Parts } from './parts.js';
import type { Status } from './requests/requests.js';

/** Whether a partition is running, finished or stuck (S13), as far as it can tell alone. `busy` is whether its last step left work. */
export function statusOf(parts: Parts, busy: boolean): Status {
  const { model, engine, ledger, directory, ownership, running, suspended, incidents, pauses, loans, startRule } =
    parts;
  const { lender } = loans;
  if (ownership.gone) return hasForwardedAll(parts) ? 'finished' : 'running';
  lender.correctCopies();
  const delayed = model.places.some((place) => !place.background && engine.marking.stock(place).delayed > 0);
  const waiting =
    ledger.phase !== 'begun' ||
    directory.unrouted.size > 0 ||
    loans.awaitsAnswer ||
    directory.changing ||
    parts.diskMigrations.underWay ||
    lender.busy;
  if (busy || running.all.length > 0 || delayed || waiting) return 'running';
  // Bindings that exist although nothing fires: a pause or back pressure holds them.
  let held: Query[];
  // A search that sleeps on a part or on a time to live may have lost its first token since.
  for (const query of engine.queries) if (waitsForPart(query) || query.wakesAt < Infinity) query.wake();
  do held = engine.queries.filter((query) => query.awake && !startRule.isHalted(query.transition) && query.peek());
  while (loans.watchInstead(startRule.allows));
  if (engine.isSearching || loans.hasWishes) return 'running';
  if (engine.queries.some((query) => waitsForPart(query) && !startRule.isHalted(query.transition))) return 'running';
  if (engine.expiring.some(({ wakesAt, transition }) => wakesAt < Infinity && !transition.arcs[0]?.place.background))
    return 'running';
  // What only a pause keeps from firing is still enabled.
  if (suspended.has(PAUSED) || (pauses.any && held.some(({ transition }) => pauses.stops(transition))))
    return 'running';
  // A timer belongs to a batch that is still waiting to fill, or to a loan under way.
  if (Math.min(engine.timers.next, engine.timeouts.next) < Infinity) return 'running';
  return held.length > 0 || incidents.size > 0 ? 'stuck' : 'finished';
}

function waitsForPart({ indexes }: Query): boolean {
  return indexes.some((index) => index.arc.use && !index.lacking().next().done);
}

function hasForwardedAll({ model, engine, links, confirmations, importRouting, incidents }: Parts): boolean {
  const empty = model.places.every((place) => engine.marking.stock(place).size === 0);
  return empty && incidents.size === 0 && links.idle && importRouting.idle && confirmations.awaited.length === 0;
}
