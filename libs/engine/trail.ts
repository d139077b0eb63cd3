import type { Heap } from './heap.js';
import type { Entry } from './token.js';

/** Tokens and groups that a search has stepped over. They leave their lines, to show the next, until it is done. */
export class Trail {
  private readonly steps: { member: Entry | Heap; from: Heap }[] = [];

  get length(): number {
    return this.steps.length;
  }

  skipToken(entry: Entry): void {
    const from = entry.line!;
    this.steps.push({ member: entry, from });
    from.remove(entry);
  }

  skipGroup(group: Heap): void {
    this.steps.push({ member: group, from: group.home! });
    group.moveTo(undefined);
  }

  restore(length: number): void {
    while (this.steps.length > length) {
      const { member, from } = this.steps.pop()!;
      if ('token' in member) from.add(member, member.token.rank, member.token.id);
      else member.moveTo(from);
    }
  }
}
