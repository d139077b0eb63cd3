/** How much fired, how long tokens waited, and how busy each place was. Times are milliseconds from the start. */
import { fitsConstants } from '../../engine/join-key.js';
import type { Token } from '../../engine/token.js';
import { putsTo, takesOf } from '../../net/arcs.js';
import type { ArcModel, Model, OutcomeModel, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import { isKeyed } from '../../partition/routing/directory.js';
import type { RunningFiring } from './global-marking.js';
import { Gauge, Histogram } from './statistics.js';

const MIN_SAMPLES = 25;

/** For one key: how long its tokens were locked or delayed, how many it has, and the most that it has had at once. */
interface KeyMeasure {
  busyMs: number;
  tokens: number;
  max: number;
}

interface Delay {
  readonly end: number;
  readonly sign: number;
  readonly key: KeyMeasure | undefined;
}

export class PlaceMeasure {
  readonly present = new Gauge();
  readonly locked = new Gauge();
  /** 1 while it is at its capacity, counted over the whole net. */
  readonly full = new Gauge();
  /** For a part's place: 1 while it lets nothing start for some key. */
  readonly closed = new Gauge();
  closedKeys = 0;
  /** From when a token could first be taken until it was. */
  readonly waits = new Histogram();
  /** By key. Kept only for a keyed place whose tokens are `returned`. */
  readonly keys: Map<unknown, KeyMeasure> | undefined;
  initial = 0;
  private delayedMs = 0;
  /** A delay is counted in full when it begins. These are kept so that `close` can subtract what lies beyond the run's end. */
  private delays: Delay[] = [];
  private pruneAt = 1024;

  constructor(
    readonly place: PlaceModel,
    /** Whether it holds a resource: some transition takes a token and always puts it back, directly or through another place. */
    readonly returned: boolean,
    readonly capacity: number,
  ) {
    this.keys = returned && place.key !== undefined ? new Map() : undefined;
  }

  count(by: 1 | -1, at: number): void {
    this.present.change(by, at);
    if (this.present.value === this.capacity - (by < 0 ? 1 : 0)) this.full.change(by, at);
  }

  /** A negative time is for a delay that an `early` arc has cut short. */
  delay(value: Value, ms: number, at: number): void {
    const key = this.keys && this.ofKey(value, 0, ms);
    this.delayedMs += ms;
    if (this.delays.push({ end: at + Math.abs(ms), sign: Math.sign(ms), key }) < this.pruneAt) return;
    this.delays = this.delays.filter(({ end }) => end > at);
    this.pruneAt = 1024 + 2 * this.delays.length;
  }

  ofKey(value: Value, tokens: number, busyMs: number): KeyMeasure {
    const key = value[this.place.key!];
    const measure = this.keys!.get(key) ?? { busyMs: 0, tokens: 0, max: 0 };
    if (measure.max === 0) this.keys!.set(key, measure);
    measure.busyMs += busyMs;
    measure.tokens += tokens;
    measure.max = Math.max(measure.max, measure.tokens);
    return measure;
  }

  isDelayedAt(at: number): boolean {
    return this.delays.reduce((count, { end, sign }) => count + (end > at ? sign : 0), 0) > 0;
  }

  close(at: number): void {
    for (const { end, sign, key } of this.delays.splice(0)) {
      const beyond = sign * Math.max(0, end - at);
      this.delayedMs -= beyond;
      if (key) key.busyMs -= beyond;
    }
  }

  /** After `close`: for how long its tokens were locked or delayed, summed over them. */
  busyMs(end: number): number {
    return this.locked.areaAt(end) + this.delayedMs;
  }
}

export class TransitionMeasure {
  readonly running = new Gauge();
  readonly effects = new Histogram();
  readonly outcomes = new Map<OutcomeModel, number>();
  fired = 0;
}

export interface Sample {
  readonly at: number;
  /** Totals since the start: token-milliseconds by place index, and firings by transition index. */
  readonly areas: readonly number[];
  readonly fired: readonly number[];
}

export class Measures {
  readonly places: readonly PlaceMeasure[];
  readonly transitions: readonly TransitionMeasure[];
  /** Evenly spaced. They are thinned as time goes on, since nobody knows beforehand how long a run is. */
  samples: Sample[] = [];
  private readonly partArcs: ReadonlyMap<PlaceModel, ArcModel>;
  private everyMs = 1;
  private at = 0;
  private begun = false;

  constructor({ places, transitions }: Model, partitions: number) {
    const takes = (transition: TransitionModel, place: PlaceModel) =>
      takesOf(transition).some((arc) => arc.place === place);
    const leadsBack = (detour: PlaceModel, place: PlaceModel) =>
      detour.colour === place.colour && transitions.some((each) => takes(each, detour) && each.fills.includes(place));
    const returns = (transition: TransitionModel, place: PlaceModel) =>
      takes(transition, place) &&
      transition.outcomes.some((outcome) => putsTo(outcome, place)) &&
      transition.outcomes.every(
        (outcome) => putsTo(outcome, place) || outcome.arcs.some((arc) => leadsBack(arc.place, place)),
      );
    this.places = places.map(
      (place) =>
        new PlaceMeasure(
          place,
          transitions.some((each) => returns(each, place)),
          place.capacity * (isKeyed(place) && place.key === undefined ? 1 : partitions),
        ),
    );
    this.transitions = transitions.map(() => new TransitionMeasure());
    this.partArcs = new Map(transitions.flatMap(({ uses }) => uses.map((arc) => [arc.place, arc])));
  }

  advance(at: number): void {
    while ((this.samples.length + 1) * this.everyMs < at) {
      this.samples.push(this.sample((this.samples.length + 1) * this.everyMs));
      if (this.samples.length < 2 * MIN_SAMPLES) continue;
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
    measure.count(1, this.at);
    if (!this.begun) measure.initial++;
    if (measure.keys) measure.ofKey(value, 1, 0);
    if (delayMs > 0 && !place.archive) measure.delay(value, delayMs, this.at);
  }

  started(transition: TransitionModel, taken: readonly Token[], now: number): void {
    this.begun = true;
    this.transitions[transition.index]!.running.change(1, this.at);
    for (const { place, value, at } of taken) {
      const measure = this.places[place.index]!;
      measure.locked.change(1, this.at);
      measure.waits.add(Math.max(0, now - at));
      if (at > now) measure.delay(value, now - at, this.at);
    }
  }

  removed(place: PlaceModel): void {
    this.places[place.index]!.count(-1, this.at);
  }

  updated(place: PlaceModel, from: Value, to: Value): void {
    const arc = this.partArcs.get(place);
    if (!arc) return;
    const measure = this.places[place.index]!;
    const wasOpen = measure.closedKeys === 0;
    measure.closedKeys += Number(fitsConstants(arc, from)) - Number(fitsConstants(arc, to));
    if (wasOpen !== (measure.closedKeys === 0)) measure.closed.change(wasOpen ? 1 : -1, this.at);
  }

  waits(firing: RunningFiring, isWaiting: boolean): void {
    const own = this.transitions[firing.transition.index]!;
    own.running.change(isWaiting ? -1 : 1, this.at);
    if (isWaiting) own.effects.add(this.at - (firing.retriedAt ?? firing.since));
    else firing.retriedAt = this.at;
  }

  finished({ transition, taken, since, isWaiting, retriedAt = since }: RunningFiring, outcome: OutcomeModel): void {
    const { at } = this;
    const own = this.transitions[transition.index]!;
    if (!isWaiting) own.running.change(-1, at);
    own.fired++;
    own.outcomes.set(outcome, (own.outcomes.get(outcome) ?? 0) + 1);
    if (transition.effect && !isWaiting) own.effects.add(at - retriedAt);
    for (const { place, value } of taken) {
      const measure = this.places[place.index]!;
      measure.locked.change(-1, at);
      measure.count(-1, at);
      if (measure.keys) measure.ofKey(value, -1, at - since);
    }
  }

  /** For a firing that raised an incident. Its tokens stay locked. */
  failed({ transition, isWaiting }: RunningFiring): void {
    if (!isWaiting) this.transitions[transition.index]!.running.change(-1, this.at);
  }
}
