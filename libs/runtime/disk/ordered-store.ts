/**
 * The port behind which the local copy's file stands: bytes by key, in order of key. Every call is synchronous, since a
 * search cannot wait. A call erases the store and throws `CopyDamaged` if what it reads is not what was written, and a PetrimeshError that is
 * `full` or `unavailable` if it cannot write. `test/backends/ordered-store.test.ts` holds it to that.
 */

export type KeyValue = readonly [key: string, value: Uint8Array];

export interface OrderedStore {
  /** Says where it is, for messages. */
  readonly name: string;
  /** The first `limit` entries with a key from `from` on and before `to`. */
  scan(from: string, to: string, limit: number): KeyValue[];
  /** All the keys in such a range, in no order. They are not checked. */
  keys(from: string, to: string): string[];
  /** Those of the keys that it has, in no order. */
  get(keys: readonly string[]): KeyValue[];
  /** The first 4 bytes of each value are left for the store's own use. */
  put(entries: readonly KeyValue[]): void;
  /** As `get`, and removes them. */
  take(keys: readonly string[]): KeyValue[];
  /** These two return how many there were. */
  delete(keys: readonly string[]): number;
  deleteRange(from: string, to: string): number;
  /** All or nothing, also across a crash. A crash may lose the last transactions. */
  transact(write: () => void): void;
  /** Leaves it empty, however damaged it is. */
  erase(): void;
  /** For damage that its caller has found. It erases the store, and returns what to throw. */
  damaged(what: string): Error;
  close(discard: boolean): void;
}

export const RESERVED_BYTES = 4;
