/** Weighted sums of token counts and running firings that no firing changes, over the whole net or within one key. */
import { sidePutsOf, takesOf } from '../../net/arcs.js';
import type { ArcModel, Model, OutputModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { farkas } from './farkas.js';

/** A place stands for its tokens that are not locked, and a transition for its firings that have started and not finished. */
export type Term = PlaceModel | TransitionModel;
/** Each weight is above 0. */
export type Sum = ReadonlyMap<Term, number>;

export interface SumOptions {
  /** Counts within one key. The function says which output arcs put to the firing's own key. */
  readonly keepsKey?: ((arc: OutputModel, transition: TransitionModel) => boolean) | undefined;
  /** Asks only that no firing raises the sum, which is enough for an upper bound. */
  readonly mayFall?: boolean;
}

export function sumsOf(model: Model, options: SumOptions = {}): { sums: Sum[]; complete: boolean } {
  // An update arc changes what these hold without taking or putting (S19).
  const updated = new Set(model.places.flatMap((place) => (place.defaults ? [place, place.defaults.register] : [])));
  const events = model.transitions.flatMap((transition) => eventsOf(transition, options));
  const terms = [
    ...model.places.filter((place) => !updated.has(place)),
    ...model.transitions.filter(({ effect }) => effect),
  ].filter((term) => !(options.keepsKey && term.key === undefined));
  const changes = terms.map((term) => events.map((event) => event.get(term) ?? 0));
  // A slack variable for each event takes up what the sum loses in it, which turns "does not rise" into "is constant".
  if (options.mayFall) changes.push(...events.map((_, i) => events.map((_, j) => Number(i === j))));
  const rows = changes
    .map((row, i) => ({ weights: changes.map((_, j) => Number(i === j)), changes: row, support: 1n << BigInt(i) }))
    .filter(({ changes }) => !changes.some(Number.isNaN));
  const { solved, complete } = farkas(rows, events.length);
  const sums = solved.map(
    ({ weights }) => new Map(terms.flatMap((term, i) => (weights[i]! > 0 ? [[term, weights[i]!] as const] : []))),
  );
  return { sums, complete };
}

/** What each start, finish or whole firing does to the counts. NaN where only the data can tell. */
function eventsOf(transition: TransitionModel, { keepsKey, mayFall }: SumOptions): Map<Term, number>[] {
  const add = (event: Map<Term, number>, term: Term, change: number) =>
    event.set(term, (event.get(term) ?? 0) + change);
  const start = new Map<Term, number>();
  for (const arc of takesOf(transition)) {
    const taken = keepsKey && arc.remote ? Number.NaN : sizeOf(arc);
    // To take an unknown number, or from an unknown key, can only lower a sum. So an upper bound may count it as none.
    add(start, arc.place, mayFall && Number.isNaN(taken) ? 0 : -taken);
  }
  for (const place of sidePutsOf(transition)) add(start, place, Number.NaN);
  const finishes = transition.outcomes.map(({ arcs }) => {
    const finish = new Map<Term, number>(transition.effect ? [[transition, -1]] : start);
    for (const arc of arcs) {
      const put = arc.many ? (arc.count ?? Number.NaN) : 1;
      add(finish, arc.place, keepsKey && put !== 0 && !keepsKey(arc, transition) ? Number.NaN : put);
    }
    return finish;
  });
  return transition.effect ? [start.set(transition, 1), ...finishes] : finishes;
}

/** NaN if only the data can tell. */
export function sizeOf({ count }: ArcModel): number {
  return !count ? 1 : count.kind === 'fixed' ? count.size : Number.NaN;
}

export function isPlace(term: Term): term is PlaceModel {
  return 'colour' in term;
}

export function placesIn(sum: Sum): PlaceModel[] {
  return [...sum.keys()].filter(isPlace);
}

export function textOf(sum: Sum): string {
  return Array.from(sum, ([term, weight]) => `${weight > 1 ? `${weight} × ` : ''}${nameOf(term)}`).join(' + ');
}

export function weightsOf(sum: Sum): Record<string, number> {
  return Object.fromEntries(Array.from(sum, ([term, weight]) => [nameOf(term), weight]));
}

function nameOf(term: Term): string {
  return isPlace(term) ? term.name : `running ${term.name}`;
}
