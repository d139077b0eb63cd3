import type { Scalar } from '../../net/place.js';
import { hashText, mix } from './hash.js';
import { FIRST_FORMAT, LATEST_FORMAT } from './records.js';

/** A key's value, or null for the home key. */
export type Key = Scalar | null;

export interface Member {
  readonly name: string;
  /** The incarnation: logs and links go by it, so that a name used again starts afresh. */
  readonly id: string;
  /** It owns only the keys that are pinned to it. */
  readonly dedicated?: boolean;
}

/** Which partition owns which key, in one epoch. */
export interface Layout {
  readonly net: string;
  readonly epoch: number;
  /** The first that is not dedicated owns the home key. In epoch 1 it is the founder, which puts `initial`. */
  readonly partitions: readonly Member[];
  readonly pins: readonly (readonly [key: Scalar, partition: string])[];
}

/** A net's layout, with the change that is under way. There is one at a time. */
export interface RoutingTable extends Layout {
  /** Added, and waiting for a worker. No key moves to a partition that has never had one. */
  readonly joining: readonly Member[];
  /** Keys are moving from this layout. `done` are the partitions that have played their part. */
  readonly move: { readonly from: Layout; readonly done: readonly string[] } | null;
  /** Removed and drained. They keep their archives, and pass on whatever still reaches them. */
  readonly retired: readonly Member[];
  /** A worker cannot bring these back by starting. */
  readonly removedNames: readonly string[];
  /** The stored format that the partitions may use. It only ever rises. A table of 0.1.0 has none, which means the first. */
  readonly format?: number;
}

export function formatOf({ format = FIRST_FORMAT }: RoutingTable): number {
  return format;
}

export function firstTable(net: string, partitions: readonly Member[]): RoutingTable {
  return {
    net,
    epoch: 1,
    partitions,
    pins: [],
    joining: [],
    move: null,
    retired: [],
    removedNames: [],
    format: LATEST_FORMAT,
  };
}

export function layoutOf({ net, epoch, partitions, pins }: Layout): Layout {
  return { net, epoch, partitions, pins };
}

export function hasMember({ partitions }: Pick<Layout, 'partitions'>, id: string): boolean {
  return partitions.some((member) => member.id === id);
}

/** The partitions of either layout. */
export function unionOf(after: Layout, before: Layout | undefined): Member[] {
  return [...after.partitions, ...(before?.partitions.filter(({ id }) => !hasMember(after, id)) ?? [])];
}

/** The partitions that may hold tokens: those of the table, and those that are still being drained. */
export function holdersOf(table: RoutingTable): Member[] {
  return unionOf(table, table.move?.from);
}

/** Maps keys to partitions by rendezvous hashing. The encoding and the hash are part of the stored format. */
export class Router {
  /** The partitions that share the keys which are not pinned. */
  readonly sharers: readonly Member[];
  readonly home: Member;
  private readonly seeds: readonly number[];
  private readonly pins: ReadonlyMap<unknown, Member>;

  constructor(readonly layout: Layout) {
    this.sharers = layout.partitions.filter((member) => !member.dedicated);
    this.home = this.sharers[0] as Member;
    this.seeds = this.sharers.map(({ name }) => hashText('partition', name));
    const byId = new Map(layout.partitions.map((member) => [member.id, member]));
    this.pins = new Map(layout.pins.map(([key, id]) => [key, byId.get(id) as Member]));
  }

  /** A key's net is left out of the hash, so that nets deployed together keep equal keys side by side. */
  ownerOf(key: unknown): Member {
    const pinned = this.pins.size > 0 ? this.pins.get(key) : undefined;
    if (pinned) return pinned;
    return this.seeds.length === 1 || key === null ? this.home : this.highest(hashText(typeof key, String(key)));
  }

  /** The ids of the partitions that own some key, or pool, here that is another's in `next`. */
  donorsTo(next: Router): string[] {
    const grows = next.sharers.some(({ id }) => !hasMember(this.layout, id));
    const repinned = [...this.pins.keys(), ...next.pins.keys()].filter(
      (key) => this.ownerOf(key).id !== next.ownerOf(key).id,
    );
    const losers = new Set(repinned.map((key) => this.ownerOf(key).id));
    return this.layout.partitions
      .filter(({ id, dedicated }) => !hasMember(next.layout, id) || (grows && !dedicated) || losers.has(id))
      .map(({ id }) => id);
  }

  private highest(keyHash: number): Member {
    let best = 0;
    let bestScore = -1;
    for (let i = 0; i < this.seeds.length; i++) {
      const score = mix(keyHash ^ (this.seeds[i] as number));
      if (score > bestScore) [best, bestScore] = [i, score];
    }
    return this.sharers[best] as Member;
  }
}
