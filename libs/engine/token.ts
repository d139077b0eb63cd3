import type { PlaceModel, Value } from '../net/model.js';
import type { Heap, HeapMember, Rank } from './heap.js';

/** `offered` is available but for a moment's pause, in which another partition may ask for it. */
export type TokenState = 'available' | 'delayed' | 'offered' | 'locked' | 'gone';

/** A `borrowed` token's key belongs to another partition. A `copy` only shows what another partition holds. */
export type Tenure = 'own' | 'borrowed' | 'copy';

let lastTime: number | undefined;

export class Token {
  /**
   * When it became, or will become, available. V8 boxes a fraction. A field that has only ever held numbers has a box
   * in each object; this one has not, so tokens that are put together share theirs.
   */
  readonly at: number = undefined as never;
  state: TokenState = 'locked';
  /** Where its place lists it. */
  position = 0;
  entries: Entry | undefined = undefined;
  /** The memory that it is estimated to take while it is present. */
  bytes = 0;

  constructor(
    /** Unique in the partition, and higher for a later arrival. */
    readonly id: number,
    readonly place: PlaceModel,
    readonly value: Value,
    at: number,
    public tenure: Tenure,
  ) {
    if (at !== lastTime) lastTime = at;
    this.at = lastTime;
  }

  /** A token at hand beats one that must be fetched, so copies come last: but for overdue ones, whose ids are negative. */
  get rank(): Rank {
    const { order } = this.place;
    if (this.tenure === 'copy' && this.id > 0) return Infinity;
    if (order === undefined) return 0;
    const value = this.value[order.by];
    if (typeof value === 'string') return value;
    return order.descending ? 0 - Number(value) : Number(value);
  }

  /** Takes it out of every line that it stands in. */
  withdraw(): void {
    for (let entry = this.entries; entry; entry = entry.next) entry.line?.evict(entry);
    this.entries = undefined;
  }

  /** Takes it out of one line, and keeps no trace of that. */
  leave(entry: Entry): void {
    entry.line?.evict(entry);
    if (this.entries === entry) this.entries = entry.next;
    for (let before = this.entries; before; before = before.next) if (before.next === entry) before.next = entry.next;
  }

  isIn(line: Heap): boolean {
    for (let entry = this.entries; entry; entry = entry.next) if (entry.line === line) return true;
    return false;
  }
}

/** A token as it stands in one line. A token's entries are chained, so withdrawing it needs no look-up. */
export class Entry implements HeapMember {
  line: Heap | undefined = undefined;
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
