/** Place invariants: weighted counts of tokens that no firing changes, whatever its data. */

import { sidePutsOf, takesOf } from '../../net/arcs.js';
import { quoted } from '../../net/checks.js';
import type { Model, PlaceModel } from '../../net/model.js';

export interface PlaceInvariant {
  readonly text: string;
  /** By place, and by `running TRANSITION`. */
  readonly weights: Readonly<Record<string, number>>;
}

/** A weighted sum of counts, and how each event changes it. */
interface Row {
  readonly weights: readonly number[];
  readonly changes: readonly number[];
  /** A bit for each weight that is not 0. */
  readonly support: bigint;
}

/** A net can have exponentially many invariants, so the search keeps only this many rows. */
const MAX_ROWS = 500;

export function invariantsOf(model: Model): { invariants: PlaceInvariant[]; complete: boolean } {
  const { places } = model;
  const effectful = model.transitions.filter(({ effect }) => effect);
  const names = [...places.map(({ name }) => name), ...effectful.map(({ name }) => `running ${name}`)];
  /** What each start, finish or whole firing does to the counts. NaN where only the data can tell. */
  const events = model.transitions.flatMap((transition) => {
    const start = names.map(() => 0);
    for (const { place, count } of takesOf(transition))
      start[place.index]! -= !count ? 1 : count.kind === 'fixed' ? count.size : Number.NaN;
    for (const { index } of sidePutsOf(transition)) start[index] = Number.NaN;
    const running = transition.effect ? places.length + effectful.indexOf(transition) : -1;
    const finishes = transition.outcomes.map(({ arcs }) => {
      const finish = transition.effect ? names.map((_, i) => (i === running ? -1 : 0)) : [...start];
      for (const { place, many, count } of arcs) finish[place.index]! += many ? (count ?? Number.NaN) : 1;
      return finish;
    });
    return transition.effect ? [start.with(running, 1), ...finishes] : finishes;
  });
  const rows = names
    .map((_, i) => ({
      weights: names.map((_, j) => Number(i === j)),
      changes: events.map((event) => event[i]!),
      support: 1n << BigInt(i),
    }))
    .filter(({ changes }) => !changes.some(Number.isNaN));
  const { solved, complete } = farkas(rows, events.length);
  // A place that nothing takes from or puts to is constant, which nobody needs to be told.
  const touched = (i: number) => model.transitions.some((each) => takesOf(each).some(({ place }) => place.index === i));
  const invariants = solved
    .filter(({ weights }) => weights.some((weight, i) => weight > 0 && touched(i)))
    .map(({ weights }) => {
      const terms = names.flatMap((name, i) => (weights[i]! > 0 ? [[name, weights[i]!] as const] : []));
      const sum = terms.map(([name, weight]) => (weight > 1 ? `${weight} × ${name}` : name)).join(' + ');
      const text = `${sum} is constant${exceptions(places.filter(({ index }) => weights[index]! > 0))}`;
      return { text, weights: Object.fromEntries(terms) };
    });
  return { invariants, complete };
}

function exceptions(places: readonly PlaceModel[]): string {
  const those = (what: string, test: (place: PlaceModel) => unknown) =>
    places.some(test) ? `${what} ${quoted(places.filter(test).map(({ name }) => name))}` : [];
  const all = [
    those('outside puts to', ({ input, external }) => input || external),
    those('outside takes from', ({ output, external }) => output || external),
    those('tokens absorbed by', ({ identity }) => identity),
  ].flat();
  return all.length > 0 ? `, but for ${all.join(' and ')}` : '';
}

/**
 * Farkas's method: eliminates each event in turn, by adding pairs of rows in which it has opposite signs. Only rows of
 * minimal support are kept.
 */
function farkas(first: readonly Row[], events: number): { solved: readonly Row[]; complete: boolean } {
  let rows = first;
  let complete = true;
  for (const left = new Set(Array.from({ length: events }, (_, i) => i)); left.size > 0; ) {
    const signed = (event: number, sign: number) => rows.filter(({ changes }) => Math.sign(changes[event]!) === sign);
    const pairs = new Map([...left].map((event) => [event, signed(event, 1).length * signed(event, -1).length]));
    const event = [...left].reduce((a, b) => (pairs.get(b)! < pairs.get(a)! ? b : a));
    left.delete(event);
    const kept = signed(event, 0);
    const ups = signed(event, 1);
    const downs = signed(event, -1);
    const sums = ups.flatMap((up) => downs.map((down) => ({ up, down, support: up.support | down.support })));
    // Sorting by value puts each support before its supersets, so minimal ones are met first.
    for (const { up, down, support } of sums.sort((a, b) => (a.support < b.support ? -1 : 1))) {
      if (kept.some((row) => (row.support & support) === row.support)) continue;
      const row = kept.length < Math.max(MAX_ROWS, first.length) ? eliminate(up, down, event) : undefined;
      if (row) kept.push(row);
      else complete = false;
      if (!row) break;
    }
    rows = kept;
  }
  return { solved: rows, complete };
}

/** The weighted sum of two rows that the event does not change. Undefined if its numbers grow too large to be exact. */
function eliminate(up: Row, down: Row, event: number): Row | undefined {
  const add = (part: 'weights' | 'changes') =>
    up[part].map((a, i) => a * -down.changes[event]! + down[part][i]! * up.changes[event]!);
  const weights = add('weights');
  const changes = add('changes');
  if ([...weights, ...changes].some((number) => Math.abs(number) > 2 ** 26)) return undefined;
  const divisor = weights.reduce(gcd);
  const divided = (numbers: number[]) => numbers.map((number) => number / divisor + 0);
  return { weights: divided(weights), changes: divided(changes), support: up.support | down.support };
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}
