import { revive, sizeOf } from '../../net/tokens/plain.js';
import type { Ledger } from '../state/ledger.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import type { Share } from '../stored/parcel.js';

/** One step lets out this many tokens more than have entered since the last step, so a lane always shrinks. */
const STEP_TOKENS = 4096;

/**
 * A lane is a logged queue of puts that may not land yet, because they would overtake earlier tokens. There is one for
 * each old owner of keys that are moving, and one for other nets' puts that come before this net has begun.
 */
export class Lanes {
  bytes = 0;
  tokens = 0;
  private readonly lanes = new Map<string, Share[]>();
  private readonly opened = new Map<string, () => void>();
  private entered = 0;

  constructor(
    private readonly ledger: Ledger,
    durable: DurableState,
  ) {
    for (const [lane, shares] of durable.lanes) for (const share of shares) this.keep(lane, revive(share));
  }

  get draining(): boolean {
    return this.opened.size > 0;
  }

  add(lane: string, share: Share): void {
    this.keep(lane, share);
    this.entered += share.tokens.length;
    this.ledger.record([Fact.Aside, lane, share]);
  }

  /** From now on `drain` lets the lane out. Puts go on entering it, behind the rest, until `emptied` is called. */
  open(lane: string, emptied: () => void): void {
    this.opened.set(lane, emptied);
  }

  drain(pass: (share: Share) => void): void {
    let budget = STEP_TOKENS + this.entered;
    this.entered = 0;
    for (const [lane, emptied] of this.opened) {
      const shares = this.lanes.get(lane) ?? [];
      let count = 0;
      for (; count < shares.length && budget > 0; count++) budget -= (shares[count] as Share).tokens.length;
      for (const share of this.take(lane, count)) pass(share);
      if (shares.length > 0) return;
      this.lanes.delete(lane);
      this.opened.delete(lane);
      emptied();
    }
  }

  /** The first `most` of the lane, or all. */
  take(lane: string, most = Infinity): Share[] {
    const shares = this.lanes.get(lane)?.splice(0, most) ?? [];
    if (shares.length > 0) this.ledger.record([Fact.Passed, lane, shares.length]);
    for (const share of shares) this.count(share, -1);
    return shares;
  }

  *snapshot(): Generator<AnyFact> {
    for (const [lane, shares] of this.lanes) for (const share of shares) yield [Fact.Aside, lane, share];
  }

  private keep(lane: string, share: Share): void {
    if (!this.lanes.get(lane)?.push(share)) this.lanes.set(lane, [share]);
    this.count(share, 1);
  }

  private count({ tokens }: Share, sign: 1 | -1): void {
    this.tokens += sign * tokens.length;
    this.bytes += sign * sizeOf(tokens);
  }
}
