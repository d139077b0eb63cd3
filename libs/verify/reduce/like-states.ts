/** Invariants and `done` are opaque, and may tell like states apart. So they are asked of every renaming of what they read. */
import type { Atom } from '../net/atoms.js';
import { Multiset } from '../net/multiset.js';
import type { NetSpace } from '../net/net-space.js';
import type { Reads } from '../net/view.js';
import { StateSet } from '../search/state-set.js';
import type { Renaming, Symmetry } from './symmetry.js';

export class LikeStates {
  private readonly seen = new StateSet();
  private readonly part = new Multiset();
  /** By atom. */
  private readonly isRead: boolean[] = [];

  constructor(
    private readonly space: NetSpace,
    private readonly symmetry: Symmetry,
    private readonly reads: Reads,
    private readonly ask: () => string,
  ) {}

  get bytes(): number {
    return this.seen.bytes;
  }

  /** Undefined if it has seen this part of the loaded state before. Otherwise it leaves another state loaded. */
  agree(): boolean | undefined {
    const { seen } = this;
    const { state, heapMonitor } = this.space;
    const first = seen.size;
    this.see(undefined);
    const verdicts = new Set<string>();
    for (let at = first; at < seen.size; at++) {
      seen.load(at, state);
      verdicts.add(this.ask());
      for (const renaming of this.symmetry.generators) this.see(renaming);
      heapMonitor.allocated(8 * state.atoms.length + 32);
    }
    return seen.size === first ? undefined : verdicts.size === 1;
  }

  private see(renaming: Renaming | undefined): void {
    const { part, seen } = this;
    const { state } = this.space;
    part.clear(state.atoms.length);
    for (const atom of state.atoms) {
      this.isRead[atom.id] ??= shows(atom, this.reads);
      if (this.isRead[atom.id]) part.push(renaming ? renaming[atom.id]! : atom.id, state.count(atom));
    }
    part.sort();
    const length = state.encode(part);
    seen.stage(state.next, length);
    seen.addStaged(-1, undefined);
  }
}

/** A renaming keeps an atom's kind and places, and so whether it shows. */
function shows(atom: Atom, reads: Reads): boolean {
  if (atom.is === 'transit') return reads.all.size + reads.in.size > 0;
  if (atom.holds.some(({ place }) => reads.all.has(place) || reads.in.has(place))) return true;
  return atom.is === 'firing' && reads.running.has(atom.match.transition);
}
