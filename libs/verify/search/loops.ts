/**
 * Finds a loop that a run could stay in for ever. A loop does not count if it is *unfair*: if again and again it passes
 * over something that a real run would in the end do, and never does it.
 */
import type { Edge } from './graph.js';
import type { Search } from './search.js';

/** What may be relied on. Steps are those of the loaded state. */
export interface Fairness {
  /** Whether the step happens only a finite number of times in a run. Added steps need not be named. */
  isRare(step: number): boolean;
  /** Names what the step does. */
  factsOf(step: number): readonly string[];
  /** Facts that must be among a loop's, if the loop has this step and its facts are `facts`. Fewer facts never ask for less. */
  duesOf(step: number, facts: ReadonlySet<string>): readonly string[];
}

/** It starts and ends at its state that is nearest to the start of the search. */
export type Loop = readonly Edge[];

/** Bounds the detours that a loop is shown with. */
const MAX_SHOWN_EDGES = 400;

/** A loop from which no proper end can be reached at all, except by an added step. */
export function findTrap({ graph }: Search): Loop | undefined {
  const added = graph!.addedEdges();
  const { bottoms, canEnd } = graph!.components(added);
  const state = leastOf(bottoms.filter(([first]) => !canEnd[first!]).map(leastOf));
  return state < Infinity ? graph!.edgesBetween(state, state, added) : undefined;
}

/** `leaves` says whether a step of the loaded state cannot be part of the loop that is looked for. */
export async function findFairLoop(
  search: Search,
  fairness: Fairness,
  leaves: (step: number) => boolean,
): Promise<Loop | undefined> {
  const graph = search.graph!;
  const removed = graph.addedEdges();
  for (let round = 0; ; round++) {
    const { cycles } = graph.components(removed);
    if (cycles.length === 0) return undefined;
    for (const component of cycles) {
      const members = new Set(component);
      const visit = async (keeps: (edge: Edge) => boolean) => {
        let isWhole = true;
        for (const state of component) {
          await search.breathe();
          const first = graph.firsts.data[state]!;
          for (let step = search.states.load(state, search.space) - 1; step >= 0; step--) {
            const target = graph.targetOf(first + step);
            if (!members.has(target)) removed[first + step] = 1;
            if (removed[first + step] || keeps({ state, step, target })) continue;
            removed[first + step] = 1;
            isWhole = false;
          }
        }
        return isWhole;
      };
      if (round === 0 && !(await visit(({ step }) => !leaves(step) && !fairness.isRare(step)))) continue;
      const examples = new Map<string, Edge>();
      await visit((edge) => fairness.factsOf(edge.step).every((fact) => examples.set(fact, edge)));
      const facts = new Set(examples.keys());
      if (await visit(({ step }) => fairness.duesOf(step, facts).every((due) => facts.has(due))))
        return loopIn(search, fairness, leastOf(component), removed, examples);
    }
  }
}

/** A shortest loop, with a detour for each thing that it would otherwise pass over. */
function loopIn(
  { graph, states, space }: Search,
  fairness: Fairness,
  start: number,
  removed: Uint8Array,
  examples: ReadonlyMap<string, Edge>,
): Loop {
  const between = (from: number, to: number) => (from === to ? [] : graph!.edgesBetween(from, to, removed));
  const loop = graph!.edgesBetween(start, start, removed);
  const about = (read: (step: number) => readonly string[]) =>
    loop.flatMap(({ state, step }) => {
      states.load(state, space);
      return read(step);
    });
  const possible = new Set(examples.keys());
  while (loop.length < MAX_SHOWN_EDGES) {
    const facts = new Set(about((step) => fairness.factsOf(step)));
    const missed = about((step) => fairness.duesOf(step, possible)).find((due) => !facts.has(due));
    if (missed === undefined) break;
    const edge = examples.get(missed)!;
    loop.push(...between(start, edge.state), edge, ...between(edge.target, start));
  }
  return loop;
}

function leastOf(numbers: Iterable<number>): number {
  let least = Infinity;
  for (const number of numbers) least = Math.min(least, number);
  return least;
}
