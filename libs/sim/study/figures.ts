/** A run's measures as a report. */
import type { Model, TransitionModel } from '../../net/model.js';
import { type Bottleneck, bottleneckOf, utilisationOf } from './bottleneck.js';
import type { Measures, PlaceMeasure } from './measures.js';
import { type Distribution, rounded } from './statistics.js';

export interface Figures {
  /** Finished firings, and tokens present or archived at the end. */
  readonly firings: Record<string, number>;
  readonly places: Record<string, number>;
  /** Firings per virtual second. */
  readonly throughput: Record<string, number>;
  /** By place that was taken from: milliseconds from when a token could be taken until it was. */
  readonly waiting: Record<string, Distribution>;
  /** By place: the share of its tokens' time for which they were locked, delayed, or taken and not yet brought back. */
  readonly utilisation: Record<string, number>;
  readonly tokens: Record<string, { readonly mean: number; readonly max: number }>;
  /** By transition with an effect. */
  readonly effects: Record<string, { readonly meanRunning: number; readonly ms: Distribution | null }>;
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

export function figuresOf(model: Model, measures: Measures, end: number, partitions: number): Figures {
  const per = (amount: number, ms = end) => (ms > 0 ? rounded(amount / ms) : 0);
  const byPlace = <T>(of: (measure: PlaceMeasure) => T | null | false) =>
    named(model.places, ({ index }) => of(measures.places[index]!));
  const byTransition = <T>(of: (measure: Measures['transitions'][number], transition: TransitionModel) => T | false) =>
    named(model.transitions, (transition) => of(measures.transitions[transition.index]!, transition));
  measures.advance(end);
  for (const place of measures.places) place.close(end);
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
    waiting: byPlace(({ waits }) => waits.distribution()),
    utilisation: byPlace((measure) => !measure.place.archive && rounded(utilisationOf(model, measure, end))),
    tokens: byPlace(({ present }) => ({ mean: per(present.areaAt(end)), max: present.max })),
    effects: byTransition(
      ({ running, effects }, { effect }) =>
        !!effect && { meanRunning: per(running.areaAt(end)), ms: effects.distribution() },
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
