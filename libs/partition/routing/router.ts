import { hashText, mix } from '../stored/hash.js';
import { hasMember, type Layout, type Member } from '../stored/routing-table.js';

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

  /** The ids of the partitions that must give up some key or pool token when the layout changes to `next`. */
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
      if (score <= bestScore) continue;
      best = i;
      bestScore = score;
    }
    return this.sharers[best] as Member;
  }
}
