/** The report of a verification, and the liveness results that need the whole graph. */
import type { Counterexample, Search } from './search.js';
import type { Bounds } from './space.js';

/** A report is a file that users keep, to replay its traces. */
export const REPORT_FORMAT = 1;

export interface Verification {
  readonly format: number;
  readonly net: string;
  /** Complete, with no violation. */
  readonly passed: boolean;
  readonly complete: boolean;
  /** Why it is incomplete. The counts and bounds are then only those seen. */
  readonly limit: string | null;
  readonly states: number;
  readonly edges: number;
  readonly deadMarkings: number;
  readonly deadlock: boolean;
  /** One for each thing that is wrong, a deadlock too. */
  readonly violations: readonly Counterexample[];
  readonly bounds: Bounds;
  /** Those that never fire. */
  readonly deadTransitions: readonly string[];
  /** Whether every transition is live. This and the next four are null unless the search is complete, with liveness. */
  readonly live: boolean | null;
  /** Those that can always fire again. */
  readonly liveTransitions: readonly string[] | null;
  /** States that can be reached from every state. */
  readonly homeMarkings: number | null;
  /** States from which no proper end can be reached. Null without a `done` too. */
  readonly doomedStates: number | null;
  /** Whether some run goes on for ever. */
  readonly cyclic: boolean | null;
  /** Steps of the random walks that followed an incomplete search. */
  readonly walkedSteps: number;
  /** What the search assumed, and so did not check. */
  readonly assumptions: readonly string[];
  /** In plain words. Both lists together name every question that `verify` can be asked of this net. */
  readonly proved: readonly string[];
  readonly notProved: readonly string[];
  readonly seconds: number;
  /** The memory that the search's tables took. */
  readonly bytes: number;
}

type Unknown = 'bounds' | 'deadMarkings' | 'deadTransitions';

/** `states` and `edges` count what the reduced search has stored. A figure that it cannot give is null. */
export type ReducedVerification = Omit<Verification, Unknown> & {
  readonly [Field in Unknown]: Verification[Field] | null;
} & {
  /** In plain words: each reduction that was used, or why it could not be. */
  readonly reductions: readonly string[];
};

type Liveness = Pick<Verification, 'live' | 'liveTransitions' | 'homeMarkings' | 'doomedStates' | 'cyclic'>;

export const UNKNOWN: Liveness = {
  live: null,
  liveTransitions: null,
  homeMarkings: null,
  doomedStates: null,
  cyclic: null,
};

/** The caller fills in `seconds`. A reduced search is not `isWhole`, and so says nothing of liveness. */
export function reportOf(net: string, search: Search, isWhole = true): Verification {
  const { space, limit } = search;
  const violations = search.counterexamples();
  const liveness = limit || !isWhole ? UNKNOWN : livenessOf(search);
  return {
    format: REPORT_FORMAT,
    net,
    passed: !limit && violations.length === 0,
    complete: !limit,
    limit: limit ?? null,
    states: search.states.size,
    edges: search.edges,
    deadMarkings: search.deadMarkings,
    deadlock: violations.some(({ kind }) => kind === 'deadlock'),
    violations,
    bounds: space.bounds(),
    deadTransitions: space.transitions.filter((_, i) => !search.fired[i]),
    ...liveness,
    walkedSteps: search.walkedSteps,
    assumptions: search.graph ? [] : ['Liveness, and whether a proper end can always be reached, were not checked.'],
    proved: [],
    notProved: [],
    seconds: 0,
    bytes: search.bytes,
  };
}

export function secondsSince(began: number): number {
  return Math.round(performance.now() - began) / 1000;
}

function livenessOf(search: Search): Liveness {
  const { graph, space } = search;
  if (!graph) return UNKNOWN;
  const { bottoms, dead, cyclic } = graph.components();
  const canEnd = space.hasEnds ? graph.components(graph.addedEdges()).canEnd : undefined;
  const live =
    dead > 0 ? [] : bottoms.reduce((some, bottom) => firedIn(search, bottom, some), [...space.transitions.keys()]);
  return {
    live: dead === 0 && live.length === space.transitions.length,
    liveTransitions: live.map((transition) => space.transitions[transition]!),
    homeMarkings: bottoms.length + dead === 1 ? (bottoms[0]?.length ?? 1) : 0,
    doomedStates: canEnd ? canEnd.length - canEnd.reduce((sum, can) => sum + can, 0) : null,
    cyclic,
  };
}

/** Those of the transitions that fire in the component. Edges keep no labels, so its states are loaded again. */
function firedIn({ states, space, fired }: Search, component: Int32Array, transitions: readonly number[]): number[] {
  const unseen = new Set(transitions.filter((transition) => fired[transition]));
  for (const state of component) {
    if (unseen.size === 0) break;
    for (let step = states.load(state, space) - 1; step >= 0; step--) unseen.delete(space.transitionOf(step));
  }
  return transitions.filter((transition) => fired[transition] && !unseen.has(transition));
}
