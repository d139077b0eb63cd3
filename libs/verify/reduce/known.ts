/**
 * The atoms that have been seen in real states. Output functions are opaque, so a reduction works from these alone: it
 * considers every step that they could allow. That is sound once a reduced search meets no other atom. If another were
 * reachable, the shortest way to it would use known atoms only, and the reduced search would take its last step too.
 */
import { Random } from '../../sim/random.js';
import type { Multiset } from '../net/multiset.js';
import type { NetSpace } from '../net/net-space.js';
import { advance } from '../search/search.js';

/** The net cannot be reduced. The message completes "No reduction was used, since". */
export class Irreducible extends Error {}

const MAX_ATOMS = 50_000;
const MAX_WALK_STEPS = 2000;
/** More copies than the arcs of one transition can bind, where none has a count. */
const ENOUGH = 1000;

export class Known {
  /** By atom: the most copies that a state may have without being new. 0 for an unknown atom. */
  readonly copies: number[] = [];
  /** It rises with everything that is learnt. */
  version = 0;
  private size = 0;
  /** By place: whether an arc takes lists from it. Only then do more copies allow more bindings. */
  readonly isListed: readonly boolean[];
  private readonly random = new Random(1);
  /** The last state with something new, from which the next run goes on. */
  private latest: Multiset | undefined;
  private readonly taken = new Set<unknown>();

  constructor(private readonly space: NetSpace) {
    const { places, transitions } = space.scenario.model;
    const listed = transitions.flatMap(({ arcs }) =>
      arcs.flatMap(({ count, place }) => (count && count.kind !== 'keys' ? place : [])),
    );
    this.isListed = places.map((place) => listed.includes(place));
  }

  learn(state: Multiset): void {
    const { copies, version } = this;
    const { ids, counts, size } = state;
    for (let i = 0; i < size; i++) {
      const id = ids[i]!;
      if (counts[i]! <= (copies[id] ?? 0)) continue;
      const atom = this.space.atoms.all[id]!;
      while (copies.length <= id) copies.push(0);
      if (copies[id] === 0 && ++this.size > MAX_ATOMS)
        throw new Irreducible(`the net has over ${MAX_ATOMS.toLocaleString('en')} different tokens and firings`);
      copies[id] = atom.is === 'token' && this.isListed[atom.place.index] ? counts[i]! : 2 ** 30;
      this.version++;
    }
    if (this.version > version) this.latest = state.copy();
  }

  countOf(id: number): number {
    return Math.min(ENOUGH, this.copies[id] ?? 0);
  }

  /** Random runs, until they have found nothing new for a while. Each atom that they find saves a restart of the search. */
  async explore(breathe: () => Promise<void>): Promise<void> {
    const { space, random, taken } = this;
    space.state.beforePacking = (state) => this.learn(state);
    for (let steps = 0, lastNews = 0; steps < 3 * lastNews + 30 * this.size + 10; steps++) {
      await breathe();
      const { version } = this;
      const length = this.latest ? space.state.encode(this.latest) : space.start();
      this.latest = undefined;
      let count = space.load(space.next, 0, length);
      for (let left = Math.min(MAX_WALK_STEPS, 20 * this.size); left > 0; left--, steps++) {
        checkReadsNoId(space);
        space.checker.check(() => {});
        if (count === 0) break;
        const fresh = space.moves.slice(0, count).flatMap((move, step) => (taken.has(move) ? [] : step));
        const step = fresh.length > 0 ? random.pick(fresh) : random.integer(0, count - 1);
        taken.add(space.moves[step]);
        count = advance(space, step);
      }
      if (this.version > version) lastNews = steps;
    }
  }
}

export function checkReadsNoId({ choices }: NetSpace): void {
  if (choices.read.has('id')) throw new Irreducible('the net reads `id`, which depends on all other firings');
}
