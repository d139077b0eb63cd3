/** How much fired, how long tokens waited, and how busy each place was. Times are milliseconds from the start. */
import type { Token } from '../../engine/token.js';
import type { Model, OutcomeModel, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import { putsTo, takesOf } from '../../net/roles.js';
import type { Running } from './mirror.js';
import { Histogram, Level } from './statistics.js';

const LEAST_SAMPLES = 25;

export class PlaceMeasure {
  readonly present = new Level();
  readonly locked = new Level();
  /** From when a token could first be taken until it was. */
  readonly waits = new Histogram();
  /** For a keyed resource, by key: for how long its tokens were locked or delayed, and how many it has had at once. */
  readonly keys: Map<unknown, { busyMs: number; tokens: number; most: number }> | undefined;
  initial = 0;
  private delayedMs = 0;
  /** When delays end. Those that have are dropped from time to time. */
  private delayEnds: number[] = [];
  private pruneAt = 1024;

  constructor(
    readonly place: PlaceModel,
    /** A transition takes from it, and puts back whatever happens. */
    readonly returned: boolean,
  ) {
    this.keys = returned && place.key !== undefined ? new Map() : undefined;
  }

  /** A negative time is for a delay that an `early` arc has cut short. */
  delay(ms: number, at: number): void {
    this.delayedMs += ms;
    if (this.delayEnds.push(ms < 0 ? ms - at : at + ms) < this.pruneAt) return;
    this.delayEnds = this.delayEnds.filter((end) => Math.abs(end) > at);
    this.pruneAt = 1024 + 2 * this.delayEnds.length;
  }

  ofKey(value: Value, tokens: number, busyMs: number): void {
    const key = value[this.place.key!];
    const measure = this.keys!.get(key) ?? { busyMs: 0, tokens: 0, most: 0 };
    if (measure.most === 0) this.keys!.set(key, measure);
    measure.busyMs += busyMs;
    measure.tokens += tokens;
    measure.most = Math.max(measure.most, measure.tokens);
  }

  /** Summed over its tokens: for how long they were locked or delayed. */
  busyMs(end: number): number {
    const beyond = this.delayEnds.reduce((sum, each) => sum + Math.sign(each) * Math.max(0, Math.abs(each) - end), 0);
    return this.locked.areaAt(end) + this.delayedMs - beyond;
  }
}

export class TransitionMeasure {
  readonly running = new Level();
  readonly effects = new Histogram();
  readonly outcomes = new Map<OutcomeModel, number>();
  fired = 0;
}

export interface Sample {
  readonly at: number;
  /** By index, since the start. */
  readonly areas: readonly number[];
  readonly fired: readonly number[];
}

export class Measures {
  readonly places: readonly PlaceMeasure[];
  readonly transitions: readonly TransitionMeasure[];
  /** Evenly spaced. They are thinned as time goes on, since nobody knows beforehand how long a run is. */
  samples: Sample[] = [];
  private everyMs = 1;
  private at = 0;
  private begun = false;

  constructor({ places, transitions }: Model) {
    const returns = (transition: TransitionModel, place: PlaceModel) =>
      takesOf(transition).some((arc) => arc.place === place) &&
      transition.outcomes.every((outcome) => putsTo(outcome, place));
    this.places = places.map(
      (place) =>
        new PlaceMeasure(
          place,
          transitions.some((each) => returns(each, place)),
        ),
    );
    this.transitions = transitions.map(() => new TransitionMeasure());
  }

  advance(at: number): void {
    while ((this.samples.length + 1) * this.everyMs < at) {
      this.samples.push(this.sample((this.samples.length + 1) * this.everyMs));
      if (this.samples.length < 2 * LEAST_SAMPLES) continue;
      this.samples = this.samples.filter((_, i) => i % 2 === 1);
      this.everyMs *= 2;
    }
    this.at = at;
  }

  sample(at: number): Sample {
    return {
      at,
      areas: this.places.map(({ present }) => present.areaAt(at)),
      fired: this.transitions.map(({ fired }) => fired),
    };
  }

  put(place: PlaceModel, value: Value, delayMs: number): void {
    const measure = this.places[place.index]!;
    measure.present.change(1, this.at);
    if (!this.begun) measure.initial++;
    if (delayMs > 0 && !place.archive) measure.delay(delayMs, this.at);
    if (measure.keys) measure.ofKey(value, 1, delayMs);
  }

  started(transition: TransitionModel, taken: readonly Token[], now: number): void {
    this.begun = true;
    this.transitions[transition.index]!.running.change(1, this.at);
    for (const { place, at } of taken) {
      const measure = this.places[place.index]!;
      measure.locked.change(1, this.at);
      measure.waits.add(Math.max(0, now - at));
      if (at > now) measure.delay(now - at, this.at);
    }
  }

  finished({ transition, taken, since }: Running, outcome: OutcomeModel): void {
    const { at } = this;
    const own = this.transitions[transition.index]!;
    own.running.change(-1, at);
    own.fired++;
    own.outcomes.set(outcome, (own.outcomes.get(outcome) ?? 0) + 1);
    if (transition.effect) own.effects.add(at - since);
    for (const { place, value } of taken) {
      const measure = this.places[place.index]!;
      measure.locked.change(-1, at);
      measure.present.change(-1, at);
      if (measure.keys) measure.ofKey(value, -1, at - since);
    }
  }

  /** Its tokens stay locked. */
  failed(transition: TransitionModel): void {
    this.transitions[transition.index]!.running.change(-1, this.at);
  }
}
