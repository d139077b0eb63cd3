/** Invariants and `done` are opaque, and may tell like states apart. So they are asked of every renaming of what they read. */
import type { Atom } from '../net/atoms.js';
import { Multiset } from '../net/multiset.js';
import type { NetSpace } from '../net/net-space.js';
import type { Reads } from '../net/view.js';
import type { Symmetry } from './symmetry.js';

const SEEN_BYTES = 100;

export class LikeStates {
  private readonly seen = new Set<string>();
  private readonly part = new Multiset();
  /** By atom. */
  private readonly isRead: boolean[] = [];

  constructor(
    private readonly space: NetSpace,
    private readonly symmetry: Symmetry,
    private readonly reads: Reads,
    private readonly ask: () => unknown,
  ) {}

  /** Undefined if it has seen this part of the loaded state before. Otherwise it leaves another state loaded. */
  agree(): boolean | undefined {
    const { space, part, seen } = this;
    const { state } = space;
    part.clear(state.atoms.length);
    for (const atom of state.atoms) {
      this.isRead[atom.id] ??= shows(atom, this.reads);
      if (this.isRead[atom.id]) part.push(atom.id, state.count(atom));
    }
    if (seen.has(part.text)) return undefined;
    seen.add(part.text);
    const verdicts = new Set<string>();
    for (const queue = [part.copy()]; queue.length > 0; ) {
      const each = queue.pop()!;
      const length = state.encode(each);
      state.load(state.next, 0, length);
      verdicts.add(JSON.stringify(this.ask()));
      space.heapMonitor.allocated(SEEN_BYTES + 10 * each.size);
      for (const renaming of this.symmetry.renamings) {
        const image = each.copy();
        image.map(renaming);
        image.sort();
        const { text } = image;
        if (!seen.has(text)) queue.push(image);
        seen.add(text);
      }
    }
    return verdicts.size === 1;
  }
}

/** A renaming keeps an atom's kind and places, and so whether it shows. */
function shows(atom: Atom, reads: Reads): boolean {
  if (atom.is === 'transit') return reads.all.size + reads.in.size > 0;
  if (atom.holds.some(({ place }) => reads.all.has(place) || reads.in.has(place))) return true;
  return atom.is === 'firing' && reads.running.has(atom.match.transition);
}
