/** What is both sent between partitions and kept in their logs. */

import type { Token } from '../../engine/token.js';
import type { Value } from '../../net/model.js';
import type { Placing } from '../../net/tokens/colour.js';

/** A token outside any marking. `at` is when it became or becomes available, by the sender's clock. */
export type WireToken = readonly [place: string, value: Value, at: number, delayed: boolean, origin?: string];

/**
 * Tokens that travel together and land in one step. A `put` holds one firing's puts (S7), or a put from outside.
 * A `return` holds tokens that have been in the net before, such as borrowed ones that were not consumed.
 */
export interface Share {
  readonly is: 'put' | 'return';
  readonly tokens: readonly WireToken[];
}

/** Identifies a request for a confirmation: the owner epoch of the partition that asked, and a number within that. */
export interface Ticket {
  readonly epoch: number;
  readonly ticket: number;
}

/** What one step of a partition sends to one peer. */
export interface Parcel {
  /** Its position on the link, from 1. It is 0 if the parcel holds only signals, and so is not logged. */
  readonly number: number;
  /** The sender's owner epoch. */
  readonly epoch: number;
  /** Its position among all the parcels, numbered or not, that this owner has sent on the link. */
  readonly serial: number;
  /** The receiver's owner epoch that its signals are meant for. */
  readonly to: number;
  readonly body: Uint8Array;
}

export function wirePlacing({ place, value, delayMs, origin }: Placing, now: number): WireToken {
  const at = now + delayMs;
  return origin === undefined ? [place.id, value, at, delayMs > 0] : [place.id, value, at, delayMs > 0, origin];
}

export function wireToken({ place, value, at, origin }: Token, now: number): WireToken {
  return origin === undefined ? [place.id, value, at, at > now] : [place.id, value, at, at > now, origin];
}

/** A token that was available when it left is available when it arrives, even by a slower clock. */
export function arrivalTime([, , at, delayed]: WireToken, now: number): number {
  return delayed ? at : Math.min(at, now);
}
