/** Mistakes that show in a net's arcs. */
import { isComputed, sidePutsOf } from '../../net/arcs.js';
import { quoted } from '../../net/checks.js';
import { refuse } from '../../net/errors.js';
import type { Model, PlaceModel, TransitionModel } from '../../net/model.js';
import { unstorableIn } from '../../net/tokens/shape.js';
import { leaksOf } from './leaks.js';

export interface Warning {
  readonly kind: 'leak' | 'never filled' | 'never drained' | 'not plain data';
  /** What a net's `silence` calls it. */
  readonly name: string;
  readonly place: string;
  readonly message: string;
}

export interface Finding extends Pick<Warning, 'kind' | 'message'> {
  readonly place: PlaceModel;
  /** For a leak: the transition that drops the token. */
  readonly transition?: TransitionModel;
}

export function warningsOf(model: Model, deep: boolean): { warnings: Warning[]; silenced: Warning[] } {
  const all = [...leaksOf(model, deep), ...unfilled(model), ...undrained(model), ...unstorable(model)];
  const silenced = new Set(
    model.silenced.flatMap(({ net, name }) => {
      const own = all.filter(({ place, transition }) => (transition ?? place).net === net);
      const named = own.filter((finding) => nameOf(finding) === name);
      if (named.length > 0) return named;
      const others = own.length > 0 ? `, or use one of: ${quoted([...new Set(own.map(nameOf))])}` : '';
      return refuse(`Net '${net}' silences '${name}', and has no such warning. Remove it from silence${others}.`);
    }),
  );
  return {
    warnings: all.filter((finding) => !silenced.has(finding)).map(warningFor),
    silenced: all.filter((finding) => silenced.has(finding)).map(warningFor),
  };
}

/** It uses the names that the net itself gave, so that a `silence` still fits once the net is composed with others. */
function nameOf({ kind, place, transition }: Finding): string {
  return `${kind}: ${place.ownName}${transition ? ` in ${transition.ownName}` : ''}`;
}

function warningFor(finding: Finding): Warning {
  return { kind: finding.kind, name: nameOf(finding), place: finding.place.name, message: finding.message };
}

function unstorable({ places }: Model): Finding[] {
  return places.flatMap((place) =>
    unstorableIn(place.name, place.colour).map((message): Finding => ({ kind: 'not plain data', place, message })),
  );
}

/** Places that never get a token, including those that only transitions which can never fire would fill. */
function unfilled({ places, transitions, initial }: Model): Finding[] {
  const seeded = initial.flatMap(({ place, values }) => (values.length > 0 ? place : []));
  const withDefaults = places.flatMap((place) => (place.defaults ? [place, place.defaults.register] : []));
  const filled = new Set([...places.filter(({ input, external }) => input || external), ...seeded, ...withDefaults]);
  const needs = ({ arcs }: TransitionModel) =>
    arcs
      .filter((arc) => !isComputed(arc) && !(arc.count?.kind === 'fixed' && arc.count.size === 0))
      .map(({ place }) => place);
  for (let size = -1; size < filled.size; ) {
    size = filled.size;
    for (const transition of transitions.filter((each) => needs(each).every((place) => filled.has(place)))) {
      for (const { place } of transition.outcomes.flatMap(({ arcs }) => arcs)) filled.add(place);
      for (const place of sidePutsOf(transition)) filled.add(place);
    }
  }
  return places
    .filter((place) => !filled.has(place))
    .map((place) => {
      const starved = transitions.filter((each) => needs(each).includes(place)).map(({ name }) => name);
      const so = starved.length > 0 ? `, so ${quoted(starved)} can never fire` : '';
      const message = `'${place.name}' is never filled${so}. Put it among the net's inputs, or give it initial tokens.`;
      return { kind: 'never filled', place, message };
    });
}

function undrained({ places, transitions }: Model): Finding[] {
  return places.flatMap((place) => {
    const grows = place.input || transitions.some(({ fills }) => fills.includes(place));
    const arcs = transitions.flatMap((each) => each.arcs).filter((arc) => arc.place === place);
    // A place that is tested or read is a record, and is meant to keep its tokens.
    const kept = (place.tested || arcs.length > 0) && place.capacity === Infinity;
    if (!grows || kept || place.archive || place.output || place.external || arcs.some(({ kind }) => kind === 'take'))
      return [];
    const so =
      place.capacity < Infinity
        ? 'its producers stop for good once it is full'
        : `it grows ${place.disk ? 'on disk' : 'in memory'}`;
    const message = `'${place.name}' is never drained, so ${so}. Take from it, make it an archive, or put it among the outputs.`;
    return { kind: 'never drained', place, message };
  });
}
