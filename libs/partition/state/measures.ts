import type { Marking } from '../../engine/marking.js';
import type { Model, OutcomeModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { copyOf, type Histogram, newHistogram, observe } from './histogram.js';

/** Tokens are looked at in order of arrival, so the oldest is among the first unless all of those are delayed. */
const MAX_LOOKED_AT = 256;

export interface TransitionMeasures {
  readonly transitions: readonly {
    readonly name: string;
    readonly running: number;
    readonly outcomes: readonly { readonly name: string; readonly count: number }[];
    /** By `ok`, or the kind of failure. */
    readonly effects: readonly (Histogram & { readonly result: string })[];
  }[];
  /** For how long each place's oldest token has been available. */
  readonly oldest: readonly { readonly place: string; readonly ms: number }[];
}

/** What has happened since this owner started. None of it is stored. */
export class Measures {
  private readonly outcomes: readonly number[][];
  /** By transition, and then `ok` or the kind of failure. */
  private readonly effects: readonly Map<string, Histogram>[];

  constructor(
    private readonly model: Model,
    private readonly marking: Marking,
  ) {
    this.outcomes = model.transitions.map(({ outcomes }) => outcomes.map(() => 0));
    this.effects = model.transitions.map(() => new Map());
  }

  fired({ index, outcomes }: TransitionModel, outcome: OutcomeModel): void {
    ((this.outcomes[index] as number[])[outcomes.indexOf(outcome)] as number)++;
  }

  effectEnded({ index }: TransitionModel, result: string, ms: number): void {
    const byResult = this.effects[index] as Map<string, Histogram>;
    if (!byResult.has(result)) byResult.set(result, newHistogram());
    observe(byResult.get(result) as Histogram, ms);
  }

  report(runningOf: (transition: TransitionModel) => number): TransitionMeasures {
    return {
      transitions: this.model.transitions.map((transition) => {
        const { name, index, outcomes, definition } = transition;
        return {
          name,
          running: runningOf(transition),
          outcomes: outcomes.map((outcome, i) => ({
            name: definition.branches ? outcome.name : 'put',
            count: this.outcomes[index]?.[i] ?? 0,
          })),
          effects: Array.from(this.effects[index] ?? [], ([result, times]) => ({ result, ...copyOf(times) })),
        };
      }),
      oldest: this.model.places.flatMap((place) => (place.archive ? [] : { place: place.name, ms: this.ageIn(place) })),
    };
  }

  private ageIn(place: PlaceModel): number {
    const { now } = this.marking;
    let oldest = now;
    let looked = 0;
    for (const { at } of this.marking.tokensFrom(place, 0)) {
      oldest = Math.min(oldest, at);
      if (++looked === MAX_LOOKED_AT) break;
    }
    return Math.round(now - oldest);
  }
}
