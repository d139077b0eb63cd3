import type { PlaceModel, Value } from '../net/model.js';
import { type Heap, type HeapMember, type Rank, rankOf } from './heap.js';

/**
 * A `delayed` token's time has not come yet. An `offered` one is briefly kept from this partition's arcs, so that
 * another partition has a chance to borrow it. A `locked` one is held, as by a running firing. A `gone` one has left
 * its place. An `unloaded` one is still there, on disk, and gets a new `Token` when it is needed again.
 */
export type TokenState = 'available' | 'delayed' | 'offered' | 'locked' | 'gone' | 'unloaded';

/** In place of a `Token.position`: it is on disk, and has been loaded or is only being looked at. */
export const WRITTEN = -1;
export const NOT_RESIDENT = -2;

/**
 * On what terms a partition has a token:
 * - `own`: it belongs here.
 * - `borrowed`: it is here on loan, and its key belongs to another partition.
 * - `copy`: it is not here. It stands for a token in another partition, so that a search can find what to borrow.
 */
export type Tenure = 'own' | 'borrowed' | 'copy';

/** The last token's `at`. Tokens with an equal time get this very number, and so share its box. */
let lastTime: number | undefined;

/** A token in a partition's memory: its frozen `value`, its state, and where it is indexed. */
export class Token {
  /**
   * When it became, or will become, available. V8 keeps a number this large in a heap box, and gives each object a box
   * of its own if the field has only ever held numbers. Starting as undefined avoids that, so that tokens which are put
   * together share one box.
   */
  readonly at: number = undefined as never;
  state: TokenState = 'locked';
  /** Its index in its place's `Stock`. */
  position = 0;
  /** The start of the linked list of its entries: one for each heap that it is in. */
  entries: Entry | undefined = undefined;
  /** The memory that it is estimated to take while it is present. */
  bytes = 0;
  /** What made it: see `stored/origin.ts`. It is only declared, so that a token without one is no larger. */
  declare readonly origin?: string;

  constructor(
    /** Unique in the partition, and higher for a later arrival. */
    readonly id: number,
    readonly place: PlaceModel,
    readonly value: Value,
    at: number,
    public tenure: Tenure,
    origin?: string | null,
  ) {
    if (origin) this.origin = origin;
    if (at !== lastTime) lastTime = at;
    this.at = lastTime;
  }

  /**
   * Its rank in the place's order. Copies come last, since a token that is here need not be borrowed. The exception is
   * a copy that has waited too long in another partition (S15), which the borrower marks with a negative id.
   */
  get rank(): Rank {
    return this.tenure === 'copy' && this.id > 0 ? Infinity : rankOf(this.place.order, this.value);
  }

  /** Takes it out of every heap that it is in. */
  withdraw(): void {
    for (let entry = this.entries; entry; entry = entry.next) entry.heap?.evict(entry);
    this.entries = undefined;
  }

  /** Takes it out of one heap, and unlinks that entry from its list. */
  removeEntry(entry: Entry): void {
    entry.heap?.evict(entry);
    if (this.entries === entry) this.entries = entry.next;
    for (let before = this.entries; before; before = before.next) if (before.next === entry) before.next = entry.next;
  }

  isIn(heap: Heap): boolean {
    for (let entry = this.entries; entry; entry = entry.next) if (entry.heap === heap) return true;
    return false;
  }
}

/** A token's membership of one heap. A token's entries form a linked list, so withdrawing it needs no look-up. */
export class Entry implements HeapMember {
  heap: Heap | undefined = undefined;
  position = 0;
  next: Entry | undefined;

  constructor(readonly token: Token) {
    this.next = token.entries;
    token.entries = this;
  }
}

export function oldestOf(tokens: readonly Token[]): number {
  return tokens.reduce((oldest, token) => Math.min(oldest, token.at), Infinity);
}
