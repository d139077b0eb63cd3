/** Takes a trace's steps again, with the net's code as it is now. The production engine must find each binding. */
import { Query } from '../engine/search/query.js';
import { Timers } from '../engine/timers.js';
import { Token } from '../engine/token.js';
import { type Limits, limitsWith } from '../net/limits.js';
import type { PlaceModel } from '../net/model.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import type { Flaw, Step } from '../net/scenarios/trace.js';
import type { TokenAtom } from './net/atoms.js';
import type { Match } from './net/match.js';
import { NetSpace } from './net/net-space.js';
import type { State } from './net/state.js';
import type { Counterexample } from './search/search.js';
import { type Space, withRestarts } from './search/space.js';
import { TimedSpace } from './time/timed-space.js';

export type Trace = Pick<Counterexample, 'kind' | 'name' | 'trace' | 'loop' | 'capacities' | 'timed'>;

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
  const options = {
    limits,
    archives: new Set<PlaceModel>(),
    capacities: trace.capacities,
    isTimed: trace.timed === true,
  };
  const learnt = { readsNow: false };
  return withRestarts(async () => {
    // `prompt` is dropped, since the binding that it picks may differ from the one that the trace took.
    const net = new NetSpace({ ...scenario, prompt: [] }, options);
    const space = trace.timed ? new TimedSpace(net, learnt) : net;
    const confirm = (step: number) => {
      const match = space.matchOf(step);
      if (match && !match.isImpure && !engineFinds(match, net.state, limits)) {
        throw new Error(`The verifier and the engine disagree about a binding of '${match.transition.name}'`);
      }
    };
    return replayIn(space, trace, confirm, () => net.checker.mayHaveDelayedWork());
  });
}

/** Steps may read alike and still differ, as where only one of two equal tokens is delayed. It then follows each. */
export function replayIn(
  space: Space,
  { kind, name, trace, loop = [] }: Trace,
  confirm?: (step: number) => void,
  mayGoOn?: () => boolean,
): Replay {
  const copy = (length: number) => space.next.slice(0, length);
  const load = (words: Int32Array) => space.load(words, 0, words.length);
  const first = copy(space.start());
  let runs = [{ words: first, loopStart: first, steps: [] as Step[] }];
  const refused = [...trace, ...loop].find((wanted, at) => {
    const further = new Map<string, (typeof runs)[number]>();
    for (const run of runs) {
      for (let step = 0, count = load(run.words); step < count; step++) {
        const shown = space.describe(step);
        if (choiceOf(shown) !== choiceOf(wanted)) continue;
        confirm?.(step);
        const words = copy(space.follow(step));
        const loopStart = at < trace.length ? words : run.loopStart;
        further.set(`${words} ${loopStart}`, { words, loopStart, steps: [...run.steps, shown] });
      }
    }
    if (further.size > 0) runs = [...further.values()];
    return further.size === 0;
  });
  const replays = runs.map(({ words, loopStart, steps }): Replay => {
    const flaws: Flaw[] = [];
    load(words);
    const ends = space.checkState((flaw) => flaws.push(flaw));
    const loops = loop.length > 0 && (!ends || mayGoOn?.() === true) && words.join() === loopStart.join();
    const recurs =
      !refused && (kind === 'endless' ? loops : flaws.some((flaw) => flaw.kind === kind && flaw.name === name));
    return { name, recurs, steps, refused: refused ?? null, flaws, marking: space.marking() };
  });
  return replays.find(({ recurs }) => recurs) ?? replays[0]!;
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
