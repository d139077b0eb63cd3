/** Mistakes that show in a net's arcs. */
import { quoted } from '../../net/checks.js';
import type { Model, OutcomeModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { putsTo, takesOf, workArcOf } from '../../net/roles.js';
import { shapeOfColour } from '../../partition/stored/fields.js';

export interface Warning {
  readonly kind: 'leak' | 'never filled' | 'never drained';
  readonly place: string;
  readonly message: string;
}

export function warningsOf(model: Model): Warning[] {
  return [
    ...model.transitions.flatMap((transition) => leaks(model, transition)),
    ...unfilled(model),
    ...undrained(model),
  ];
}

/** A resource that some outcomes put back, and another neither puts back nor passes on. */
function leaks(model: Model, transition: TransitionModel): Warning[] {
  const work = workArcOf(model, transition)?.place;
  const taken = new Set(takesOf(transition).map(({ place }) => place));
  const names = (outcomes: readonly OutcomeModel[]) => quoted(outcomes.map(({ name }) => name));
  return [...taken].flatMap((place) => {
    const returned = ({ arcs }: OutcomeModel) =>
      arcs.reduce((sum, arc) => {
        const serves = arc.place === place || (!taken.has(arc.place) && areAlike(arc.place, place));
        return serves ? sum + (arc.many ? (arc.count ?? Infinity) : 1) : sum;
      }, 0);
    const takes = takesOf(transition).filter((arc) => arc.place === place);
    // A list may be of any length but 0. One token of the work's own place is the work.
    const needed = takes.reduce((sum, { count }) => sum + (count?.kind === 'fixed' ? count.size : 1), 0);
    const returning = transition.outcomes.filter((outcome) => putsTo(outcome, place) && returned(outcome) >= needed);
    const dropping = transition.outcomes.filter((outcome) => returned(outcome) < needed);
    if (place === work || returning.length === 0 || dropping.length === 0) return [];
    const message =
      `'${transition.name}' puts back what it takes from '${place.name}' in outcome ${names(returning)}, and drops it in ` +
      `${names(dropping)}. Each such firing leaks a token. Put it back there too, or pass it to a place of the same colour.`;
    return { kind: 'leak', place: place.name, message };
  });
}

function areAlike(a: PlaceModel, b: PlaceModel): boolean {
  const fieldsOf = ({ colour }: PlaceModel) =>
    shapeOfColour(colour)
      ?.fields.map(({ name }) => name)
      .sort()
      .join();
  return a.colour === b.colour || (fieldsOf(a) !== undefined && fieldsOf(a) === fieldsOf(b));
}

/** Also those that only transitions which can never fire would fill. */
function unfilled({ places, transitions, initial }: Model): Warning[] {
  const seeded = initial.flatMap(({ place, values }) => (values.length > 0 ? place : []));
  const filled = new Set([...places.filter(({ input, external }) => input || external), ...seeded]);
  const needs = ({ arcs }: TransitionModel) =>
    arcs.filter(({ count }) => count?.kind !== 'computed' && count?.size !== 0).map(({ place }) => place);
  for (let size = -1; size < filled.size; ) {
    size = filled.size;
    for (const { outcomes } of transitions.filter((each) => needs(each).every((place) => filled.has(place)))) {
      for (const { place } of outcomes.flatMap(({ arcs }) => arcs)) filled.add(place);
    }
  }
  return places
    .filter((place) => !filled.has(place))
    .map((place) => {
      const starved = transitions.filter((each) => needs(each).includes(place)).map(({ name }) => name);
      const so = starved.length > 0 ? `, so ${quoted(starved)} can never fire` : '';
      const message = `'${place.name}' is never filled${so}. Put it among the net's inputs, or give it initial tokens.`;
      return { kind: 'never filled', place: place.name, message };
    });
}

function undrained({ places, transitions }: Model): Warning[] {
  return places.flatMap((place) => {
    const grows = place.input || transitions.some(({ fills }) => fills.includes(place));
    const arcs = transitions.flatMap((each) => each.arcs).filter((arc) => arc.place === place);
    // A register is meant to keep its tokens.
    const kept = (place.tested || arcs.length > 0) && place.capacity === Infinity;
    if (!grows || kept || place.archive || place.output || place.external || arcs.some(({ kind }) => kind === 'take'))
      return [];
    const so = place.capacity < Infinity ? 'its producers stop for good once it is full' : 'it grows in memory';
    const message = `'${place.name}' is never drained, so ${so}. Take from it, make it an archive, or put it among the outputs.`;
    return { kind: 'never drained', place: place.name, message };
  });
}
