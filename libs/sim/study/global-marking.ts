import { keyOfFields } from '../../engine/join-key.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { MarkingSource } from '../../net/scenarios/marking-checker.js';
import type { Binding } from '../../net/transition.js';

/** Gives equal results for the same token: the object itself on one partition, and a fingerprint of its data on several. */
export type Identify = (value: Value) => unknown;

/** Removals are applied once there are this many, plus `BACKLOG_PER_TOKEN` for each token that is left. */
const MIN_BACKLOG = 1024;
const BACKLOG_PER_TOKEN = 16;

/** A multiset that puts off removals until it is read. Most places empty before anyone reads them, and so skip that work. */
class LazyMultiset {
  private values: Value[] = [];
  private removed: Value[] = [];

  constructor(private readonly identify: Identify) {}

  add(value: Value): void {
    this.values.push(value);
  }

  delete(value: Value): void {
    const { values, removed } = this;
    if (removed.push(value) === values.length) {
      this.values = [];
      this.removed = [];
    } else if (removed.length > MIN_BACKLOG + BACKLOG_PER_TOKEN * (values.length - removed.length)) this.list();
  }

  /** Applies the removals. The caller must not keep or change the list. */
  list(): readonly Value[] {
    const { values, removed, identify } = this;
    if (removed.length === 0) return values;
    this.removed = [];
    const only = removed.length === 1 ? values.indexOf(removed[0]!) : -1;
    if (only >= 0) {
      values.splice(only, 1);
      return values;
    }
    const counts = new Map<unknown, number>();
    for (const id of removed.map(identify)) counts.set(id, (counts.get(id) ?? 0) + 1);
    this.values = values.filter((value) => {
      const id = identify(value);
      const count = counts.get(id);
      return !(count && counts.set(id, count - 1));
    });
    if (this.values.length !== values.length - removed.length)
      throw new Error('The simulation has lost track of a token');
    return this.values;
  }
}

export interface RunningFiring {
  readonly transition: TransitionModel;
  readonly binding: Binding;
  readonly taken: readonly { readonly place: PlaceModel; readonly value: Value }[];
  readonly since: number;
  /** Between two tries. */
  isWaiting?: boolean;
  /** When its last try began, if that is not its first. */
  retriedAt?: number;
}

interface PlaceContents {
  readonly free: LazyMultiset;
  readonly inTransit: LazyMultiset;
  /** Locked by incidents. */
  readonly kept: Value[];
  readonly identities: Set<unknown>;
}

/** The marking of the whole net, rebuilt from the steps of all its partitions, for the invariants to read. */
export class GlobalMarking implements MarkingSource {
  readonly firings = new Map<string, RunningFiring>();
  /** By place index, then by transition index after those: the step at which it last changed. */
  readonly changed: Float64Array;
  step = 0;
  /** Indexes in `changed` of what has been read. */
  reads: number[] = [];
  private readonly places: readonly PlaceContents[];

  /** Without `identify` it keeps no values, only the identities that `put` needs to detect absorption. */
  constructor(
    private readonly model: Model,
    private readonly identify: Identify | undefined,
  ) {
    const bag = () => new LazyMultiset(identify ?? String);
    this.places = model.places.map(() => ({ free: bag(), inTransit: bag(), kept: [], identities: new Set() }));
    this.changed = new Float64Array(model.places.length + model.transitions.length);
  }

  /** Returns false if it was absorbed (S6). */
  put(place: PlaceModel, value: Value): boolean {
    const { free, identities } = this.touch(place);
    if (place.identity && identities.size === identities.add(keyOfFields(value, place.identity)).size) return false;
    if (this.identify) free.add(value);
    return true;
  }

  remove(place: PlaceModel, value: Value): void {
    if (this.identify) this.touch(place).free.delete(value);
  }

  setWaiting(id: string, isWaiting: boolean): RunningFiring {
    const firing = Object.assign(this.firings.get(id)!, { isWaiting });
    this.changed[this.places.length + firing.transition.index] = this.step;
    return firing;
  }

  send(place: PlaceModel, value: Value): void {
    if (this.identify) this.touch(place).inTransit.add(value);
  }

  arrive(place: PlaceModel, value: Value): void {
    if (this.identify) this.touch(place).inTransit.delete(value);
  }

  start(id: string, firing: RunningFiring): void {
    this.firings.set(id, firing);
    this.changed[this.places.length + firing.transition.index] = this.step;
    if (this.identify) for (const { place, value } of firing.taken) this.touch(place).free.delete(value);
  }

  /** Its tokens are gone, unless an incident keeps them. */
  finish(id: string, incident: boolean): RunningFiring {
    const firing = this.firings.get(id)!;
    this.firings.delete(id);
    this.changed[this.places.length + firing.transition.index] = this.step;
    for (const { place, value } of firing.taken) {
      const { kept, identities } = this.touch(place);
      if (incident) kept.push(value);
      else if (place.identity) identities.delete(keyOfFields(value, place.identity));
    }
    return firing;
  }

  tokens(place: PlaceModel, all: boolean): Value[] {
    const { free, inTransit, kept } = this.places[place.index]!;
    const values = free.list().slice();
    this.reads.push(place.index);
    if (!all) return values;
    for (const value of kept) values.push(value);
    for (const value of inTransit.list()) values.push(value);
    for (const { taken } of this.firings.values())
      for (const token of taken) if (token.place === place) values.push(token.value);
    return values;
  }

  running(transition: TransitionModel): Binding[] {
    const bindings: Binding[] = [];
    this.reads.push(this.model.places.length + transition.index);
    for (const firing of this.firings.values())
      if (firing.transition === transition && !firing.isWaiting) bindings.push(firing.binding);
    return bindings;
  }

  private touch({ index }: PlaceModel): PlaceContents {
    this.changed[index] = this.step;
    return this.places[index]!;
  }
}
