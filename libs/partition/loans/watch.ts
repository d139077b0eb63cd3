import type { Bucket, Searcher } from '../../engine/bucket.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import type { Link } from '../messaging/link.js';
import type { Where } from '../messaging/messages.js';

/** A subscription to other partitions' tokens of one place that have certain values, as the borrower keeps it. */
export class Watch {
  readonly buckets = new Set<Bucket>();
  readonly copies = new Set<Copy>();
  /** Holders that have been asked for an offer and have yet to make it. */
  readonly asked = new Set<Link>();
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
    readonly holders: readonly Link[],
  ) {}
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
