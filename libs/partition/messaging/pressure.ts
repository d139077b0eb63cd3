import type { Engine } from '../../engine/engine.js';
import type { Model, PlaceModel, TransitionModel } from '../../net/model.js';
import type { Lanes } from './lanes.js';
import type { Link } from './link.js';
import type { Links } from './links.js';

/** Where a share came from, so that back pressure can reach it. */
export interface Source {
  readonly link?: Link;
  readonly feeder?: TransitionModel | undefined;
}

/**
 * Back pressure (S16). It holds the transitions that put to a full place or to a congested link. It never stops the
 * link itself, or a loan that is being returned would wait behind the blocked puts, perhaps for ever.
 */
export class Pressure {
  /** By place index: the peers that have said that it is full. */
  private readonly fullAt: readonly Set<Link>[];
  /** The peers that were told that a place is full here. Only those that put to it are told. */
  private readonly told = new Map<PlaceModel, Set<Link>>();
  /** The peers whose lanes are at their limit. */
  private readonly crowdedAt = new Set<Link>();
  /** While this partition's lanes are at their limit: the peers that were told so, and the transitions that wait. */
  private readonly toldCrowded = new Set<Link>();
  private readonly crowding = new Set<TransitionModel>();

  constructor(
    model: Model,
    private readonly engine: Engine,
    private readonly links: Links,
    private readonly lanes: Lanes,
  ) {
    this.fullAt = model.places.map(() => new Set());
  }

  holds(transition: TransitionModel): boolean {
    for (const place of transition.fills) if (this.isFull(place) || this.fullAt[place.index]?.size) return true;
    if (this.links.congested.size + this.crowdedAt.size + this.crowding.size === 0) return false;
    for (const link of [...this.links.congested, ...this.crowdedAt]) if (link.feeders.has(transition)) return true;
    return this.crowding.has(transition);
  }

  /**
   * Whether only what peers have said holds it. A partition that reads no mail must not go by that: the signal that there
   * is room again may be in its inbox.
   */
  holdsByPeersAlone(transition: TransitionModel): boolean {
    if (transition.fills.some((place) => this.isFull(place)) || this.crowding.has(transition)) return false;
    return ![...this.links.congested].some((link) => link.feeders.has(transition));
  }

  fullPlaceOf({ fills }: TransitionModel): PlaceModel | undefined {
    return fills.find((place) => this.isFull(place) || this.fullAt[place.index]?.size);
  }

  /** Puts have gone into a lane. */
  setAside({ link, feeder }: Source): void {
    if (this.lanes.bytes < this.engine.limits.asideBytes) return;
    if (feeder) this.crowding.add(feeder);
    if (!link || this.toldCrowded.has(link)) return;
    this.toldCrowded.add(link);
    this.links.send(link, { is: 'crowded', crowded: true });
  }

  heardCrowded(link: Link, crowded: boolean): void {
    if (crowded) this.crowdedAt.add(link);
    else this.crowdedAt.delete(link);
  }

  isFull(place: PlaceModel): boolean {
    return place.capacity < Infinity && this.engine.marking.stock(place).size >= place.capacity;
  }

  isFullAt(place: PlaceModel, link: Link): boolean {
    return this.fullAt[place.index]?.has(link) === true;
  }

  /** A peer has put to the place. */
  landed(link: Link, place: PlaceModel): void {
    if (!this.isFull(place) || this.told.get(place)?.has(link)) return;
    this.told.set(place, (this.told.get(place) ?? new Set()).add(link));
    this.links.send(link, { is: 'full', place: place.id });
  }

  heard(link: Link, place: PlaceModel, full: boolean): void {
    if (full) this.fullAt[place.index]?.add(link);
    else this.fullAt[place.index]?.delete(link);
  }

  forget(link: Link): void {
    for (const links of [...this.fullAt, ...this.told.values(), this.crowdedAt, this.toldCrowded]) links.delete(link);
  }

  /** Tells waiting peers that there is room. It runs before each firing, or a local producer would always fill the room first. */
  relieve(): void {
    if (this.toldCrowded.size + this.crowding.size > 0 && this.lanes.bytes < this.engine.limits.asideBytes) {
      for (const link of this.toldCrowded) this.links.send(link, { is: 'crowded', crowded: false });
      this.toldCrowded.clear();
      this.crowding.clear();
    }
    if (this.told.size === 0) return;
    for (const [place, links] of this.told) {
      if (this.isFull(place)) continue;
      for (const link of links) this.links.send(link, { is: 'room', place: place.id });
      this.told.delete(place);
    }
  }
}
