/** Picks one state to stand for all that a renaming of like keys and tokens turns it into. */
import { mix } from '../../partition/stored/hash.js';
import type { Multiset } from '../net/multiset.js';
import type { Events } from './events.js';
import type { LabelledGraph } from './labelled-graph.js';

/** By atom's number: the number of its image. */
export type Renaming = Int32Array;

/** The renamings that bring each of some like atoms to one position, and keep the positions of the levels before. */
interface Level {
  readonly renamings: readonly Renaming[];
  /** For each renaming, by atom: a hash of what the atom then is to that position. */
  readonly weights: readonly Int32Array[];
}

/** Bounds the search for symmetries to a few seconds. Any part of them is as sound as all. */
const MAX_WORK = 400_000_000;

export class Symmetry {
  /** Each renaming that it uses is a product of these. */
  readonly generators: Renaming[] = [];
  /** How many renamings its levels make together. */
  order = 1;
  private readonly levels: Level[] = [];
  private readonly eventColours: Int32Array;

  /** Builds a stabiliser chain: it fixes one atom after another, and finds where each can go while those before stay. */
  constructor(graph: LabelledGraph, { atoms }: Events, initial: Multiset) {
    const size = (atoms.at(-1)?.id ?? 0) + 1;
    const byNumber = (of: (node: number) => number) => {
      const values = new Int32Array(size);
      for (const [node, { id }] of atoms.entries()) values[id] = of(node);
      return values;
    };
    const mayGoOn = () => graph.work < MAX_WORK;
    let colours = graph.refined(graph.colours);
    this.eventColours = colours.slice(atoms.length);
    const first = new Set(initial.ids.subarray(0, initial.size));
    const nodes = [...atoms.keys()].sort((a, b) => Number(first.has(atoms[b]!.id)) - Number(first.has(atoms[a]!.id)));
    for (const node of nodes) {
      const before = colours;
      const others = nodes.filter((other) => other !== node && before[other] === before[node]);
      if (others.length === 0) continue;
      if (!mayGoOn()) break;
      const after = graph.refined(before, node);
      const found = others
        .map((other) => (mayGoOn() ? graph.automorphism(graph.refined(before, other), after, mayGoOn) : undefined))
        .filter((images) => images !== undefined);
      colours = after;
      if (found.length === 0) continue;
      const all = [Int32Array.from(atoms.keys()), ...found];
      const renamings = all.map((images) => byNumber((each) => atoms[images[each]!]!.id));
      this.levels.push({ renamings, weights: all.map((images) => byNumber((each) => mix(after[images[each]!]!))) });
      this.generators.push(...fewOf(renamings, atoms[node]!.id));
      this.order *= all.length;
    }
  }

  /** Equal for events that a renaming exchanges. */
  classOf(event: number): number {
    return this.eventColours[event]!;
  }

  /** Renames the state in place, and lists the renamings in `used`. Like states nearly always end equal, and need not. */
  represent(state: Multiset, used?: Renaming[]): void {
    const { ids, counts, size } = state;
    for (const { renamings, weights } of this.levels) {
      let best = 0;
      let least = Infinity;
      for (let choice = 0; choice < weights.length; choice++) {
        const weight = weights[choice]!;
        let sum = 0;
        for (let i = 0; i < size; i++) sum = (sum + Math.imul(weight[ids[i]!]!, counts[i]!)) | 0;
        if (sum >= least) continue;
        best = choice;
        least = sum;
      }
      if (best === 0) continue;
      state.map(renamings[best]!);
      used?.push(renamings[best]!);
    }
    state.sort();
  }
}

/** Enough of a level's renamings to take the atom everywhere that they all do. */
function fewOf(renamings: readonly Renaming[], atom: number): Renaming[] {
  const few: Renaming[] = [];
  const reached = new Set([atom]);
  for (const renaming of renamings) {
    if (reached.has(renaming.indexOf(atom))) continue;
    few.push(renaming);
    for (const each of reached) for (const kept of few) reached.add(kept[each]!);
  }
  return few;
}
