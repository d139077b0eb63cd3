import { IntList } from './int-list.js';

export interface Components {
  /** Components that no edge leaves: a run that enters one stays there. Each lists its states. */
  readonly bottoms: readonly Int32Array[];
  /** Bottom components that are one state with no edge. They are not listed. */
  readonly dead: number;
  /** By state: 1 if a proper end can be reached from it. */
  readonly canEnd: Uint8Array;
  readonly cyclic: boolean;
}

/** The edges between states, kept for the questions that only the whole graph answers. */
export class Graph {
  /** The edges of each state in turn, as the states that they lead to. */
  readonly targets = new IntList();
  /** By state: where its edges begin. It has one more entry for the end of the last. */
  readonly firsts = new IntList();
  /** The states that are proper ends. */
  readonly ends = new IntList();

  get bytes(): number {
    // The second part is what `components` will need.
    return 4 * (this.targets.data.length + this.firsts.data.length + this.ends.data.length) + 14 * this.firsts.length;
  }

  /** Strongly connected components by Tarjan's method, without recursion. A component is closed after all that it leads to. */
  components(): Components {
    const targets = this.targets.data;
    const firsts = this.firsts.data;
    const size = this.firsts.length - 1;
    // A state's flags: it is on the stack `open`; it may be its component's root; it has an edge to another component.
    const OPEN = 1;
    const ROOT = 2;
    const LEAVES = 4;
    const low = new Int32Array(size);
    const flags = new Uint8Array(size);
    const canEnd = new Uint8Array(size);
    const open = new IntList();
    const calls = new IntList();
    const bottoms: Int32Array[] = [];
    let visited = 0;
    let dead = 0;
    let cyclic = false;
    for (const end of this.ends.data.subarray(0, this.ends.length)) canEnd[end] = 1;
    const enter = (state: number) => {
      low[state] = ++visited;
      flags[state] = OPEN | ROOT;
      open.push(state);
      calls.push(state);
      calls.push(firsts[state]!);
    };
    const close = (root: number) => {
      const members = open.data.subarray(open.data.lastIndexOf(root, open.length - 1), open.length);
      let leaves = 0;
      let ends = 0;
      for (const state of members) {
        leaves |= flags[state]! & LEAVES;
        ends |= canEnd[state]!;
      }
      for (const state of members) {
        flags[state] = 0;
        canEnd[state] = ends;
      }
      open.length -= members.length;
      if (firsts[root] === firsts[root + 1]) dead++;
      else if (!leaves) bottoms.push(members.slice());
    };
    enter(0);
    while (calls.length > 0) {
      const state = calls.data[calls.length - 2]!;
      const edge = calls.data[calls.length - 1]!;
      if (edge === firsts[state + 1]) {
        calls.length -= 2;
        if (flags[state]! & ROOT) close(state);
        continue;
      }
      const target = targets[edge]!;
      if (low[target] === 0) {
        // The edge is looked at again once its target is done.
        enter(target);
        continue;
      }
      calls.data[calls.length - 1] = edge + 1;
      if (flags[target]! & OPEN) {
        cyclic = true;
        if (low[target]! >= low[state]!) continue;
        low[state] = low[target]!;
        flags[state]! &= ~ROOT;
      } else {
        flags[state]! |= LEAVES;
        canEnd[state]! |= canEnd[target]!;
      }
    }
    return { bottoms, dead, canEnd, cyclic };
  }

  /** A shortest way from a state of a cycle back to itself, as the states passed after it. */
  loopFrom(start: number): number[] {
    const parents = new Map<number, number>();
    const queue = [start];
    for (let at = 0; !parents.has(start); at++) {
      const state = queue[at]!;
      for (const target of this.targets.data.subarray(this.firsts.data[state], this.firsts.data[state + 1])) {
        if (parents.has(target)) continue;
        parents.set(target, state);
        queue.push(target);
      }
    }
    const loop = [start];
    for (let state = parents.get(start)!; state !== start; state = parents.get(state)!) loop.push(state);
    return loop.reverse();
  }
}
