/**
 * What partitions say to each other. Places are named by id, since the two ends may run different code.
 *
 * To add a kind: add it to `Message` or `Signal`, and to the table below that says which releases can read it. The
 * compiler then asks for its case in `message-handler.ts` or `signal-handler.ts`. In a message, a field named `tokens`
 * must hold tokens that have left the sender and will land at the receiver: counts and backups take them to be in transit.
 */

import type { Value } from '../../net/model.js';
import { decodeAll } from '../stored/codec.js';
import type { MovingIncident, Progress, StoredBinding, StoredPauses, StoredReceipt } from '../stored/facts.js';
import type { Parcel, Share, Ticket, WireToken } from '../stored/parcel.js';
import { unknownKind } from '../stored/records.js';
import type { Key, Layout } from '../stored/routing-table.js';

/** Logged by its sender and applied exactly once, whatever crashes. Whatever carries tokens must be a message. */
export type Message =
  | Share
  /** Some of the net's `initial` tokens. */
  | { readonly is: 'seed'; readonly tokens: readonly WireToken[] }
  /** All of `initial` has landed, so the receiver may start firing. */
  | { readonly is: 'begin' }
  /** Tokens lent in answer to a `request`, or to several of a `fetch`. `fetched` then says how many are for each, in order. */
  | {
      readonly is: 'grant';
      readonly request: number;
      readonly tokens: readonly WireToken[];
      readonly fetched?: readonly (readonly [request: number, count: number])[];
    }
  /** Asks to be told once all that was sent before it has arrived. */
  | ({ readonly is: 'confirm' | 'confirmed' } & Ticket)
  | ({ readonly is: 'pauses' } & StoredPauses)
  /**
   * The mark of a move: whatever the sender sends after it is routed by this layout. `imports` are the layouts of the
   * nets that it imports from, which the receiver needs in order to run the firings that will move to it.
   */
  | { readonly is: 'turn'; readonly layout: Layout; readonly imports: readonly Layout[] }
  /** These four carry what belongs to keys that move: unlocked tokens, interrupted firings, incidents and receipts. */
  | { readonly is: 'cargo'; readonly tokens: readonly WireToken[] }
  | {
      readonly is: 'firing';
      readonly id: string;
      readonly transition: string;
      readonly shape: string;
      readonly key: Key;
      readonly binding: StoredBinding;
      readonly progress?: Progress;
      /** The ids by which the binding knows the tokens. */
      readonly ids: readonly number[];
      readonly tokens: readonly WireToken[];
    }
  | {
      readonly is: 'incident';
      readonly incident: MovingIncident;
      readonly tokens: readonly WireToken[];
    }
  | { readonly is: 'receipts'; readonly receipts: readonly StoredReceipt[] }
  /** The sender has sent everything that belongs to the keys which it gives up. */
  | { readonly is: 'handed' }
  /** The sender has been removed. It holds nothing, and neither sends nor reads signals any more. */
  | { readonly is: 'farewell' };

export type Where = readonly (readonly [field: string, value: unknown])[];

export function fits(value: Value, where: Where): boolean {
  for (const [field, wanted] of where) if (value[field] !== wanted) return false;
  return true;
}

/** Tokens of one key. `where` begins with that key. `brief` says that the key will get as many back without waiting for an effect. */
export type WireNeed = readonly [place: string, where: Where, count: number, early: boolean, brief: boolean];

/** Not logged. It is applied in order with the messages, but is dropped if either end has restarted since it was sent. */
export type Signal =
  /**
   * Opens a session. `received` lets the other end notice if its own log has lost its tail. `features` are those that
   * the sender knows; 0.1.0 sends none.
   */
  | { readonly is: 'hello'; readonly received: number; readonly features?: readonly string[] }
  /** Asks for one more offer, and declines the last. `have` counts the borrower's tokens in the place. */
  | {
      readonly is: 'watch';
      readonly watch: number;
      readonly place: string;
      readonly where: Where;
      readonly early: boolean;
      readonly need: number;
      readonly have: number;
    }
  /** Declines the last offer, and asks for no more yet. */
  | { readonly is: 'pass'; readonly watch: number }
  | { readonly is: 'unwatch'; readonly watch: number }
  /** Copies of candidates, and the ids of earlier ones that have gone. `held` tokens wait for an answer. */
  | {
      readonly is: 'offer';
      readonly watch: number;
      readonly gone: readonly number[];
      readonly copies: readonly (readonly [id: number, token: WireToken])[];
      readonly held: boolean;
    }
  /** All of these or none. */
  | {
      readonly is: 'request';
      readonly request: number;
      readonly tokens: readonly (readonly [watch: number, id: number])[];
    }
  | { readonly is: 'none'; readonly request: number; readonly missing: readonly number[] }
  /** Asks for tokens by their keys, with no watch. Each request is granted whole, or declined. */
  | { readonly is: 'fetch'; readonly requests: readonly (readonly [request: number, needs: readonly WireNeed[]])[] }
  /** `need` is the index of the one that could not be met. `busy` says that its tokens exist, and were not free in time. */
  | { readonly is: 'declined'; readonly requests: readonly (readonly [request: number, need: number, busy: boolean])[] }
  /** A place that the other end put to has reached its capacity, or has room again (S16). */
  | { readonly is: 'full' | 'room'; readonly place: string }
  /** The lanes that the other end's puts wait in have reached their limit, or are below it again. */
  | { readonly is: 'crowded'; readonly crowded: boolean }
  /** How much of its memory limit the sender uses; 0 for as long as that is too little to matter. */
  | { readonly is: 'memory'; readonly percent: number };

/** The format that each kind of message needs. A message outlives its session, so only the routing table can allow a new one. */
const MESSAGES: Readonly<Record<Message['is'], number>> = {
  put: 1,
  return: 1,
  seed: 1,
  begin: 1,
  grant: 1,
  confirm: 1,
  confirmed: 1,
  pauses: 1,
  turn: 1,
  cargo: 1,
  firing: 1,
  incident: 1,
  receipts: 1,
  handed: 1,
  farewell: 1,
};

/** The feature that the receiver must have announced in this session, or null for a signal that every release knows. */
const SIGNALS: Readonly<Record<Signal['is'], string | null>> = {
  hello: null,
  watch: null,
  pass: null,
  unwatch: null,
  offer: null,
  request: null,
  none: null,
  full: null,
  room: null,
  crowded: null,
  memory: 'memory',
  fetch: 'fetch',
  declined: 'fetch',
};

export const FEATURES = [...new Set(Object.values(SIGNALS).filter((feature) => feature !== null))];

function isKnown({ is }: { readonly is: string }): boolean {
  return Object.hasOwn(MESSAGES, is) || Object.hasOwn(SIGNALS, is);
}

export function isMessage(item: Message | Signal): item is Message {
  return !(item.is in SIGNALS);
}

export function formatFor({ is }: Message): number {
  return MESSAGES[is];
}

export function featureFor(item: Message | Signal): string | null {
  return isMessage(item) ? null : SIGNALS[item.is];
}

/** Throws rather than pass over a kind that it does not know, which may carry tokens. */
export function itemsIn({ body }: Parcel, where: string): (Message | Signal)[] {
  const items = decodeAll<Message | Signal>(body);
  for (const item of items) if (!isKnown(item)) throw unknownKind(where, 'a message', item.is);
  return items;
}

export type Named<T extends Message | Signal, Name> = T extends { is: infer Is }
  ? Name extends Is
    ? T
    : never
  : never;

/** What goes into an inbox: parcels in order. */
export interface Envelope {
  readonly format: number;
  readonly from: string;
  readonly net: string;
  readonly parcels: readonly Parcel[];
}
