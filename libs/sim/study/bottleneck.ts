/** How busy each place was, and what held the work back. */

import { takesOf } from '../../net/arcs.js';
import type { Model, TransitionModel } from '../../net/model.js';
import type { Measures, PlaceMeasure } from './measures.js';
import { rounded } from './statistics.js';

export interface Bottleneck {
  /** A place, or the transition whose `concurrency` it is. */
  readonly name: string;
  readonly kind: 'place' | 'key' | 'concurrency' | 'capacity';
  readonly utilisation: number;
  /** The transition that it holds back. */
  readonly transition: string;
  readonly text: string;
}

/** A resource that is busy for less than this share of the time is never named as the bottleneck. */
const MIN_SHARE = 0.5;
/** A full place ranks no higher than this. If a resource is busier, that is why the place fills, whatever its capacity. */
const SATURATED = 0.9;
/** A place counts as waiting only if this many tokens waited there on average. Loans and commits alone make a few wait. */
const MIN_WAITING = 0.2;

/** Whether its initial tokens circulate as a resource: one transition takes them, and another brings them back. */
function circulates({ transitions }: Model, { place, returned, initial, present }: PlaceMeasure): boolean {
  return !returned && initial > 0 && present.max === initial && transitions.some(({ fills }) => fills.includes(place));
}

export function utilisationOf(model: Model, measure: PlaceMeasure, end: number): number {
  const present = measure.present.areaAt(end);
  const all = circulates(model, measure) ? measure.initial * end : present;
  return all > 0 ? Math.min(1, Math.max(0, 1 - (present - measure.busyMs(end)) / all)) : 0;
}

export function bottleneckOf(model: Model, measures: Measures, end: number, partitions: number): Bottleneck | null {
  const candidates = model.transitions.flatMap((transition) => limitsOn(transition, model, measures, end, partitions));
  const rank = ({ kind, utilisation }: Bottleneck) =>
    kind === 'capacity' ? Math.min(utilisation, SATURATED) : utilisation;
  const busy = candidates.filter(({ utilisation }) => utilisation >= MIN_SHARE);
  const fired = new Map(model.transitions.map(({ name, index }) => [name, measures.transitions[index]!.fired]));
  const background = new Set(model.places.flatMap(({ name, background }) => (background ? name : [])));
  // A timer is delayed all the time by design, so it would always be the busiest. A rate limit may be in a background
  // place too, so the two are told apart by how often the transition that they hold back has fired.
  const isTimer = ({ name, kind, transition }: Bottleneck) =>
    (kind === 'place' || kind === 'key') &&
    background.has(name) &&
    busy.some((other) => fired.get(other.transition)! > fired.get(transition)!);
  return busy.filter((each) => !isTimer(each)).sort((a, b) => rank(b) - rank(a))[0] ?? null;
}

/** The candidates for a bottleneck: everything that the transition's waiting tokens may have waited for. */
function limitsOn(
  transition: TransitionModel,
  model: Model,
  measures: Measures,
  end: number,
  partitions: number,
): Bottleneck[] {
  const takes = takesOf(transition).map(({ place }) => measures.places[place.index]!);
  const waited = takes.filter((measure) => measure.present.areaAt(end) - measure.busyMs(end) > end * MIN_WAITING);
  const found: Bottleneck[] = [];
  const add = (name: string, kind: Bottleneck['kind'], share: number, what: string) => {
    const utilisation = rounded(Math.min(1, share));
    const text = `${what} ${Math.round(utilisation * 100)}% of the time, and holds back '${transition.name}'.`;
    found.push({ name, kind, utilisation, transition: transition.name, text });
  };
  for (const measure of takes.filter((each) => each.returned || circulates(model, each))) {
    // What a timer's transition always puts back, such as a total that it resets, is not work that waits for the timer.
    if (!waited.some((other) => other !== measure && !(measure.place.background && other.returned))) continue;
    const { name } = measure.place;
    const whole = utilisationOf(model, measure, end);
    const [key, share] = busiestKey(measure, end);
    if (share > whole + 0.1) add(name, 'key', share, `Key ${JSON.stringify(key)} of '${name}' is in use`);
    else add(name, 'place', whole, `'${name}' is in use`);
  }
  if (waited.length === 0) return found;
  for (const { place, use, joins } of transition.uses) {
    const name = use?.name ?? place.name;
    add(
      name,
      'place',
      measures.places[place.index]!.closed.areaAt(end) / end,
      `'${name}' is used up${joins.length > 0 ? ' for some key' : ''}`,
    );
  }
  for (const { name, index, capacity } of transition.fills.filter((place) => place.capacity < Infinity)) {
    add(
      name,
      'capacity',
      measures.places[index]!.full.areaAt(end) / end,
      `'${name}', with its capacity of ${capacity}, is full`,
    );
  }
  for (const step of transition.steps) {
    // A place that only grows is a record, and no resource.
    if (step.kind !== 'unless' || !model.transitions.flatMap(takesOf).some(({ place }) => place === step.place))
      continue;
    const { present } = measures.places[step.place.index]!;
    const share = present.areaAt(end) / end / Math.max(1, present.max);
    add(step.place.name, 'place', share, `'${step.place.name}', which an unless arc tests, is occupied`);
  }
  const { concurrency } = transition.effect ?? {};
  if (concurrency) {
    const running = measures.transitions[transition.index]!.running.areaAt(end) / end;
    const share = running / (concurrency * (transition.key ? partitions : 1));
    add(transition.name, 'concurrency', share, `The concurrency of ${concurrency} is in use`);
  }
  return found;
}

function busiestKey({ keys }: PlaceMeasure, end: number): [key: unknown, share: number] {
  let busiest: [unknown, number] = [null, 0];
  for (const [key, { busyMs, max }] of keys ?? [])
    if (busyMs / max / end > busiest[1]) busiest = [key, busyMs / max / end];
  return busiest;
}
