/** Lower goes first. Strings go before numbers, so Infinity is behind everything. */
export type Rank = number | string;

/**
 * Something that stands in at most one line, and knows where, so that it can leave from the middle. It is no base
 * class, since V8 makes a constructor that so many classes share several times slower.
 */
export interface Standing {
  line: Line | undefined;
  position: number;
  rank: Rank;
  /** Decides between equal ranks. */
  tie: number;
  /** The first member, if this is itself a line. */
  readonly head?: Standing | undefined;
}

/**
 * A binary heap. Lines nest: one with a `home` stands there, ranked as its own first member, for as long as it has any.
 */
export class Line implements Standing {
  line: Line | undefined = undefined;
  position = 0;
  rank: Rank = 0;
  tie = 0;
  size = 0;
  home: Line | undefined = undefined;
  private members: (Standing | undefined)[] = NOBODY;

  /** `descending` concerns strings only; numbers are negated by whoever ranks them. */
  constructor(readonly descending = false) {}

  get head(): Standing | undefined {
    return this.size > 0 ? this.members[0] : undefined;
  }

  get headRank(): Rank {
    return this.members[0]!.rank;
  }

  /** Members by position, which is not their order. */
  at(position: number): Standing {
    return this.members[position]!;
  }

  add(member: Standing, rank: Rank, tie: number): void {
    member.line = this;
    member.rank = rank;
    member.tie = tie;
    // Most lines never hold a second member, and V8 would give each room for many.
    if (this.members === NOBODY) this.members = [member];
    else if (this.members.length === this.size) this.members.push(member);
    if (this.settle(member, this.size++) === 0) this.tellHome();
  }

  remove(member: Standing): void {
    const { members } = this;
    const { position } = member;
    const last = members[--this.size]!;
    members[this.size] = undefined;
    member.line = undefined;
    if (last !== member) this.settle(last, position);
    if (members.length > 1024 && this.size * 4 < members.length) members.length = this.size * 2;
    if (position === 0) this.tellHome();
  }

  /** Removes a member for good. Lines with more to forget than its position override this. */
  evict(member: Standing): void {
    this.remove(member);
  }

  moveTo(home: Line | undefined): void {
    this.line?.remove(this);
    this.home = home;
    this.tellHome();
  }

  private tellHome(): void {
    const { home, head, position } = this;
    if (home === undefined) return;
    if (head === undefined) this.line?.remove(this);
    else if (this.line === undefined) home.add(this, head.rank, head.tie);
    else {
      this.rank = head.rank;
      this.tie = head.tie;
      if (home.settle(this, position) === 0 || position === 0) home.tellHome();
    }
  }

  /** Moves a member from the hole at `from` to where it belongs, and returns that position. */
  private settle(member: Standing, from: number): number {
    const { members, size, descending } = this;
    let hole = from;
    while (hole > 0) {
      const parent = members[(hole - 1) >> 1]!;
      if (precedes(parent, member, descending)) break;
      members[hole] = parent;
      parent.position = hole;
      hole = (hole - 1) >> 1;
    }
    for (let at = hole === from ? hole * 2 + 1 : size; at < size; at = hole * 2 + 1) {
      if (at + 1 < size && precedes(members[at + 1]!, members[at]!, descending)) at++;
      const child = members[at]!;
      if (!precedes(child, member, descending)) break;
      members[hole] = child;
      child.position = hole;
      hole = at;
    }
    members[hole] = member;
    member.position = hole;
    return hole;
  }
}

const NOBODY: undefined[] = [];

function precedes(one: Standing, other: Standing, descending: boolean): boolean {
  const a = one.rank;
  const b = other.rank;
  if (typeof a === 'number' && typeof b === 'number') return a === b ? one.tie < other.tie : a < b;
  if (a === b) return one.tie < other.tie;
  return typeof a === typeof b ? a < b !== descending : typeof a === 'string';
}
