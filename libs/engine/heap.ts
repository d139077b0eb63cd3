import type { PlaceModel, Value } from '../net/model.js';

/** Lower goes first. Strings go before numbers, so Infinity is behind everything. */
export type Rank = number | string;

export function rankOf(order: PlaceModel['order'], value: Value): Rank {
  if (order === undefined) return 0;
  const by = value[order.by];
  if (typeof by === 'string') return by;
  return order.descending ? 0 - Number(by) : Number(by);
}

/**
 * Something that is in at most one heap and knows its position there, so that it can be removed from the middle. This
 * is an interface and not a base class, since V8 makes a constructor that many classes share several times slower.
 */
export interface HeapMember {
  heap: Heap | undefined;
  position: number;
  /** The first member, if this member is itself a heap. */
  readonly head?: HeapMember | undefined;
}

// A member is three cells of one array, so that sifting compares without touching the members themselves.
const RANK = 0;
const TIE = 1;
const MEMBER = 2;
const WIDTH = 3;
/** Below this size a heap grows by exact copies. Most stay this small, and `push` would reserve room that they never use. */
const SMALL_SIZE = 16;

/**
 * A binary heap, ordered by rank and then by a tie-breaker. Heaps nest: one that has a `parent` is a member of that
 * parent whenever it is not empty, with the rank of its own first member.
 */
export class Heap implements HeapMember {
  heap: Heap | undefined = undefined;
  position = 0;
  size = 0;
  /** The heap that it joins when it has members. `heap` is the one that it is in at the moment. */
  parent: Heap | undefined = undefined;
  private cells: unknown[] = NO_CELLS;

  /** `descending` concerns strings only; numbers are negated by whoever ranks them. */
  constructor(readonly descending = false) {}

  get head(): HeapMember | undefined {
    return this.size > 0 ? (this.cells[MEMBER] as HeapMember) : undefined;
  }

  get headRank(): Rank {
    return this.cells[RANK] as Rank;
  }

  /** Members by position, which is not their order. */
  at(index: number): HeapMember {
    return this.cells[index * WIDTH + MEMBER] as HeapMember;
  }

  add(member: HeapMember, rank: Rank, tie: number): void {
    member.heap = this;
    if (this.cells === NO_CELLS) this.cells = [rank, tie, member];
    else if (this.cells.length === this.size * WIDTH) {
      if (this.size < SMALL_SIZE) this.cells = this.cells.concat([rank, tie, member]);
      else this.cells.push(rank, tie, member);
    }
    if (this.sift(this.size++ * WIDTH, member, rank, tie) === 0) this.updateParent();
  }

  remove(member: HeapMember): void {
    const { cells } = this;
    const hole = member.position;
    const last = --this.size * WIDTH;
    const moved = cells[last + MEMBER] as HeapMember;
    cells[last + MEMBER] = undefined;
    member.heap = undefined;
    if (hole !== last) this.sift(hole, moved, cells[last + RANK] as Rank, cells[last + TIE] as number);
    if (cells.length > 1024 && last * 4 < cells.length) cells.length = last * 2;
    if (hole === 0) this.updateParent();
  }

  /** Removes a member permanently, whereas after `remove` it may be added again. Subclasses override this to clean up. */
  evict(member: HeapMember): void {
    this.remove(member);
  }

  moveTo(parent: Heap | undefined): void {
    this.heap?.remove(this);
    this.parent = parent;
    this.updateParent();
  }

  /** After its first member has changed: joins its parent, leaves it, or moves to its new rank there. */
  private updateParent(): void {
    const { parent, cells } = this;
    if (parent === undefined) return;
    if (this.size === 0) this.heap?.remove(this);
    else if (this.heap === undefined) parent.add(this, cells[RANK] as Rank, cells[TIE] as number);
    else {
      const before = this.position;
      if (parent.sift(before, this, cells[RANK] as Rank, cells[TIE] as number) === 0 || before === 0)
        parent.updateParent();
    }
  }

  /** Sifts a member up or down from the vacant position `from`, and returns where it ends. */
  private sift(from: number, member: HeapMember, rank: Rank, tie: number): number {
    const { cells } = this;
    let hole = from;
    while (hole > 0) {
      const above = (((hole - WIDTH) / (2 * WIDTH)) | 0) * WIDTH;
      if (this.precedes(above, rank, tie)) break;
      hole = this.fillHole(hole, above);
    }
    if (hole === from) {
      const end = this.size * WIDTH;
      for (let child = hole * 2 + WIDTH; child < end; child = hole * 2 + WIDTH) {
        const right = child + WIDTH;
        if (right < end && this.precedes(right, cells[child + RANK] as Rank, cells[child + TIE] as number))
          child = right;
        if (!this.precedes(child, rank, tie)) break;
        hole = this.fillHole(hole, child);
      }
    }
    cells[hole + RANK] = rank;
    cells[hole + TIE] = tie;
    cells[hole + MEMBER] = member;
    member.position = hole;
    return hole;
  }

  /** Moves the member at `from` into the hole, and returns the new hole. */
  private fillHole(hole: number, from: number): number {
    const { cells } = this;
    const member = cells[from + MEMBER] as HeapMember;
    cells[hole + RANK] = cells[from + RANK];
    cells[hole + TIE] = cells[from + TIE];
    cells[hole + MEMBER] = member;
    member.position = hole;
    return from;
  }

  private precedes(position: number, rank: Rank, tie: number): boolean {
    const own = this.cells[position + RANK] as Rank;
    if (typeof own === 'number' && typeof rank === 'number') {
      return own === rank ? (this.cells[position + TIE] as number) < tie : own < rank;
    }
    if (own === rank) return (this.cells[position + TIE] as number) < tie;
    return typeof own === typeof rank ? own < rank !== this.descending : typeof own === 'string';
  }
}

/**
 * Shared by all heaps that never had a member. V8 gives `[]` another element kind than real cells, which would slow
 * every access.
 */
const NO_CELLS: unknown[] = [undefined];
