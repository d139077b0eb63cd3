export interface Stored {
  readonly sequence: number;
  readonly record: Uint8Array;
}

/**
 * Records numbered from 1, each under a topic. A method that fails for now throws a PetrimeshError that is
 * `unavailable` or `full`; an append that throws may have landed all the same.
 */
export interface Stream {
  /** Says where it is, for error messages. */
  readonly name: string;
  /** The largest record that it takes. It may shrink. */
  readonly recordBytes: number;
  /** How much it can hold, if that is limited. It is known once `last` has been called. */
  readonly maxBytes?: number | undefined;
  /**
   * Stores the record durably as number `after + 1`, or returns false if `after` is not the last. This is the fence.
   * It also returns false if the record has become too large.
   *
   * `puts` leave the backend's `PutQueue` in the same transaction. If one is not there, it returns false.
   */
  append(topic: string, record: Uint8Array, after: number, puts?: readonly number[]): Promise<boolean>;
  /** The number of the last record ever appended, trimmed or not. */
  last(): Promise<number>;
  /** Some of the records from `from` on, in order and with none left out. None at the end. A caller that needs no more than `most` says so. */
  read(from: number, topic?: string, most?: number): Promise<Stored[]>;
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
    append: (topic, record, after, puts) => relay(() => stream.append(topic, record, after, puts)),
    last: () => relay(() => stream.last()),
    read: (from, topic, most) => relay(() => stream.read(from, topic, most)),
    latest: (topic) => relay(() => stream.latest(topic)),
    trim: (before, topic) => relay(() => stream.trim(before, topic)),
  };
}

/** What one partition keeps: its log, snapshots of that, and the tokens of its archives. */
export interface Streams {
  readonly log: Stream;
  readonly snapshots: Stream;
  readonly archive: Stream;
}
