import type { Model, PlaceModel, Value } from '../net/model.js';

export interface Member {
  readonly name: string;
  /** The incarnation: logs and links go by it, so that a name used again starts afresh. */
  readonly id: string;
}

export interface RoutingTable {
  readonly net: string;
  readonly epoch: number;
  /** The first is the founder, which puts `initial`. */
  readonly partitions: readonly Member[];
}

/** Maps keys to partitions by rendezvous hashing. The encoding and the hash are part of the stored format. */
export class Router {
  private readonly seeds: readonly number[];
  readonly home: Member;

  constructor(readonly table: RoutingTable) {
    this.seeds = table.partitions.map(({ name }) => hash('partition', name));
    this.home = this.highest(hash('home', ''));
  }

  /** A key's net is left out of the hash, so that nets deployed together keep equal keys side by side. */
  ownerOf(key: unknown): Member {
    return this.seeds.length === 1 ? this.home : this.highest(hash(typeof key, String(key)));
  }

  private highest(keyHash: number): Member {
    let best = 0;
    let bestScore = -1;
    for (let i = 0; i < this.seeds.length; i++) {
      const score = mix(keyHash ^ (this.seeds[i] as number));
      if (score > bestScore) [best, bestScore] = [i, score];
    }
    return this.table.partitions[best] as Member;
  }
}

/** FNV-1a over the kind's first letter and the text's UTF-16 code units. */
function hash(kind: string, text: string): number {
  let state = Math.imul(0x811c9dc5 ^ kind.charCodeAt(0), 0x01000193);
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  return mix(state);
}

/** MurmurHash3's finaliser. */
function mix(input: number): number {
  let state = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  state = Math.imul(state ^ (state >>> 13), 0xc2b2ae35);
  return (state ^ (state >>> 16)) >>> 0;
}

/** Where each token belongs, as one partition sees it: in its own net, and in the nets that it imports from. */
export class Directory {
  readonly own: Router;
  private readonly imported = new Map<string, Router>();
  private readonly places: ReadonlyMap<string, PlaceModel>;

  constructor(
    model: Model,
    table: RoutingTable,
    readonly self: Member,
  ) {
    this.own = new Router(table);
    this.places = new Map(model.places.map((place) => [place.id, place]));
  }

  learn(table: RoutingTable): void {
    this.imported.set(table.net, new Router(table));
  }

  place(id: string): PlaceModel | undefined {
    return this.places.get(id);
  }

  knows(place: PlaceModel): boolean {
    return !place.external || this.imported.has(place.net);
  }

  /** Only for a place that it `knows`. */
  routerOf(place: PlaceModel): Router {
    return place.external ? (this.imported.get(place.net) as Router) : this.own;
  }

  /** The id of the partition where a token that is put here must land (S2). */
  destinationOf(place: PlaceModel, value: Value): string {
    if (!place.external && (place.archive || (place.lent && place.key === undefined))) return this.self.id;
    const router = this.routerOf(place);
    return (place.key === undefined ? router.home : router.ownerOf(value[place.key])).id;
  }
}
