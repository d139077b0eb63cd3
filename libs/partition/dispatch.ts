import type { Token } from '../engine/token.js';
import type { Placing } from '../net/colour.js';
import type { TransitionModel } from '../net/model.js';
import type { Ledger } from './ledger.js';
import type { Links } from './links.js';
import type { WireToken } from './messages.js';
import type { Directory } from './routing.js';

const NOBODY: readonly string[] = [];

/** Lands puts here or sends them on, each to the partition that owns its key (S7). */
export class Dispatch {
  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly links: Links,
  ) {}

  /** Returns the peers that were sent any. Each gets its share in one message, which lands in one step. */
  put(placings: readonly Placing[], feeder?: TransitionModel): readonly string[] {
    const { now } = this.ledger.marking;
    let shares: Map<string, WireToken[]> | undefined;
    for (const placing of placings) {
      const destination = this.directory.destinationOf(placing.place, placing.value);
      if (destination === this.directory.self.id) {
        this.ledger.put(placing.place, placing.value, now + placing.delayMs);
        continue;
      }
      shares ??= new Map();
      const share = shares.get(destination) ?? [];
      shares.set(destination, share);
      share.push(wirePlacing(placing, now));
    }
    if (!shares) return NOBODY;
    for (const [peer, tokens] of shares) {
      const link = this.links.to(peer);
      if (feeder) link.feeders.add(feeder);
      this.links.send(link, { is: 'put', tokens });
    }
    return [...shares.keys()];
  }

  /** Sends a borrowed token back to the partition that owns its key. */
  giveBack(token: Token): void {
    const home = this.links.to(this.directory.destinationOf(token.place, token.value));
    this.links.send(home, { is: 'return', tokens: [wireToken(token, this.ledger.marking.now)] });
    this.ledger.remove(token);
  }
}

export function wirePlacing({ place, value, delayMs }: Placing, now: number): WireToken {
  return [place.id, value, now + delayMs, delayMs > 0];
}

export function wireToken({ place, value, at }: Token, now: number): WireToken {
  return [place.id, value, at, at > now];
}

/** A token that was available when it left is available when it arrives, even by a slower clock. */
export function arrivalTime([, , at, delayed]: WireToken, now: number): number {
  return delayed ? at : Math.min(at, now);
}
