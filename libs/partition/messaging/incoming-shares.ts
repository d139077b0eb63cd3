import type { Ownership } from '../routing/ownership.js';
import type { Share, WireToken } from '../stored/parcel.js';
import type { Arrivals } from './arrivals.js';
import type { Dispatch } from './dispatch.js';
import type { Link } from './link.js';

/** Keeps other nets' puts until this net has begun. */
export interface EarlyPuts {
  readonly hasBegun: boolean;
  setAside(link: Link, share: Share): void;
}

/** Decides what becomes of the tokens that a peer puts or returns: they land, are forwarded, or wait in a lane. */
export class IncomingShares {
  constructor(
    private readonly ownership: Ownership,
    private readonly arrivals: Arrivals,
    private readonly dispatch: Dispatch,
    private readonly early: EarlyPuts,
  ) {}

  receive(link: Link, { is, tokens: sent }: Share): void {
    const { arrivals, dispatch, early } = this;
    // Before its mark a peer routes by the old layout, and the keys that it names are still here.
    const byOldLayout = this.ownership.awaitedMarks.has(link.peer);
    const tokens = byOldLayout ? arrivals.rerouteMigrated(sent) : sent;
    const share = { is, tokens: arrivals.admit(tokens, link, is === 'put') };
    if (is === 'put' && !early.hasBegun && arrivals.isOutsider(link)) early.setAside(link, share);
    else if (byOldLayout) dispatch.land(share, { link });
    else dispatch.relay(share, { link });
  }

  /** The first partition has chosen where each initial token goes, so they are not routed again. */
  receiveSeed(link: Link, tokens: readonly WireToken[]): void {
    const { arrivals, dispatch } = this;
    dispatch.land({ is: 'return', tokens: arrivals.admit(arrivals.rerouteMigrated(tokens), link) }, {});
  }
}
