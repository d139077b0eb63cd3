import type { Heap } from '../heap.js';
import type { Entry } from '../token.js';

/**
 * The tokens and groups that a running search has tried and skipped. A heap shows only its first member, so each is
 * taken out to reveal the next, and is put back when the search backtracks.
 */
export class SkipStack {
  private readonly items: { member: Entry | Heap; from: Heap }[] = [];

  get length(): number {
    return this.items.length;
  }

  skipToken(entry: Entry): void {
    const from = entry.heap!;
    this.items.push({ member: entry, from });
    from.remove(entry);
  }

  skipGroup(group: Heap): void {
    this.items.push({ member: group, from: group.parent! });
    group.moveTo(undefined);
  }

  /** Puts back all that was skipped since the stack had this length. */
  restore(length: number): void {
    while (this.items.length > length) {
      const { member, from } = this.items.pop()!;
      if ('token' in member) from.add(member, member.token.rank, member.token.id);
      else member.moveTo(from);
    }
  }
}
