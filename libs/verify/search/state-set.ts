import { IntList } from './int-list.js';

/** Before each state's words: its number, and their count. */
const HEADER = 2;

/** The states seen so far, numbered in the order in which they were found. */
export class StateSet {
  /** By state: the one from which it was first reached, or -1. */
  readonly parents = new IntList();
  private readonly words = new IntList();
  private readonly offsets = new IntList();
  /** Open addressing. A slot holds the offset of a state's words, which is never 0. */
  private table = new Int32Array(1024);
  /** Like `words`, with each state's hash in place of its number. */
  private readonly staged = new IntList();
  /** Receives the reads that only prefetch memory, so that the compiler cannot drop them as unused. */
  prefetched = 0;

  get size(): number {
    return this.offsets.length;
  }

  get bytes(): number {
    return 4 * (this.words.data.length + this.offsets.data.length + this.parents.data.length + this.table.length);
  }

  /** Copies a state, to be added by the next `addStaged`. Returns how many words wait. */
  stage(state: Int32Array, length: number): number {
    const { staged } = this;
    staged.reserve(HEADER + length);
    const { data } = staged;
    const from = staged.length + HEADER;
    data[from - 2] = hash(state, 0, length);
    data[from - 1] = length;
    for (let i = 0; i < length; i++) data[from + i] = state[i]!;
    staged.length = from + length;
    return staged.length;
  }

  /** Adds those that are new, and gives `numbers` the number of each. */
  addStaged(parent: number, numbers: IntList | undefined): void {
    const { table, staged } = this;
    const { data } = staged;
    // Prefetch. A look-up mostly waits for memory, and these reads do not depend on each other, so their waits overlap.
    for (let at = 0; at < staged.length; at += HEADER + data[at + 1]!) {
      this.prefetched ^= this.words.data[table[data[at]! & (table.length - 1)]!]!;
    }
    for (let at = 0; at < staged.length; at += HEADER + data[at + 1]!) {
      const number = this.add(data, at + HEADER, parent);
      numbers?.push(number);
    }
    staged.length = 0;
  }

  /** Given a `Space`, it returns how many steps lead out of the state. */
  load<T>(state: number, space: { load(words: Int32Array, from: number, length: number): T }): T {
    const offset = this.offsets.data[state]!;
    return space.load(this.words.data, offset, this.words.data[offset - 1]!);
  }

  equals(state: number, other: Int32Array, length: number): boolean {
    const offset = this.offsets.data[state]!;
    const { data } = this.words;
    return data[offset - 1] === length && data.subarray(offset, offset + length).every((word, i) => word === other[i]);
  }

  private add(staged: Int32Array, from: number, parent: number): number {
    const { table } = this;
    const { data } = this.words;
    const length = staged[from - 1]!;
    const mask = table.length - 1;
    let slot = staged[from - 2]! & mask;
    for (let offset = table[slot]!; offset !== 0; offset = table[slot]!) {
      if (data[offset - 1] === length) {
        let same = 0;
        while (same < length && data[offset + same] === staged[from + same]) same++;
        if (same === length) return data[offset - 2]!;
      }
      slot = (slot + 1) & mask;
    }
    return this.insert(slot, staged, from, parent);
  }

  private insert(slot: number, staged: Int32Array, from: number, parent: number): number {
    const length = staged[from - 1]!;
    const { words, size } = this;
    words.reserve(HEADER + length);
    const { data } = words;
    const offset = words.length + HEADER;
    data[offset - 2] = size;
    data[offset - 1] = length;
    for (let i = 0; i < length; i++) data[offset + i] = staged[from + i]!;
    words.length = offset + length;
    this.table[slot] = offset;
    this.offsets.push(offset);
    this.parents.push(parent);
    if (size * 2 > this.table.length) this.rehash();
    return size;
  }

  private rehash(): void {
    const table = new Int32Array(this.table.length * 2);
    const { data } = this.words;
    const mask = table.length - 1;
    for (let state = 0; state < this.size; state++) {
      const offset = this.offsets.data[state]!;
      let slot = hash(data, offset, data[offset - 1]!) & mask;
      while (table[slot] !== 0) slot = (slot + 1) & mask;
      table[slot] = offset;
    }
    this.table = table;
  }
}

function hash(words: Int32Array, from: number, length: number): number {
  let state = length;
  for (let i = from; i < from + length; i++) {
    state = Math.imul(state ^ words[i]!, 0x9e3779b1);
    state ^= state >>> 15;
  }
  state = Math.imul(state, 0x85ebca6b);
  return state ^ (state >>> 13);
}
