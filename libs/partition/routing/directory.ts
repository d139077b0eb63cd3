import type { Model, PlaceModel, Value } from '../../net/model.js';
import type { StoredRoute } from '../stored/facts.js';
import { hasMember, type Key, type Layout, type Member, Router } from '../stored/routing-table.js';

/** How one partition routes to one net: by a layout, and during a change with an eye on the one before. */
export class Route {
  readonly router: Router;
  readonly previous: Router | undefined;
  /** Old owners. A put to a key that has left one of them waits in that one's lane, behind what went the old way. */
  readonly closed: Set<string>;

  constructor({ layout, previous, closed }: StoredRoute) {
    this.router = new Router(layout);
    this.previous = previous ? new Router(previous) : undefined;
    this.closed = new Set(closed);
  }

  static settled(layout: Layout): Route {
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
  /** Its own net's. */
  route!: Route;
  readonly imported = new Map<string, Route>();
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

  set(route: Route): void {
    const { layout } = route.router;
    if (layout.net !== this.model.name) this.imported.set(layout.net, route);
    else [this.route, this.member] = [route, hasMember(layout, this.self.id)];
    this.changing = this.routes.some((each) => each?.previous);
  }

  place(id: string): PlaceModel | undefined {
    return this.places.get(id);
  }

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

  /** The lane in which a put must wait here, if any. In a net's own change that is at the key's new owner. */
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
