/** What partitions say to each other. Places go by id, since two ends may run different code. */
import type { Value } from '../../net/model.js';
import { decodeAll } from '../stored/codec.js';
import type { StoredBinding, StoredIncident, StoredPauses, StoredReceipt } from '../stored/facts.js';
import { unknownKind } from '../stored/records.js';
import type { Key, Layout } from '../stored/routing-table.js';

/** `at` is when the token became or becomes available, by the sender's clock. */
export type WireToken = readonly [place: string, value: Value, at: number, delayed: boolean];

/** One firing's puts (S7), or a put from outside; or borrowed tokens that were not consumed. */
export interface Share {
  readonly is: 'put' | 'return';
  readonly tokens: readonly WireToken[];
}

/** Names a wait: the asker's epoch, and a number in it. */
export interface Ticket {
  readonly epoch: number;
  readonly ticket: number;
}

/** Applied exactly once, whatever crashes. */
export type Message =
  | Share
  /** Part of `initial`; and word that all of it has landed. */
  | { readonly is: 'seed'; readonly tokens: readonly WireToken[] }
  | { readonly is: 'begin' }
  /** Tokens lent in answer to a request. */
  | { readonly is: 'grant'; readonly request: number; readonly tokens: readonly WireToken[] }
  /** Asks to be told once all that was sent before it has arrived. */
  | ({ readonly is: 'confirm' | 'confirmed' } & Ticket)
  | ({ readonly is: 'pauses' } & StoredPauses)
  /** The mark: what follows is routed by this layout. The imports are for firings that will move. */
  | { readonly is: 'turn'; readonly layout: Layout; readonly imports: readonly Layout[] }
  /** What keys that move bring along: unlocked tokens, interrupted firings, incidents, and what is known of puts. */
  | { readonly is: 'cargo'; readonly tokens: readonly WireToken[] }
  | {
      readonly is: 'firing';
      readonly id: string;
      readonly transition: string;
      readonly shape: string;
      readonly key: Key;
      readonly binding: StoredBinding;
      /** The ids by which the binding knows the tokens. */
      readonly ids: readonly number[];
      readonly tokens: readonly WireToken[];
    }
  | {
      readonly is: 'incident';
      readonly incident: Omit<StoredIncident, 'id' | 'tokens'>;
      readonly tokens: readonly WireToken[];
    }
  | { readonly is: 'receipts'; readonly receipts: readonly StoredReceipt[] }
  /** That was all. */
  | { readonly is: 'handed' }
  /** The sender has been removed. It holds nothing, and neither sends nor reads signals any more. */
  | { readonly is: 'farewell' };

export type Where = readonly (readonly [field: string, value: unknown])[];

/** Applied in order with messages, but only while both ends stay up: a restart at either end voids them. */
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

/** What one step of a partition sends to one peer. */
export interface Parcel {
  /** Its place on the link, from 1; or 0 if it holds only signals, and so is not logged. */
  readonly number: number;
  /** The sender's epoch, and the parcel's place among all that this epoch sent on the link. */
  readonly epoch: number;
  readonly serial: number;
  /** The receiver's epoch that its signals are meant for. */
  readonly to: number;
  readonly body: Uint8Array;
}

/** What goes into an inbox: parcels in order. */
export interface Envelope {
  readonly format: number;
  readonly from: string;
  readonly net: string;
  readonly parcels: readonly Parcel[];
}
