/** What partitions say to each other. Places go by id, since two ends may run different code. */
import type { Value } from '../net/model.js';

/** `at` is when the token became or becomes available, by the sender's clock. */
export type WireToken = readonly [place: string, value: Value, at: number, delayed: boolean];

/** Applied exactly once, whatever crashes. */
export type Message =
  /** One firing's puts (S7) or a put from outside; or part of `initial`. */
  | { readonly is: 'put' | 'seed'; readonly tokens: readonly WireToken[] }
  /** Tokens lent in answer to a request. */
  | { readonly is: 'grant'; readonly request: number; readonly tokens: readonly WireToken[] }
  /** Borrowed tokens that were not consumed. */
  | { readonly is: 'return'; readonly tokens: readonly WireToken[] }
  /** Asks to be told once all that was sent before it has landed. */
  | { readonly is: 'confirm'; readonly epoch: number; readonly ticket: number }
  | { readonly is: 'confirmed'; readonly epoch: number; readonly ticket: number }
  | { readonly is: 'begin' };

export type Where = readonly (readonly [field: string, value: unknown])[];

/** Applied in order with messages, but only while both ends stay up: a restart at either end voids them. */
export type Signal =
  /** Opens a session. `received` lets the other end notice if its own log has lost its tail. */
  | { readonly is: 'hello'; readonly received: number }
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
  | { readonly is: 'full' | 'room'; readonly place: string };

const MESSAGES: ReadonlySet<string> = new Set(['put', 'seed', 'grant', 'return', 'confirm', 'confirmed', 'begin']);

export function isMessage(item: Message | Signal): item is Message {
  return MESSAGES.has(item.is);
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
