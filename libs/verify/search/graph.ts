import { IntList } from './int-list.js';

export interface Components {
  /** Components that no edge leaves: a run that enters one stays there. Each lists its states. */
  readonly bottoms: readonly Int32Array[];
  /** Bottom components that are one state with no edge. They are not listed. */
  readonly dead: number;
  /** By state: 1 if a proper end can be reached from it. */
  readonly canEnd: Uint8Array;
  /** Components that have a cycle. Each comes after all that it leads to. */
  readonly cycles: readonly Int32Array[];
  readonly cyclic: boolean;
}

export interface Edge {
  readonly state: number;
  readonly step: number;
  readonly target: number;
}

/** The edges between states, kept for the questions that only the whole graph answers. */
export class Graph {
  /** The edges of each state in turn, as the states that they lead to. For an added step (see `Space.isAdded`) its bits are inverted. */
  targets = new IntList();
  /** By state: where its edges begin. It has one more entry for the end of the last. */
  firsts = new IntList();
  /** The states that are proper ends. */
  readonly ends = new IntList();

  get bytes(): number {
    // The second part is what `components` will need.
    return 4 * (this.targets.data.length + this.firsts.data.length + this.ends.data.length) + 14 * this.firsts.length;
  }

  targetOf(edge: number): number {
    const target = this.targets.data[edge]!;
    return target < 0 ? ~target : target;
  }

  /** By edge: 1 for an added step. */
  addedEdges(): Uint8Array {
    const added = new Uint8Array(this.targets.length);
    for (let edge = 0; edge < added.length; edge++) added[edge] = this.targets.data[edge]! >>> 31;
    return added;
  }

  /** Gives some states other edges. */
  replace(edges: ReadonlyMap<number, Int32Array>): void {
    const { targets, firsts } = this;
    [this.targets, this.firsts] = [new IntList(), new IntList()];
    for (let state = 0; state < firsts.length - 1; state++) {
      this.firsts.push(this.targets.length);
      const own = edges.get(state) ?? targets.data.subarray(firsts.data[state], firsts.data[state + 1]);
      for (const target of own) this.targets.push(target);
    }
    this.firsts.push(this.targets.length);
  }

  /**
   * Strongly connected components by Tarjan's method, without recursion. A component is closed after all that it leads to.
   * Edges for which `removed` has a 1 do not count.
   */
  components(removed?: Uint8Array): Components {
    const firsts = this.firsts.data;
    const size = this.firsts.length - 1;
    // A state's flags: it is on the stack `open`; it may be its component's root; it has an edge to another component; or within its own.
    const OPEN = 1;
    const ROOT = 2;
    const LEAVES = 4;
    const STAYS = 8;
    const low = new Int32Array(size);
    const flags = new Uint8Array(size);
    const canEnd = new Uint8Array(size);
    const open = new IntList();
    const calls = new IntList();
    const bottoms: Int32Array[] = [];
    let visited = 0;
    let dead = 0;
    const cycles: Int32Array[] = [];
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
      let all = 0;
      let ends = 0;
      for (const state of members) {
        all |= flags[state]!;
        ends |= canEnd[state]!;
      }
      for (const state of members) {
        flags[state] = 0;
        canEnd[state] = ends;
      }
      open.length -= members.length;
      if (all & STAYS) cycles.push(members.slice());
      if (all & LEAVES) return;
      if (all & STAYS) bottoms.push(cycles.at(-1)!);
      else dead++;
    };
    for (let root = 0; root < size || calls.length > 0; ) {
      if (calls.length === 0 && low[root++] !== 0) continue;
      if (calls.length === 0) enter(root - 1);
      const state = calls.data[calls.length - 2]!;
      const edge = calls.data[calls.length - 1]!;
      if (edge === firsts[state + 1]) {
        calls.length -= 2;
        if (flags[state]! & ROOT) close(state);
        continue;
      }
      const target = this.targetOf(edge);
      if (low[target] === 0 && !removed?.[edge]) {
        // The edge is looked at again once its target is done.
        enter(target);
        continue;
      }
      calls.data[calls.length - 1] = edge + 1;
      if (removed?.[edge]) continue;
      if (flags[target]! & OPEN) {
        flags[state]! |= STAYS;
        if (low[target]! >= low[state]!) continue;
        low[state] = low[target]!;
        flags[state]! &= ~ROOT;
      } else {
        flags[state]! |= LEAVES;
        canEnd[state]! |= canEnd[target]!;
      }
    }
    return { bottoms, dead, canEnd, cycles, cyclic: cycles.length > 0 };
  }

  /** A shortest list of one or more edges from one state to another, which there must be. */
  edgesBetween(start: number, end: number, removed: Uint8Array): Edge[] {
    const reachedBy = new Map<number, Edge>();
    const queue = [start];
    for (let at = 0; !reachedBy.has(end); at++) {
      const state = queue[at]!;
      for (let edge = this.firsts.data[state]!; edge < this.firsts.data[state + 1]!; edge++) {
        const target = this.targetOf(edge);
        if (removed[edge] || reachedBy.has(target)) continue;
        reachedBy.set(target, { state, step: edge - this.firsts.data[state]!, target });
        queue.push(target);
      }
    }
    const edges = [reachedBy.get(end)!];
    while (edges.at(-1)!.state !== start) edges.push(reachedBy.get(edges.at(-1)!.state)!);
    return edges.reverse();
  }
}
