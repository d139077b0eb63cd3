import type { TransitionModel } from '../../net/model.js';
import type { StoredLink } from '../stored/facts.js';
import type { Parcel } from '../stored/parcel.js';
import type { Message, Signal } from './messages.js';

export interface LinkReport extends StoredLink {
  readonly peerEpoch: number;
  readonly serialSent: number;
  readonly serialSeen: number;
}

/** This partition's end of the connection to one peer. `links.ts` has the protocol. */
export class Link {
  /** The peer's owner epoch, or 0 until it has been heard from. */
  peerEpoch = 0;
  /** The serials of the last parcel sent, and of the last received in this session. */
  serialSent = 0;
  serialSeen = 0;
  /** What the peer has announced in this session. */
  features: readonly string[] = [];
  /** Sent in this step, and not yet in a parcel. */
  open: (Message | Signal)[] = [];
  /** Parcels that the peer's inbox does not have yet. */
  readonly outbox: Parcel[] = [];
  outboxBytes = 0;
  /** Transitions that have put tokens on it, and so must wait while it is congested. */
  readonly feeders = new Set<TransitionModel>();

  constructor(readonly stored: StoredLink) {}

  get peer(): string {
    return this.stored.peer;
  }

  get hasCarriedTokens(): boolean {
    return this.stored.tokensSent > 0 || this.open.length > 0;
  }
}
