import type { Bucket, Searcher } from '../../engine/bucket.js';
import type { Timer } from '../../engine/timers.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import type { Link } from '../messaging/link.js';
import type { Where } from '../messaging/messages.js';

export const FIRST_BREADTH = 1;
/** The time between two rounds of asking or of offering, as a share of the limit `loanStayMs`. */
export const ROUND_STAYS = 0.1;

/** A subscription to other partitions' tokens of one place that have certain values, as the borrower keeps it. */
export class Watch {
  readonly buckets = new Set<Bucket>();
  readonly copies = new Set<Copy>();
  /** Holders that have been asked for an offer and have yet to make it. */
  readonly asked = new Set<Link>();
  /** Holders that have ever been asked, and so keep the watch. */
  readonly told = new Set<Link>();
  /** The holder that made the last offer. */
  lastOffering: Link | undefined;
  /** How many more holders its next round of asking reaches, where that round starts, and when it is due. See `Watches.ask`. */
  breadth = FIRST_BREADTH;
  cursor = 0;
  nextRound: Timer | undefined;
  /** Holders that hold tokens back until they are answered. */
  readonly holding = new Set<Link>();
  /** How many loan attempts use its copies. Holders are answered only once there is none. */
  attempts = 0;
  usedAt = 0;
  /** The transitions' queries that wanted it when tokens were last held back for it, each with its count of searches by then. */
  awaited: (readonly [Searcher, number])[] = [];

  constructor(
    readonly id: number,
    readonly signature: unknown,
    readonly place: PlaceModel,
    readonly where: Where,
    readonly early: boolean,
    /** The home key's partition comes first, since transitions with no key put their pools' tokens there. */
    readonly holders: readonly Link[],
  ) {}

  /** The holders of the next round: the last to make an offer, and then each in turn. */
  nextToAsk(): Link[] {
    const { holders, lastOffering } = this;
    const chosen = new Set(lastOffering && this.mayAsk(lastOffering) ? [lastOffering] : []);
    if (this.told.size === 0 && this.mayAsk(holders[0] as Link)) chosen.add(holders[0] as Link);
    for (let looked = 0; looked < holders.length && chosen.size < this.breadth; looked++) {
      const holder = holders[this.cursor++ % holders.length] as Link;
      if (this.mayAsk(holder)) chosen.add(holder);
    }
    return [...chosen];
  }

  readonly mayAsk = (holder: Link): boolean => holder.peerEpoch > 0 && !this.asked.has(holder);

  endRound(): void {
    this.nextRound?.cancel();
    this.nextRound = undefined;
  }
}

/** What is known of a token that another partition holds. */
export class Copy {
  readonly watches = new Set<Watch>();
  /** While a binding is borrowing it, no other may find it. */
  borrowing = false;

  constructor(
    public token: Token,
    readonly holder: Link,
    readonly id: number,
  ) {}
}
