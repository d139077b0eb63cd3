/** Lower goes first. Strings go before numbers, so Infinity is behind everything. */
export type Rank = number | string;

/**
 * Something that stands in at most one line, and knows where, so that it can leave from the middle. It is no base
 * class, since V8 makes a constructor that so many classes share several times slower.
 */
export interface HeapMember {
  line: Heap | undefined;
  position: number;
  /** The first member, if this is itself a line. */
  readonly head?: HeapMember | undefined;
}

// A member is three cells of one array, so that sifting compares without touching the members themselves.
const RANK = 0;
const TIE = 1;
const MEMBER = 2;
const WIDTH = 3;
/** Most lines stay shorter than this, and `push` would give each room for twice as many. */
const SHORT = 16;

/**
 * A binary heap, ordered by rank and then by a tie-breaker. Lines nest: one with a `home` stands there, ranked by
 * its own first member, for as long as it has any.
 */
export class Heap implements HeapMember {
  line: Heap | undefined = undefined;
  position = 0;
  size = 0;
  home: Heap | undefined = undefined;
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
    member.line = this;
    if (this.cells === NO_CELLS) this.cells = [rank, tie, member];
    else if (this.cells.length === this.size * WIDTH) {
      if (this.size < SHORT) this.cells = this.cells.concat([rank, tie, member]);
      else this.cells.push(rank, tie, member);
    }
    if (this.settle(this.size++ * WIDTH, member, rank, tie) === 0) this.tellHome();
  }

  remove(member: HeapMember): void {
    const { cells } = this;
    const hole = member.position;
    const last = --this.size * WIDTH;
    const moved = cells[last + MEMBER] as HeapMember;
    cells[last + MEMBER] = undefined;
    member.line = undefined;
    if (hole !== last) this.settle(hole, moved, cells[last + RANK] as Rank, cells[last + TIE] as number);
    if (cells.length > 1024 && last * 4 < cells.length) cells.length = last * 2;
    if (hole === 0) this.tellHome();
  }

  /** Removes a member for good. Lines with more to forget than its position override this. */
  evict(member: HeapMember): void {
    this.remove(member);
  }

  moveTo(home: Heap | undefined): void {
    this.line?.remove(this);
    this.home = home;
    this.tellHome();
  }

  private tellHome(): void {
    const { home, cells } = this;
    if (home === undefined) return;
    if (this.size === 0) this.line?.remove(this);
    else if (this.line === undefined) home.add(this, cells[RANK] as Rank, cells[TIE] as number);
    else {
      const before = this.position;
      if (home.settle(before, this, cells[RANK] as Rank, cells[TIE] as number) === 0 || before === 0) home.tellHome();
    }
  }

  /** Moves a member from the hole at `from` to where it belongs, and returns that position. */
  private settle(from: number, member: HeapMember, rank: Rank, tie: number): number {
    const { cells } = this;
    let hole = from;
    while (hole > 0) {
      const parent = (((hole - WIDTH) / (2 * WIDTH)) | 0) * WIDTH;
      if (this.precedes(parent, rank, tie)) break;
      hole = this.fill(hole, parent);
    }
    if (hole === from) {
      const end = this.size * WIDTH;
      for (let child = hole * 2 + WIDTH; child < end; child = hole * 2 + WIDTH) {
        const right = child + WIDTH;
        if (right < end && this.precedes(right, cells[child + RANK] as Rank, cells[child + TIE] as number))
          child = right;
        if (!this.precedes(child, rank, tie)) break;
        hole = this.fill(hole, child);
      }
    }
    cells[hole + RANK] = rank;
    cells[hole + TIE] = tie;
    cells[hole + MEMBER] = member;
    member.position = hole;
    return hole;
  }

  private fill(hole: number, from: number): number {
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

/** Not empty, which to V8 would make it another kind of array than the rest. */
const NO_CELLS: unknown[] = [undefined];
