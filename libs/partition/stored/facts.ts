/**
 * What the log holds: facts, never calls, so that recovery runs no user code. A snapshot is facts too.
 * Places and transitions are numbered as in the latest `Epoch`'s structure. These tuples are a stored format.
 */

import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { EffectError } from '../../net/transition-types.js';
import type { Manifest } from './manifest.js';
import type { Origins } from './origin.js';
import type { Parcel, Share, Ticket } from './parcel.js';
import { FIRST_FORMAT } from './records.js';
import type { Key, Layout } from './routing-table.js';
import type { Structure } from './structure.js';

export enum Fact {
  Epoch = 0,
  Counters = 1,
  Phase = 2,
  Put = 3,
  PlaceDelta = 4,
  Archive = 5,
  Archived = 6,
  Start = 7,
  Finish = 8,
  Fired = 9,
  Incident = 10,
  Resolved = 11,
  Link = 12,
  Sent = 13,
  Delivered = 14,
  Receipt = 15,
  Note = 16,
  Route = 17,
  Move = 18,
  Aside = 19,
  Passed = 20,
  Pauses = 21,
  Migrated = 22,
  RemovedArchive = 23,
  Format = 24,
  Initial = 25,
  Capture = 26,
  Disk = 27,
  Removed = 28,
  History = 29,
}

/** The format that a kind of fact needs, where that is not the first. Older releases ignore elements that are added to a tuple. */
const FORMAT_OF_FACT: { readonly [Kind in Fact]?: number } = {
  [Fact.Format]: 2,
  [Fact.Initial]: 2,
  [Fact.Capture]: 2,
  [Fact.Disk]: 2,
  [Fact.Removed]: 2,
  [Fact.History]: 2,
};

export function allows(format: number, kind: Fact): boolean {
  return format >= (FORMAT_OF_FACT[kind] ?? FIRST_FORMAT);
}

/** By place name: a hash of the tokens that `initial` gave it. */
export type StoredInitial = readonly (readonly [place: string, hash: number])[];

/** The first partition is `seeded` once it has put `initial`. No partition fires until it has `begun` (S13). */
export type Phase = 'new' | 'seeded' | 'begun';

/** By slot: the id or ids that an arc took, or the value that it read or updated. The arcs of parts are left out. */
export type StoredBinding = readonly (number | readonly number[] | Value)[];

/** How far a firing has got, if it uses parts or has had a try. */
export interface Progress {
  /** The number of the try that runs, or that it waits for. */
  readonly attempt: number;
  /** It is `launched` once its parts have been told that the effect has begun. */
  readonly stage: 'started' | 'launched' | 'waiting';
  /** By part: its token as the try's start left it. */
  readonly held: Readonly<Record<string, Value>>;
}

export interface StoredIncident {
  readonly id: number;
  readonly transition: string | null;
  /** The key that it moves with. It has none if it came before a key was bound. */
  readonly key?: Key | undefined;
  readonly message: string;
  readonly at: number;
  /** Locked tokens, as place id and token id. */
  readonly tokens: readonly (readonly [string, number])[];
  /** Tokens that came from elsewhere and fit no place here, as place id, token id, value and when it is available. */
  readonly strays: readonly (readonly [string, number, Value, number, origin?: string])[];
}

/** An incident on its way to another partition, which gives it and its tokens new ids. */
export type MovingIncident = Omit<StoredIncident, 'id' | 'tokens'>;

export interface StoredLink {
  readonly peer: string;
  readonly net: string;
  /** Numbered parcels, and the tokens in them. */
  sent: number;
  received: number;
  tokensSent: number;
  tokensReceived: number;
  /** The peer has said farewell. */
  gone: boolean;
  /** Confirmations that the peer waits for, and that wait on other partitions. */
  owed: readonly Ticket[];
}

export interface StoredRoute {
  readonly layout: Layout;
  readonly previous: Layout | null;
  /** The old owners whose lanes have yet to be emptied. */
  readonly closed: readonly string[];
}

export interface StoredMove {
  /** Peers whose mark (`turn`) has not come. */
  readonly unturned: readonly string[];
  /** Old owners that have not said `handed`. */
  readonly unhanded: readonly string[];
  /** Whether this partition has yet to send the keys that it gives up. */
  readonly giving: boolean;
  /** Whether it has been removed and has sent everything. */
  readonly gone: boolean;
}

/** Null stands for every transition, or every key. */
export interface Pause {
  readonly transition: string | null;
  readonly key: Scalar | null;
}

export interface StoredPauses {
  readonly version: number;
  readonly pauses: readonly Pause[];
}

/** What is remembered of a put from outside, so that a retry of it is recognised. `peers` were sent some of its tokens. */
export interface StoredReceipt {
  readonly key: string;
  readonly digest: string;
  readonly until: number;
  readonly peers: readonly string[];
}

/** No header can hold a line break, so no caller's idempotency key is the same. */
export const CLAIM_PREFIX = 'claim\n';

/** A claim's receipt belongs to the partition that the claim's id names, not to the owner of its key. */
export function isOfClaim({ key }: StoredReceipt): boolean {
  return key.startsWith(CLAIM_PREFIX);
}

export type AnyFact =
  /** A new owner has taken the partition. */
  | readonly [Fact.Epoch, ownerEpoch: number, structure: Structure]
  | readonly [Fact.Counters, nextToken: number, nextFiring: number]
  | readonly [Fact.Phase, phase: Phase]
  | readonly [Fact.Put, place: number, token: number, value: Value, at: number, origin?: string | null | undefined]
  /** Puts, as columns, and then removals. A number for a value is the id of a token that has it. */
  | readonly [
      Fact.PlaceDelta,
      place: number,
      tokens: readonly number[],
      values: readonly (Value | number)[],
      ats: readonly number[],
      removed: readonly number[],
      origins?: Origins,
    ]
  | readonly [Fact.Archive, place: number, first: number, count: number, values: Uint8Array]
  | readonly [Fact.Archived, place: number, count: number]
  /**
   * `id` is given for a firing that started in another partition. `crashes` is how many it will have been through if this
   * owner dies too, by default 1, and `alone` whether no other effect runs. `stopping` is given once its effect has been
   * told to stop. A later Start replaces an earlier one.
   */
  | readonly [
      Fact.Start,
      firing: number,
      transition: number,
      binding: StoredBinding,
      id?: string,
      crashes?: number,
      alone?: boolean,
      stopping?: EffectError,
      progress?: Progress,
    ]
  | readonly [Fact.Finish, firings: readonly number[]]
  | readonly [Fact.Fired, transition: number, total: number]
  | readonly [Fact.Incident, incident: StoredIncident]
  | readonly [Fact.Resolved, incident: number]
  | readonly [Fact.Link, link: StoredLink]
  | readonly [Fact.Sent, peer: string, parcel: Parcel]
  | readonly [Fact.Delivered, peer: string, through: number]
  | readonly [Fact.Receipt, receipt: StoredReceipt]
  | readonly [Fact.Route, route: StoredRoute]
  | readonly [Fact.Move, move: StoredMove]
  | readonly [Fact.Aside, lane: string, share: Share]
  | readonly [Fact.Passed, lane: string, shares: number]
  | readonly [Fact.Pauses, pauses: StoredPauses]
  /** The tokens of a place that the structure no longer has are gone. */
  | readonly [Fact.Migrated, place: string]
  /** The count of an archive that the code no longer has. If the archive comes back, its numbering goes on from there. */
  | readonly [Fact.RemovedArchive, place: string, count: number]
  | readonly [Fact.Format, format: number]
  | readonly [Fact.Initial, initial: StoredInitial]
  /** A checkpoint begins to write these places as they are now. It may never end. */
  | readonly [Fact.Capture, generation: number, places: readonly string[]]
  /** A checkpoint's pieces are stored. */
  | readonly [Fact.Disk, manifest: Manifest]
  /** A migration has dealt with these tokens of a disk place that the structure no longer has. */
  | readonly [Fact.Removed, place: string, tokens: readonly number[]]
  /** The history's batch of this number, encoded as a list of one. It goes to an archive: see `history.ts`. */
  | readonly [Fact.History, number: number, batch: Uint8Array]
  /** An observer's note. Recovery passes over it. */
  | readonly [Fact.Note, note: unknown];

/** Tokens for an archive, numbered from `first` among all that this partition has put there. */
export interface Archiving {
  readonly place: string;
  readonly first: number;
  readonly count: number;
  /** The list of them, encoded once for the log and the archive. */
  readonly values: Uint8Array;
  /** For history: what its index is to have, if that is at hand. */
  readonly terms?: readonly number[];
}
