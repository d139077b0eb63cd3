import { unhandled } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import type { Atom, Atoms, FiringAtom, IncidentAtom, OwedAtom, TokenAtom, TransitAtom } from './atoms.js';
import { Multiset } from './multiset.js';

/** The most that an atom takes when packed: two variable-length integers, of five bytes each. */
const MAX_BYTES_PER_ATOM = 10;

/**
 * The one state that is unpacked at a time. A step is tried by calls of `change` and then `pack`, which undoes them.
 *
 * Packed, a state is a list of variable-length integers. For each atom in order there is the gap from the previous
 * atom's number, with a low bit that says whether a count follows. Without that the count is 1.
 */
export class State {
  next = new Int32Array(256);
  /** By place index: its tokens that are not locked, each once. */
  readonly free: TokenAtom[][];
  readonly firings: FiringAtom[] = [];
  readonly transits: TransitAtom[] = [];
  readonly incidents: IncidentAtom[] = [];
  readonly owed: OwedAtom[] = [];
  /** The state that was last packed. */
  readonly packed = new Multiset();
  /** Sees each state before it is packed, and may change it. */
  beforePacking: ((state: Multiset) => void) | undefined = undefined;
  /** The loaded state's atoms, in order of number. */
  readonly atoms: Atom[] = [];
  /** By atom. */
  private counts = new Int32Array(256);
  /** Atoms that a change has added to, by number. Some may be in `atoms` too. */
  private readonly added: Atom[] = [];
  private addedCount = 0;
  /** Pairs of an atom's number and the change in its count. */
  private readonly undoLog: number[] = [];
  private undoCount = 0;
  private bytes = new Uint8Array(this.next.buffer);
  private written = 0;

  constructor(
    model: Model,
    private readonly known: Atoms,
  ) {
    this.free = model.places.map(() => []);
  }

  count({ id }: Atom): number {
    return id < this.counts.length ? this.counts[id]! : 0;
  }

  load(words: Int32Array, from: number, length: number): void {
    const { counts, atoms } = this;
    // A limit may have been met halfway through a change.
    this.undo();
    for (const { id } of atoms) counts[id] = 0;
    for (const list of [atoms, this.firings, this.transits, this.incidents, this.owed]) empty(list);
    for (const list of this.free) empty(list);
    let id = -1;
    let value = 0;
    let shift = 0;
    let counted = false;
    for (let at = 0; at < length * 4; at++) {
      const byte = (words[from + (at >> 2)]! >>> (8 * (at & 3))) & 255;
      value |= (byte & 127) << shift;
      shift += 7;
      if (byte > 127) continue;
      if (value === 0) break;
      if (counted) counts[id] = value;
      else {
        id += value >>> 1;
        counts[id] = 1;
        this.list(this.known.all[id]!);
      }
      counted = !counted && (value & 1) === 1;
      value = 0;
      shift = 0;
    }
  }

  change(atom: Atom, by: number): void {
    const { id } = atom;
    if (id >= this.counts.length) {
      const counts = new Int32Array(2 * id);
      counts.set(this.counts);
      this.counts = counts;
    }
    if (this.counts[id] === 0) this.add(atom);
    this.counts[id]! += by;
    this.undoLog[this.undoCount++] = id;
    this.undoLog[this.undoCount++] = by;
  }

  /** Looks through the state as it has been changed. */
  find(test: (atom: Atom) => boolean): Atom | undefined {
    const { counts, added } = this;
    for (const atom of this.atoms) if (counts[atom.id]! > 0 && test(atom)) return atom;
    for (let i = 0; i < this.addedCount; i++) if (counts[added[i]!.id]! > 0 && test(added[i]!)) return added[i];
    return undefined;
  }

  /** Writes the changed state to `next`, undoes the changes, and returns how many words it wrote. */
  pack(): number {
    const { atoms, added, addedCount, counts, packed } = this;
    packed.clear(atoms.length + addedCount);
    for (let i = 0, j = 0, last = -1; i < atoms.length || j < addedCount; ) {
      const old = j === addedCount || (i < atoms.length && atoms[i]!.id < added[j]!.id);
      const { id } = old ? atoms[i++]! : added[j++]!;
      if (counts[id] === 0 || id === last) continue;
      packed.push(id, counts[id]!);
      last = id;
    }
    this.undo();
    this.beforePacking?.(packed);
    return this.encode(packed);
  }

  /** Writes any state to `next`, and returns how many words it wrote. */
  encode({ ids, counts, size }: Multiset): number {
    if ((size + 1) * MAX_BYTES_PER_ATOM > this.bytes.length) {
      this.next = new Int32Array(size * MAX_BYTES_PER_ATOM);
      this.bytes = new Uint8Array(this.next.buffer);
    }
    this.written = 0;
    for (let i = 0, last = -1; i < size; last = ids[i++]!) {
      const count = counts[i]!;
      this.write(((ids[i]! - last) << 1) | (count > 1 ? 1 : 0));
      if (count > 1) this.write(count);
    }
    while (this.written & 3) this.bytes[this.written++] = 0;
    return this.written >> 2;
  }

  private undo(): void {
    const { counts, undoLog } = this;
    for (let i = 0; i < this.undoCount; i += 2) counts[undoLog[i]!]! -= undoLog[i + 1]!;
    this.undoCount = 0;
    this.addedCount = 0;
  }

  private write(value: number): void {
    let rest = value;
    for (; rest > 127; rest >>>= 7) this.bytes[this.written++] = rest | 128;
    this.bytes[this.written++] = rest;
  }

  private add(atom: Atom): void {
    let at = this.addedCount++;
    for (; at > 0 && this.added[at - 1]!.id > atom.id; at--) this.added[at] = this.added[at - 1]!;
    this.added[at] = atom;
  }

  private list(atom: Atom): void {
    this.atoms.push(atom);
    switch (atom.is) {
      case 'token':
        this.free[atom.place.index]!.push(atom);
        break;
      case 'firing':
        this.firings.push(atom);
        break;
      case 'transit':
        this.transits.push(atom);
        break;
      case 'incident':
        this.incidents.push(atom);
        break;
      case 'owed':
        this.owed.push(atom);
        break;
      case 'spent':
        break;
      default:
        unhandled(atom);
    }
  }
}

/** Setting the length would drop the list's storage too. */
function empty(list: unknown[]): void {
  while (list.length > 0) list.pop();
}
