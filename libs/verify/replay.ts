/** Takes a trace's steps again, with the net's code as it is now. The production engine must find each binding. */
import { Query } from '../engine/search/query.js';
import { Timers } from '../engine/timers.js';
import { Token } from '../engine/token.js';
import { type Limits, limitsWith } from '../net/limits.js';
import type { PlaceModel } from '../net/model.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import type { Flaw, Step } from '../net/scenarios/trace.js';
import type { TokenAtom } from './net/atoms.js';
import type { Match } from './net/matches.js';
import { NetSpace } from './net/net-space.js';
import type { State } from './net/state.js';
import { advance, type Counterexample } from './search/search.js';
import type { Space } from './search/space.js';
import { withArchives } from './verify.js';

export type Trace = Pick<Counterexample, 'kind' | 'name' | 'trace' | 'loop' | 'capacities'>;

export interface Replay {
  readonly name: string;
  /** Whether every step could be taken, and led to the same failure. */
  readonly recurs: boolean;
  /** Those that were taken, with what they put this time. */
  readonly steps: readonly Step[];
  /** The first step that could not be taken. */
  readonly refused: Step | null;
  /** What is wrong where it ended. */
  readonly flaws: readonly Flaw[];
  readonly marking: Readonly<Record<string, readonly string[]>>;
}

export function replayScenario(scenario: BuiltScenario, trace: Trace, limits: Limits = limitsWith()): Promise<Replay> {
  const archives = new Set<PlaceModel>();
  return withArchives(archives, async () => {
    // `prompt` is dropped, since the binding that it picks may differ from the one that the trace took.
    const space = new NetSpace({ ...scenario, prompt: [] }, limits, archives, trace.capacities);
    return replayIn(space, trace, (step) => {
      const match = space.matchOf(step);
      if (match && !engineFinds(match, space.state, limits)) {
        throw new Error(`The verifier and the engine disagree about a binding of '${match.transition.name}'`);
      }
    });
  });
}

export function replayIn(
  space: Space,
  { kind, name, trace, loop = [] }: Trace,
  confirm?: (step: number) => void,
): Replay {
  const length = space.start();
  let count = space.load(space.next, 0, length);
  const steps: Step[] = [];
  const take = (wanted: Step) => {
    const step = Array.from({ length: count }, (_, i) => i).find(
      (i) => choiceOf(space.describe(i)) === choiceOf(wanted),
    );
    if (step === undefined) return false;
    confirm?.(step);
    steps.push(space.describe(step));
    count = advance(space, step);
    return true;
  };
  let refused = trace.find((step) => !take(step));
  const before = JSON.stringify(space.marking());
  refused ??= loop.find((step) => !take(step));
  const flaws: Flaw[] = [];
  const ends = space.checkState((flaw) => flaws.push(flaw));
  const marking = space.marking();
  const loops = loop.length > 0 && !ends && JSON.stringify(marking) === before;
  const recurs =
    !refused && (kind === 'endless' ? loops : flaws.some((flaw) => flaw.kind === kind && flaw.name === name));
  return { name, recurs, steps, refused: refused ?? null, flaws, marking };
}

/** Identifies a step by its text and binding alone, since its outputs may have changed with the code. */
function choiceOf({ text, binding = {} }: Step): string {
  return JSON.stringify([text, Object.entries(binding).sort()]);
}

/** Whether the production engine finds the same binding. Each arc is given only its own tokens, or the engine might pick others. */
function engineFinds(match: Match, state: State, limits: Limits): boolean {
  const context = {
    now: Number.MAX_SAFE_INTEGER,
    timers: new Timers(),
    marking: { diskOf: () => undefined },
    limits,
    ownsKey: () => true,
    lacks() {},
  };
  const query = new Query(match.transition, context);
  let id = 0;
  const tokenOf = ({ place, value }: TokenAtom) => new Token(++id, place, value, 0, 'own');
  const present = state.atoms.flatMap(({ holds }) => holds);
  for (const index of query.indexes) {
    const { slot, place } = index.arc;
    if (slot >= 0) for (const token of [match.tokens[slot] ?? []].flat()) index.insert(tokenOf(token));
    else for (const token of present) if (token.place === place) index.tally(tokenOf(token), 1, true);
  }
  if (!query.find()) return false;
  return match.fault === undefined
    ? query.fault === undefined && query.bound.flat().length === match.tokens.flat().length
    : query.fault !== undefined;
}
