import type { Bucket } from '../../../engine/bucket.js';
import { isStandIn } from '../../../engine/search/look-ahead.js';
import type { Timer } from '../../../engine/timers.js';
import type { Token } from '../../../engine/token.js';
import type { Router } from '../../routing/router.js';
import type { Booking } from './bookings.js';
import { compareNeeds, type Need, needOf } from './needs.js';
import { tokensOf, type Wish } from './wishes.js';

export interface Wanted extends Need {
  /** The id of the partition that owns the key. */
  readonly owner: string;
  /** The bucket that lacks it, unless the search had a real token. */
  readonly bucket: Bucket | undefined;
}

/** The gathering of one wish's tokens. `fetcher.ts` has the protocol. */
export class Fetch {
  /** Every lendable token of the binding, those that are here included, in the global order. */
  readonly wanted: Wanted[] = [];
  /** How many of `wanted` have been asked for. */
  next = 0;
  state: 'gathering' | 'complete' | 'over' = 'gathering';
  booking: Booking | undefined;
  timer: Timer | undefined;
  /** The tokens that have come, and the keys whose visits it has begun. */
  readonly tokens: Token[] = [];
  readonly visited: unknown[] = [];
  /** Tokens that searches cannot see until it is complete. */
  readonly hidden: Token[] = [];
  /** The partition's count of firings when it became complete. */
  firingsBefore = 0;

  constructor(
    readonly wish: Wish,
    /** The wish's subject, loaded from disk if need be. */
    readonly subject: Token | undefined,
    router: Router,
  ) {
    const { transition, bound, lacking } = wish;
    let standIns = 0;
    for (const arc of transition.arcs) {
      const tokens = arc.place.lent ? tokensOf(bound[arc.slot] as Wish['bound'][number]) : [];
      const ofEachKey = arc.count?.kind === 'keys' ? tokens : tokens.slice(0, 1);
      for (const token of ofEachKey) {
        const { place, where, count, early, brief } = needOf(transition, arc, token, tokens.length / ofEachKey.length);
        const owner = router.ownerOf(token.value[place.key as string]).id;
        const bucket = isStandIn(token) ? lacking[standIns++] : undefined;
        this.wanted.push({ place, where, count, early, brief, owner, bucket });
      }
    }
    this.wanted.sort(compareNeeds);
  }

  /** The needs of the next owner. Empty once all have been asked for. */
  nextNeeds(): Wanted[] {
    const { wanted } = this;
    const first = this.next;
    while (this.next < wanted.length && wanted[this.next]?.owner === wanted[first]?.owner) this.next++;
    return wanted.slice(first, this.next);
  }
}
