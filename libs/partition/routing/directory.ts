import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { StoredRoute } from '../stored/facts.js';
import { hasMember, type Key, type Layout, type Member, unionOf } from '../stored/routing-table.js';
import { Router } from './router.js';

/** How one partition routes to one net: by its current layout, and during a change also by the one before. */
export class Route {
  readonly router: Router;
  readonly previous: Router | undefined;
  /** Old owners of keys. A put to a key that is leaving one of them waits in a lane, so that it overtakes no earlier put. */
  readonly closed: Set<string>;

  constructor({ layout, previous, closed }: StoredRoute) {
    this.router = new Router(layout);
    this.previous = previous ? new Router(previous) : undefined;
    this.closed = new Set(closed);
  }

  /** With no change under way. */
  static of(layout: Layout): Route {
    return new Route({ layout, previous: null, closed: [] });
  }

  get stored(): StoredRoute {
    return { layout: this.router.layout, previous: this.previous?.layout ?? null, closed: [...this.closed] };
  }

  /** The id of the key's old owner, if the change gives it a new one. */
  donorOf(key: unknown): string | undefined {
    const donor = this.previous?.ownerOf(key).id;
    return donor === undefined || donor === this.router.ownerOf(key).id ? undefined : donor;
  }
}

/** Where each token belongs, as one partition sees it: in its own net, and in the nets that it imports from. */
export class Directory {
  /** Whether any route is changing. While none is, a put needs one look-up. */
  changing = false;
  /** Whether this partition is in its net's layout. */
  member = false;
  /** The route within its own net. */
  route!: Route;
  readonly imported = new Map<string, Route>();
  /** Transitions that use a net which has not been deployed yet. */
  unrouted: ReadonlySet<TransitionModel> = new Set();
  private readonly places: ReadonlyMap<string, PlaceModel>;
  private dealt = 0;

  constructor(
    private readonly model: Model,
    readonly self: Member,
    routes: readonly Route[],
  ) {
    this.places = new Map(model.places.map((place) => [place.id, place]));
    for (const route of routes) this.set(route);
  }

  get own(): Router {
    return this.route.router;
  }

  get routes(): Route[] {
    return [this.route, ...this.imported.values()];
  }

  /** The ids of the net's other partitions. During a move they include those of the layout before. */
  get peers(): string[] {
    const { route, self } = this;
    return unionOf(route.router.layout, route.previous?.layout).flatMap(({ id }) => (id === self.id ? [] : id));
  }

  set(route: Route): void {
    const { layout } = route.router;
    if (layout.net !== this.model.name) this.imported.set(layout.net, route);
    else {
      this.route = route;
      this.member = hasMember(layout, this.self.id);
    }
    this.unrouted = new Set(
      this.model.transitions.filter(({ arcs, outcomes }) =>
        [...arcs, ...outcomes.flatMap((outcome) => outcome.arcs)].some(({ place }) => !this.knows(place)),
      ),
    );
    this.changing = this.routes.some((each) => each?.previous);
  }

  place(id: string): PlaceModel | undefined {
    return this.places.get(id);
  }

  /** False for a place of an imported net that has not been deployed yet. */
  knows(place: PlaceModel): boolean {
    return !place.external || this.imported.has(place.net);
  }

  /** Only for a place that it `knows`. */
  routeOf(place: PlaceModel): Route {
    return place.external ? (this.imported.get(place.net) as Route) : this.route;
  }

  /** The id of the partition where a token that is put here must land (S2). */
  destinationOf(place: PlaceModel, value: Value): string {
    if (isKeyed(place)) return this.routeOf(place).router.ownerOf(keyOf(place, value)).id;
    if (this.member || place.archive) return this.self.id;
    const { sharers } = this.own;
    return (sharers[this.dealt++ % sharers.length] as Member).id;
  }

  /** Whether the token would stay here. */
  isOwn(place: PlaceModel, value: Value): boolean {
    if (place.external) return false;
    return isKeyed(place) ? this.own.ownerOf(keyOf(place, value)).id === this.self.id : this.member || place.archive;
  }

  /** The lane in which a put must wait in this partition, if any. Within one net, puts wait at the key's new owner. */
  laneOf(place: PlaceModel, value: Value): string | undefined {
    const route = this.routeOf(place);
    if (route.closed.size === 0 || !isKeyed(place) || !(place.external || this.isOwn(place, value))) return undefined;
    const donor = route.donorOf(keyOf(place, value));
    return donor !== undefined && route.closed.has(donor) ? donor : undefined;
  }
}

/** Whether its tokens go to a key's owner, the home key's included, rather than stay where they were put. */
export function isKeyed(place: PlaceModel): boolean {
  return place.external || !(place.archive || (place.lent && place.key === undefined));
}

export function keyOf(place: PlaceModel, value: Value): Key {
  return place.key === undefined ? null : (value[place.key] as Key);
}
