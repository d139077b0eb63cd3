/** A run's measures as a report. */
import type { Model, TransitionModel } from '../../net/model.js';
import { takesOf } from '../../net/roles.js';
import type { Measures, PlaceMeasure } from './measures.js';
import { rounded, type Spread } from './statistics.js';

export interface Bottleneck {
  /** A place, or the transition whose `concurrency` it is. */
  readonly name: string;
  readonly kind: 'place' | 'key' | 'concurrency';
  readonly utilisation: number;
  /** The transition that it holds back. */
  readonly transition: string;
  readonly text: string;
}

export interface Figures {
  /** Finished firings, and tokens present or archived at the end. */
  readonly firings: Record<string, number>;
  readonly places: Record<string, number>;
  /** Firings a virtual second. */
  readonly throughput: Record<string, number>;
  /** By place that was taken from: milliseconds from when a token could be taken until it was. */
  readonly waiting: Record<string, Spread>;
  /** By place: the share of its tokens' time for which they were locked, delayed, or away as a lease. */
  readonly utilisation: Record<string, number>;
  readonly tokens: Record<string, { readonly mean: number; readonly max: number }>;
  /** By transition with an effect. */
  readonly effects: Record<string, { readonly meanRunning: number; readonly ms: Spread | null }>;
  /** By transition that branches. */
  readonly outcomes: Record<string, Record<string, number>>;
  readonly bottleneck: Bottleneck | null;
  /** Means over stretches of time, each named by its end. */
  readonly series: {
    readonly seconds: number[];
    readonly tokens: Record<string, number[]>;
    readonly throughput: Record<string, number[]>;
  };
}

/** Less busy than this, a resource is not what work waits for. */
const LEAST_BOTTLENECK = 0.5;

export function figuresOf(model: Model, measures: Measures, end: number, partitions: number): Figures {
  const per = (amount: number, ms = end) => (ms > 0 ? rounded(amount / ms) : 0);
  const byPlace = <T>(of: (measure: PlaceMeasure) => T | null | false) =>
    named(model.places, ({ index }) => of(measures.places[index]!));
  const byTransition = <T>(of: (measure: Measures['transitions'][number], transition: TransitionModel) => T | false) =>
    named(model.transitions, (transition) => of(measures.transitions[transition.index]!, transition));
  measures.advance(end);
  // The last stretch would otherwise be so short that one firing in it made a spike.
  const samples = [...measures.samples.slice(0, -1), measures.sample(end)];
  const stretches = (of: (sample: (typeof samples)[number]) => number) =>
    samples.map((sample, i) =>
      per(of(sample) - (i > 0 ? of(samples[i - 1]!) : 0), sample.at - (samples[i - 1]?.at ?? 0)),
    );
  return {
    firings: byTransition(({ fired }) => fired),
    places: byPlace(({ present }) => present.value),
    throughput: byTransition(({ fired }) => per(fired * 1000)),
    waiting: byPlace(({ waits }) => waits.spread()),
    utilisation: byPlace((measure) => !measure.place.archive && rounded(utilisationOf(model, measure, end))),
    tokens: byPlace(({ present }) => ({ mean: per(present.areaAt(end)), max: present.most })),
    effects: byTransition(
      ({ running, effects }, { effect }) => !!effect && { meanRunning: per(running.areaAt(end)), ms: effects.spread() },
    ),
    outcomes: byTransition(
      ({ outcomes }, each) => each.definition.branches && named(each.outcomes, (outcome) => outcomes.get(outcome) ?? 0),
    ),
    bottleneck: end > 0 ? bottleneckOf(model, measures, end, partitions) : null,
    series: {
      seconds: samples.map(({ at }) => rounded(at / 1000)),
      tokens: named(model.places, ({ index }) => stretches(({ areas }) => areas[index]!)),
      throughput: named(model.transitions, ({ index }) => stretches(({ fired }) => fired[index]! * 1000)),
    },
  };
}

function named<N extends { readonly name: string }, T>(
  nodes: readonly N[],
  of: (node: N) => T | null | false,
): Record<string, T> {
  return Object.fromEntries(
    nodes.map((node) => [node.name, of(node)]).filter(([, value]) => value !== null && value !== false),
  );
}

/** Whether its first tokens go round: one transition takes them, and another brings them back. */
function isLeased({ transitions }: Model, { place, returned, initial, present }: PlaceMeasure): boolean {
  return !returned && initial > 0 && present.most === initial && transitions.some(({ fills }) => fills.includes(place));
}

function utilisationOf(model: Model, measure: PlaceMeasure, end: number): number {
  const present = measure.present.areaAt(end);
  const all = isLeased(model, measure) ? measure.initial * end : present;
  return all > 0 ? Math.min(1, Math.max(0, 1 - (present - measure.busyMs(end)) / all)) : 0;
}

/** The busiest of the resources and limits of those transitions whose work has waited. */
function bottleneckOf(model: Model, measures: Measures, end: number, partitions: number): Bottleneck | null {
  // Rounding leaves a trace even where nothing has.
  const hasWaited = (measure: PlaceMeasure) => measure.present.areaAt(end) - measure.busyMs(end) > end * 1e-6;
  const candidates = model.transitions.flatMap((transition) => {
    const takes = takesOf(transition).map(({ place }) => measures.places[place.index]!);
    const resources = takes.filter((measure) => measure.returned || isLeased(model, measure));
    const found: Bottleneck[] = [];
    const add = (name: string, kind: Bottleneck['kind'], share: number, what: string) => {
      const utilisation = rounded(Math.min(1, share));
      const text = `${what} is in use ${Math.round(utilisation * 100)}% of the time, and holds back '${transition.name}'.`;
      found.push({ name, kind, utilisation, transition: transition.name, text });
    };
    for (const measure of resources) {
      if (!takes.some((other) => other !== measure && hasWaited(other))) continue;
      const { name } = measure.place;
      const [whole, [key, share]] = [utilisationOf(model, measure, end), busiestKey(measure, end)];
      if (share > whole + 0.1) add(name, 'key', share, `Key ${JSON.stringify(key)} of '${name}'`);
      else add(name, 'place', whole, `'${name}'`);
    }
    const { concurrency } = transition.effect ?? {};
    const { running } = measures.transitions[transition.index]!;
    if (concurrency && takes.some(hasWaited)) {
      const limit = concurrency * (transition.key ? partitions : 1);
      add(transition.name, 'concurrency', running.areaAt(end) / end / limit, `Its concurrency of ${limit}`);
    }
    return found;
  });
  const [busiest] = candidates.sort((a, b) => b.utilisation - a.utilisation);
  return busiest && busiest.utilisation >= LEAST_BOTTLENECK ? busiest : null;
}

function busiestKey({ keys }: PlaceMeasure, end: number): [key: unknown, share: number] {
  let busiest: [unknown, number] = [null, 0];
  for (const [key, { busyMs, most }] of keys ?? [])
    if (busyMs / most / end > busiest[1]) busiest = [key, busyMs / most / end];
  return busiest;
}
