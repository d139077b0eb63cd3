/**
 * The port behind which every store stands. The runtime and the admin client use nothing else of a store, and
 * `test/backends/contract.test.ts` holds each implementation to it.
 *
 * A method that fails for now throws a PetrimeshError that is `unavailable` or `full`. A write that throws may have taken
 * effect all the same, so every write is safe to repeat.
 */

import type { Answer, Report, Request } from '../partition/requests/requests.js';
import type { Member, RoutingTable } from '../partition/stored/routing-table.js';
import type { PlaceStructure, Structure, TransitionStructure } from '../partition/stored/structure.js';
import type { PutQueue } from './put-queue.js';
import type { Streams } from './storage/stream.js';

export interface Backend {
  readonly registry: Registry;
  readonly leases: Leases;
  readonly requests: Requests;
  streams(partition: Member): Streams;
  inbox(partition: string): Inbox;
  /** Given if users can put tokens to the store itself. */
  readonly puts?: PutQueue;
  /** If not, no log is written, and a partition cannot be recovered. */
  readonly keepsLogs: boolean;
  /** For how long a read may give an earlier state than one that was acknowledged, as during an election. */
  readonly staleReadsMs: number;
}

/** All that can be known of a running net without its code. */
export interface Deployment {
  readonly table: RoutingTable;
  readonly places: readonly PlaceStructure[];
  /** Absent until a worker has owned a partition. */
  readonly transitions?: readonly TransitionStructure[];
}

/** The last report of a removed partition. It needs to run again only if its inbox grows beyond the record `through`. */
export interface Remains {
  readonly through: number;
  readonly report: Report;
}

/** What all of a net's processes share outside any partition's log: above all, its routing table. */
export interface Registry {
  nets(): Promise<string[]>;
  deployment(net: string): Promise<Deployment | undefined>;
  /** With an id that no partition has had. */
  newMember(name: string, dedicated: boolean): Member;
  /** Deploys the net with these partitions, unless it is deployed already. Callers that race all get the same. */
  create(net: string, members: readonly Member[], places: readonly PlaceStructure[]): Promise<Deployment>;
  /** Compare-and-set, so `edit` may be called again. Returns the table that results. */
  change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable>;
  /** Makes the streams of the partitions that are joining, and starts the move to them. */
  admit(net: string): Promise<RoutingTable>;
  /** Records the structure of the code that now runs, for gateways and importing nets. */
  describe(structure: Structure): Promise<void>;
  /** Calls back when the net's table may have changed. A call may be lost, so callers also poll. Returns how to stop. */
  watch(net: string, changed: () => void): () => void;
  remains(partition: string): Promise<Remains | undefined>;
  /** Stores a removed partition's last report, unless a later owner has stored one. */
  leave(partition: string, remains: Remains): Promise<void>;
}

/** One record of an inbox. Those with no envelope serve the backend, and only have to be counted. */
export interface Mail {
  readonly sequence: number;
  readonly envelope?: Uint8Array | undefined;
}

/** A partition's queue of envelopes from its peers, numbered from 1. It may hold duplicates, which the links drop. */
export interface Inbox {
  /** Resolves once the envelope is durable. `from` and `ownerEpoch` are the sender's. */
  send(envelope: Uint8Array, from: string, ownerEpoch: number): Promise<void>;
  /** The number of the last record that it has ever had. */
  last(): Promise<number>;
  /** Some of the records after this one, in order. None at the end. */
  read(after: number): Promise<Mail[]>;
  /** Drops the records up to this one. `ownerEpochs` gives each peer's latest, so that what earlier owners left half sent can go too. */
  trim(through: number, ownerEpochs: () => Promise<ReadonlyMap<string, number>>): Promise<void>;
  /** Announces new records, with their envelopes if those are at hand. An announcement may be lost, and its number is Infinity if it is not known. Returns how to stop. */
  watch(arrived: (mail: Mail) => void): () => void;
}

/** A worker process, as others see it. */
export interface Presence {
  readonly pid: number;
  readonly host: string;
  /** If the process is another partition's worker: that partition's name. */
  readonly caretaker?: string | undefined;
  /** The latest stored format that its release reads. 0.1.0 does not say. */
  readonly reads?: number;
  /** Why it cannot write to its store, if it cannot. */
  readonly trouble?: string | undefined;
}

export interface Holder extends Presence {
  readonly id: string;
}

export interface StoredLease {
  readonly holder: Holder | null;
  readonly leaseMs: number;
  /** A record that the partition's log has had. 0.1.0 leaves it out. */
  readonly reached?: number;
}

/** One value for each partition, changed by compare-and-set. `workers/lease.ts` makes a lease of it; a backend needs no clock. */
export interface Leases {
  /** The revision is 0 if there has never been one. */
  read(partition: string): Promise<{ readonly value: StoredLease | undefined; readonly revision: number }>;
  /** Returns the new revision, or undefined if `revision` is not the current one. */
  swap(partition: string, value: StoredLease, revision: number): Promise<number | undefined>;
  /** Makes `isConnected` true of this holder, until the process ends or the function that it returns is called. */
  connect(holder: string): () => void;
  isConnected(holder: string): Promise<boolean>;
}

/** What a partition's owner answers. */
export interface Server {
  ask<R extends Request>(request: R): Promise<Answer<R>>;
  presence(): Presence;
}

/** Carries requests to a partition's owner. With no owner they fail as `unavailable`. */
export interface Requests {
  ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>>;
  presence(partition: Member): Promise<Presence>;
  /** Returns how to stop. `failed` is called if the store will never let it serve. */
  serve(partition: Member, server: Server, failed: (error: Error) => void): () => void;
}
