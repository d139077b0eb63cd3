import type { Link } from '../../messaging/link.js';
import type { Links } from '../../messaging/links.js';
import type { WireNeed } from '../../messaging/messages.js';
import type { Fetch, Wanted } from './fetch.js';

/** A signal holds about this many needs at most. */
const NEEDS_PER_SIGNAL = 2048;

interface Request {
  readonly fetch: Fetch;
  readonly needs: readonly Wanted[];
  readonly owner: Link;
}

/** What fetches have asked of other partitions. A request stays until it is answered, also if its fetch has ended. */
export class FetchRequests {
  private readonly open = new Map<number, Request>();
  private readonly unsent = new Map<Link, [request: number, needs: WireNeed[]][]>();
  private lastId = 0;

  constructor(private readonly links: Links) {}

  get any(): boolean {
    return this.open.size > 0;
  }

  linkTo({ owner }: Wanted): Link {
    return this.links.to(owner);
  }

  /** The needs have one owner. */
  send(fetch: Fetch, needs: readonly Wanted[]): void {
    const owner = this.linkTo(needs[0] as Wanted);
    const wired = needs.map(
      ({ place, where, count, early, brief }): WireNeed => [place.id, where, count, early, brief],
    );
    this.open.set(++this.lastId, { fetch, needs, owner });
    if (!this.unsent.get(owner)?.push([this.lastId, wired])) this.unsent.set(owner, [[this.lastId, wired]]);
  }

  answered(id: number): Request | undefined {
    const request = this.open.get(id);
    this.open.delete(id);
    return request;
  }

  /** Drops the requests to this owner, and returns their fetches. */
  forget(owner: Link): Fetch[] {
    this.unsent.delete(owner);
    const ids = [...this.open].flatMap(([id, request]) => (request.owner === owner ? id : []));
    return ids.map((id) => (this.answered(id) as Request).fetch);
  }

  /** Sends each owner the step's requests together. Returns the fetches whose owner cannot be asked any more. */
  endStep(): Fetch[] {
    const lost: Fetch[] = [];
    for (const [owner, all] of this.unsent) {
      // An older release has taken the owner's place since the fetch began, or the owner has been removed.
      if (!owner.features.includes('fetch') || owner.stored.gone) {
        lost.push(...this.forget(owner));
        continue;
      }
      for (let first = 0, size = 0, at = 0; at < all.length; at++) {
        size += all[at]?.[1].length ?? 0;
        if (size < NEEDS_PER_SIGNAL && at < all.length - 1) continue;
        this.links.send(owner, { is: 'fetch', requests: all.slice(first, at + 1) });
        [first, size] = [at + 1, 0];
      }
    }
    this.unsent.clear();
    return lost;
  }
}
