/** All that an owner needs of the world. A worker passes real ones, the simulator its own. */
import type { Report } from '../partition/requests/requests.js';
import type { RoutingTable } from '../partition/stored/routing-table.js';
import type { PlaceStructure, TransitionStructure } from '../partition/stored/structure.js';

export interface Clock {
  /** Milliseconds since 1970, perhaps with a fraction. */
  now(): number;
  /** How far the last `now` was ahead of a clock that is never set. It changes only when the wall clock is set. */
  readonly lead: number;
  /** Calls back after pending I/O has had its turn. */
  soon(callback: () => void): void;
  /** Returns how to cancel. The callback may come early; callers look at the time again. */
  after(ms: number, callback: () => void): () => void;
}

/** For measuring how long something takes. */
export function steadyTime(clock: Clock): number {
  return clock.now() - clock.lead;
}

export interface Stored {
  readonly sequence: number;
  readonly record: Uint8Array;
}

/**
 * Records numbered from 1, each under a topic. A method that fails for now throws a PetrimeshError that is
 * `unavailable` or `full`; an append that throws may have landed all the same.
 */
export interface Stream {
  /** Says where it is, for messages about damage. */
  readonly name: string;
  /** The largest record that it takes. It may shrink. */
  readonly recordBytes: number;
  /** How much it can hold, if that is limited. It is known once `last` has been called. */
  readonly maxBytes?: number | undefined;
  /**
   * Stores the record durably as number `after + 1`, or returns false if `after` is not the last. This is the fence.
   * It also returns false if the record has become too large.
   */
  append(topic: string, record: Uint8Array, after: number): Promise<boolean>;
  /** The number of the last record ever appended, trimmed or not. */
  last(): Promise<number>;
  /** Some of the records from `from` on, in order and with none left out. None at the end. */
  read(from: number, topic?: string): Promise<Stored[]>;
  latest(topic: string): Promise<Stored | undefined>;
  /** Drops the records before `before`, or only those of one topic. */
  trim(before: number, topic?: string): Promise<void>;
}

/** The same stream, with every call made through `relay`. */
export function relayed(stream: Stream, relay: <T>(operation: () => Promise<T>) => Promise<T>): Stream {
  return {
    name: stream.name,
    get recordBytes() {
      return stream.recordBytes;
    },
    get maxBytes() {
      return stream.maxBytes;
    },
    append: (topic, record, after) => relay(() => stream.append(topic, record, after)),
    last: () => relay(() => stream.last()),
    read: (from, topic) => relay(() => stream.read(from, topic)),
    latest: (topic) => relay(() => stream.latest(topic)),
    trim: (before, topic) => relay(() => stream.trim(before, topic)),
  };
}

export interface Store {
  /** Without a log, and snapshots of it, nothing outlives the process. */
  readonly log?: Stream | undefined;
  readonly snapshots?: Stream | undefined;
  readonly archive: Stream;
}

export type Streams = Record<keyof Store, Stream>;

export interface Post {
  /** Resolves once the peer's inbox has the envelope durably. Fails as a `Stream` does. */
  send(peer: string, envelope: Uint8Array, epoch: number): Promise<void>;
}

/** All that can be known of a running net without its code. */
export interface Deployment {
  readonly table: RoutingTable;
  readonly places: readonly PlaceStructure[];
  /** Absent until a worker has owned a partition. */
  readonly transitions?: readonly TransitionStructure[];
}

/** What a removed partition leaves when it goes to sleep. It must be woken if its inbox grows beyond `through`. */
export interface Remains {
  readonly through: number;
  readonly report: Report;
}

/** What all processes share, outside any partition's log. Fails as a `Stream` does. */
export interface Register {
  deployment(net: string): Promise<Deployment | undefined>;
  /** Compare-and-set, so `edit` may be called again. Returns the table that results. */
  change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable>;
  remains(partition: string): Promise<Remains | undefined>;
  leave(partition: string, remains: Remains): Promise<void>;
}
