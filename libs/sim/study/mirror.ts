import { keyOfFields } from '../../engine/join-key.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Whereabouts } from '../../net/situation.js';
import type { Binding } from '../../net/transition.js';

/** What makes two values one token. In one process it is the object; between processes, its data. */
export type Identify = (value: Value) => unknown;

class Bag {
  private readonly values = new Map<unknown, Value>();
  /** How many more than one. */
  private readonly repeats = new Map<unknown, number>();

  constructor(private readonly identify: Identify) {}

  add(value: Value): void {
    const id = this.identify(value);
    const { size } = this.values;
    if (this.values.set(id, value).size === size) this.repeats.set(id, (this.repeats.get(id) ?? 0) + 1);
  }

  delete(value: Value): void {
    const id = this.identify(value);
    const repeats = this.repeats.size > 0 ? this.repeats.get(id) : undefined;
    if (repeats === undefined) {
      if (!this.values.delete(id)) throw new Error('The simulation has lost track of a token');
    } else if (repeats > 1) this.repeats.set(id, repeats - 1);
    else this.repeats.delete(id);
  }

  listIn(list: Value[]): void {
    for (const value of this.values.values()) list.push(value);
    for (const [id, repeats] of this.repeats) for (let n = 0; n < repeats; n++) list.push(this.values.get(id)!);
  }
}

export interface Running {
  readonly transition: TransitionModel;
  readonly binding: Binding;
  readonly taken: readonly { readonly place: PlaceModel; readonly value: Value }[];
  readonly since: number;
}

interface Mirrored {
  readonly free: Bag;
  readonly inTransit: Bag;
  /** Locked by incidents; or for an archive, all its tokens. */
  readonly kept: Value[];
  readonly identities: Set<unknown>;
}

/** The marking of the whole net, as the partitions' steps add up to it. */
export class Mirror implements Whereabouts {
  readonly firings = new Map<string, Running>();
  /** By place index, then by transition index after those: the step at which it last changed. */
  readonly changed: Float64Array;
  step = 0;
  /** Indexes in `changed` of what has been read. */
  reads: number[] = [];
  private readonly places: readonly Mirrored[];

  /** Without `identify` it keeps no values, only what `absorbs` needs. */
  constructor(
    private readonly model: Model,
    private readonly identify: Identify | undefined,
  ) {
    const bag = () => new Bag(identify ?? String);
    this.places = model.places.map(() => ({ free: bag(), inTransit: bag(), kept: [], identities: new Set() }));
    this.changed = new Float64Array(model.places.length + model.transitions.length);
  }

  /** Returns false if it was absorbed (S6). */
  put(place: PlaceModel, value: Value): boolean {
    const { free, kept, identities } = this.touch(place);
    if (place.identity && identities.size === identities.add(keyOfFields(value, place.identity)).size) return false;
    if (this.identify && place.archive) kept.push(value);
    else if (this.identify) free.add(value);
    return true;
  }

  send(place: PlaceModel, value: Value): void {
    if (this.identify) this.touch(place).inTransit.add(value);
  }

  arrive(place: PlaceModel, value: Value): void {
    if (this.identify) this.touch(place).inTransit.delete(value);
  }

  start(id: string, firing: Running): void {
    this.firings.set(id, firing);
    this.changed[this.places.length + firing.transition.index] = this.step;
    if (this.identify) for (const { place, value } of firing.taken) this.touch(place).free.delete(value);
  }

  /** Its tokens are gone, unless an incident keeps them. */
  finish(id: string, incident: boolean): Running {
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
    const values = all || place.archive ? [...kept] : [];
    this.reads.push(place.index);
    free.listIn(values);
    if (!all) return values;
    inTransit.listIn(values);
    for (const { taken } of this.firings.values())
      for (const token of taken) if (token.place === place) values.push(token.value);
    return values;
  }

  running(transition: TransitionModel): Binding[] {
    const bindings: Binding[] = [];
    this.reads.push(this.model.places.length + transition.index);
    for (const firing of this.firings.values()) if (firing.transition === transition) bindings.push(firing.binding);
    return bindings;
  }

  private touch({ index }: PlaceModel): Mirrored {
    this.changed[index] = this.step;
    return this.places[index]!;
  }
}
