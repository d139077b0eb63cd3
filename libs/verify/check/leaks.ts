/** Resources that one outcome returns and another drops. */

import { putsTo, takesOf } from '../../net/arcs.js';
import { quoted } from '../../net/checks.js';
import type { Model, OutcomeModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { shapeOfColour } from '../../net/tokens/shape.js';
import { invariantsOf } from './invariants.js';
import { isRetry } from './retries.js';
import type { Finding } from './warnings.js';

const LEAK_NOTE = 'Unless it is meant to be used up, that leaks it.';

/** `deep` also follows resources from one transition to another, which costs a search for invariants for each outcome. */
export function leaksOf(model: Model, deep: boolean): Finding[] {
  const resources = new Map(model.transitions.map((transition) => [transition, resourcesOf(model, transition)]));
  const all = [...new Set([...resources.values()].flat())];
  return model.transitions.flatMap((transition) => [
    ...resources.get(transition)!.flatMap((place) => leakWithin(model, transition, place)),
    ...(deep && transition.outcomes.length > 1 ? leaksAcrossTransitions(model, transition, all) : []),
  ]);
}

/** The places that a transition takes resources from: all that it takes from, except the one that holds its work. */
function resourcesOf(model: Model, transition: TransitionModel): PlaceModel[] {
  return workFirst(model, transition).slice(1);
}

/**
 * The places that a transition takes from. Arcs do not say which holds its work, so that is guessed. The signs, strongest
 * first: some outcome does not put it back; it is an input or an earlier stage fills it; it is keyed; it comes first.
 */
function workFirst(model: Model, transition: TransitionModel): PlaceModel[] {
  const score = (place: PlaceModel) =>
    4 * Number(!transition.outcomes.every((outcome) => putsTo(outcome, place))) +
    2 * Number(place.input || isProduced(model, place)) +
    Number(place.key !== undefined);
  return [...new Set(placesTakenBy(transition))].sort((a, b) => score(b) - score(a));
}

/** Whether something that is not downstream of the place fills it. */
function isProduced(model: Model, place: PlaceModel): boolean {
  const downstream = downstreamOf(model, place);
  return model.transitions.some((each) => each.fills.includes(place) && !downstream.has(each));
}

/**
 * For a token that only a retry puts back: whether `outcome` is meant to use it up. The arcs of a saga's closing step,
 * which uses up an order's replies, are the same as those of a step that forgets its resource. So this goes by other signs.
 */
function isUsedUp(model: Model, transition: TransitionModel, outcome: OutcomeModel, place: PlaceModel): boolean {
  const work = workFirst(model, transition)[0] as PlaceModel;
  // It tries the work again without the token, or another transition treats the token as a resource.
  const returns = (each: TransitionModel) =>
    placesTakenBy(each).includes(place) &&
    each.outcomes.some((own) => putsTo(own, place) && !triesAgain(model, each, own));
  if (putsTo(outcome, work) || model.transitions.some(returns)) return false;
  const refills = (next: PlaceModel) => [...downstreamOf(model, next)].some(({ fills }) => fills.includes(place));
  if (isProduced(model, place) || outcome.arcs.some((arc) => arc.place !== place && refills(arc.place))) return true;
  // Any token of a pool will do for any work, and an outcome that returns one resource should return them all.
  const isPool =
    place.key === undefined && transition.arcs.every((arc) => arc.place !== place || arc.joins.length === 0);
  if (isPool || placesTakenBy(transition).some((taken) => putsTo(outcome, taken))) return false;
  // A fixed supply cannot be used up by work that keeps coming.
  const isFixed = !place.input && !model.transitions.some(({ fills }) => fills.includes(place));
  return !(isFixed && (work.input || isProduced(model, work)));
}

/** A retry, or an outcome that would be one if it had not forgotten a token. */
function triesAgain(model: Model, transition: TransitionModel, outcome: OutcomeModel): boolean {
  return isRetry(model, transition, outcome) || putsTo(outcome, workFirst(model, transition)[0] as PlaceModel);
}

function downstreamOf({ transitions }: Model, start: PlaceModel): Set<TransitionModel> {
  const places = new Set([start]);
  const found = new Set<TransitionModel>();
  for (const place of places) {
    for (const transition of transitions.filter((each) => placesTakenBy(each).includes(place))) {
      found.add(transition);
      for (const next of transition.fills) places.add(next);
    }
  }
  return found;
}

function leakWithin(model: Model, transition: TransitionModel, place: PlaceModel): Finding[] {
  const taken = placesTakenBy(transition);
  const returned = (outcome: OutcomeModel) =>
    weightPutBy(outcome, (to) => Number(to === place || (!taken.includes(to) && areAlike(to, place))));
  // A list of no fixed size counts as one token.
  const needed = takesOf(transition).reduce(
    (sum, arc) => sum + (arc.place !== place ? 0 : arc.count?.kind === 'fixed' ? arc.count.size : 1),
    0,
  );
  const returning = transition.outcomes.filter((outcome) => putsTo(outcome, place) && returned(outcome) >= needed);
  if (returning.length === 0) return [];
  const onlyRetries = returning.every((outcome) => triesAgain(model, transition, outcome));
  const dropping = transition.outcomes.filter(
    (outcome) => returned(outcome) < needed && !(onlyRetries && isUsedUp(model, transition, outcome, place)),
  );
  if (dropping.length === 0) return [];
  const message =
    `'${transition.name}' puts back what it takes from '${place.name}' in outcome ${namesOf(returning)}, and drops it in ` +
    `${namesOf(dropping)}. ${LEAK_NOTE} Put it back there too, or pass it to a place of the same colour.`;
  return [{ kind: 'leak', place, transition, message }];
}

/**
 * Finds resources that another transition took and this one drops. For each outcome it pretends that there is no other:
 * if the resource is then in a place invariant, any outcome that puts less weight into that invariant leaks it.
 */
function leaksAcrossTransitions(
  model: Model,
  transition: TransitionModel,
  resources: readonly PlaceModel[],
): Finding[] {
  const taken = new Set(model.transitions.flatMap(placesTakenBy));
  const ends = model.places.filter((place) => !taken.has(place));
  const others = resources.filter((place) => !placesTakenBy(transition).includes(place));
  const found = new Map<PlaceModel, Finding>();
  for (const kept of others.length > 0 ? transition.outcomes : []) {
    // A retry keeps every invariant only because it does nothing, which shows no way back for any resource.
    if (isRetry(model, transition, kept)) continue;
    const transitions = model.transitions.map((each) => (each === transition ? { ...each, outcomes: [kept] } : each));
    for (const invariant of invariantsOf({ ...model, transitions }).invariants) {
      const weights = new Map(Object.entries(invariant.weights));
      if (ends.some(({ name }) => weights.has(name))) continue;
      for (const place of others.filter(({ name }) => weights.has(name))) {
        const weightPut = (outcome: OutcomeModel) =>
          weightPutBy(outcome, (to) => weights.get(areAlike(to, place) ? place.name : to.name) ?? 0);
        const dropping = transition.outcomes.filter(
          (outcome) => weightPut(outcome) < weightPutBy(kept, ({ name }) => weights.get(name) ?? 0),
        );
        const message =
          `What is taken from '${place.name}' finds its way back after outcome '${kept.name}' of '${transition.name}', and ` +
          `not after ${namesOf(dropping)}. ${LEAK_NOTE} Put it back there.`;
        if (dropping.length > 0 && !found.has(place)) found.set(place, { kind: 'leak', place, transition, message });
      }
    }
  }
  return [...found.values()];
}

function weightPutBy({ arcs }: OutcomeModel, weightOf: (place: PlaceModel) => number): number {
  const counted = arcs.filter(({ place }) => weightOf(place) > 0);
  return counted.reduce((sum, { place, many, count }) => sum + weightOf(place) * (many ? (count ?? Infinity) : 1), 0);
}

function areAlike(a: PlaceModel, b: PlaceModel): boolean {
  const fieldsOf = ({ colour }: PlaceModel) =>
    shapeOfColour(colour)
      ?.fields.map(({ name }) => name)
      .sort()
      .join();
  return a.colour === b.colour || (fieldsOf(a) !== undefined && fieldsOf(a) === fieldsOf(b));
}

function placesTakenBy(transition: TransitionModel): PlaceModel[] {
  return takesOf(transition).map(({ place }) => place);
}

function namesOf(outcomes: readonly OutcomeModel[]): string {
  return quoted(outcomes.map(({ name }) => name));
}
