/** Publishing, tainting and looking up refs, and their runs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { PetrimeshError } from 'petrimesh';
import { expand, MAX_REFS } from '../jobs/refs.js';
import type { EndedRun } from '../net/colours.js';
import { INPUTS } from '../net/inputs.js';
import { outputs, runLog } from '../net/places.js';
import { cascadeFrom } from './cascade.js';
import { findIn, MAX_POLLS, type Marking, POLL_MS, putTo, valuesIn } from './marking.js';
import { type RefState, statesOf } from './tree.js';
import { timeOf } from './wants.js';

const MAX_RUNS = 20;
/** Up to so many refs are looked up one by one, which needs only their own partitions. */
const MAX_SINGLE_LOOKUPS = 12;

export type RunView = ReturnType<typeof runViewOf>;
export type RefView = RefState & { readonly runs: readonly RunView[] };

export class Refs {
  constructor(private readonly marking: Marking) {}

  /** With an `error`, the wants that wait for them fail. */
  async publish(texts: readonly string[], error?: string): Promise<{ refs: string[] }> {
    const refs = expand(texts);
    await this.waitUntilTaken(INPUTS.taints, refs);
    await putTo(
      this.marking,
      INPUTS.publications,
      refs.map((ref) => ({ ref, error })),
    );
    return { refs };
  }

  async taint(
    texts: readonly string[],
    { cascade = false, dryRun = false },
  ): Promise<{ refs: string[]; ignored: string[] }> {
    const refs = expand(texts);
    await this.waitUntilTaken(INPUTS.publications, refs);
    const { rounds, neverBuilt } = cascade
      ? await cascadeFrom(this.marking, refs)
      : { rounds: [refs.map((ref) => ({ ref, inputs: [] }))], neverBuilt: new Set<string>() };
    const named = new Set(rounds.flat().map(({ ref }) => ref));
    const states = await statesOf(this.marking, named.size === 1 ? refs[0] : undefined, (ref) => named.has(ref));
    const stateOf = (ref: string) => states.get(ref)?.state ?? 'missing';
    // Only inputs with data are named in a taint. One without is missed again by the run that needs it, and naming it
    // would make the other refs of that run's batch wait for it.
    const hasData = (ref: string) =>
      stateOf(ref) === 'building' || (stateOf(ref) !== 'missing' && !neverBuilt.has(ref));
    const taints = rounds.map((round) =>
      round.map(({ ref, inputs }) => ({
        ref,
        inputs: inputs.length > 0 ? inputs.filter(hasData).slice(0, MAX_REFS) : undefined,
      })),
    );
    const dependents = new Set(taints.flat().flatMap(({ ref, inputs }) => (inputs?.length ? ref : [])));
    const counts = (ref: string) => dependents.has(ref) || ['live', 'building', 'tainted'].includes(stateOf(ref));
    // Inputs are tainted first. Otherwise a wanted ref could be rebuilt from an input whose taint has yet to arrive.
    for (const round of dryRun ? [] : taints)
      for (let at = 0; at < round.length; at += MAX_REFS)
        await putTo(this.marking, INPUTS.taints, round.slice(at, at + MAX_REFS));
    return { refs: [...named].filter(counts), ignored: [...named].filter((ref) => !counts(ref)) };
  }

  async list({
    prefix = '',
    state,
  }: {
    prefix?: string;
    state?: RefState['state'];
  }): Promise<{ refs: RefState[]; more: number }> {
    const states = await statesOf(this.marking, undefined, (ref) => ref.startsWith(prefix));
    const all = [...states.values()]
      .filter((each) => each.state === (state ?? each.state))
      .sort((a, b) => (a.ref < b.ref ? -1 : 1));
    return {
      refs: all.slice(0, MAX_REFS).map(({ ref, state, why }) => ({ ref, state, why })),
      more: Math.max(0, all.length - MAX_REFS),
    };
  }

  /** With its last runs. */
  async get(ref: string): Promise<RefView> {
    if (expand([ref])[0] !== ref)
      throw new PetrimeshError('input', 'That is a range. Name one ref, or list them by their prefix.');
    const { state = 'missing', why = 'it has not been built or published' } =
      (await statesOf(this.marking, ref, () => true)).get(ref) ?? {};
    const runs: EndedRun[] = [];
    for await (const run of valuesIn(this.marking, runLog)) if (run.refs.includes(ref)) runs.push(run);
    return {
      ref,
      state,
      why,
      runs: runs
        .sort((a, b) => a.startedAt - b.startedAt)
        .slice(-MAX_RUNS)
        .map(runViewOf),
    };
  }

  async run(id: string): Promise<RunView & { output: string }> {
    const run = await findIn(this.marking, runLog, undefined, ({ run }) => run === id);
    if (!run) throw new PetrimeshError('not-found', 'No such run has ended. Use an id from the runs of a ref.');
    return { ...runViewOf(run), output: (await findIn(this.marking, outputs, id))?.text ?? '' };
  }

  /**
   * Waits until the net has taken these refs' tokens from `place`. Taints and publications go to different places, so
   * the net cannot tell which came first, and the later one must wait here for the earlier.
   */
  private async waitUntilTaken(place: string, refs: readonly string[]): Promise<void> {
    const named = new Set(refs);
    const pending = async () => {
      for (const key of refs.length <= MAX_SINGLE_LOOKUPS ? refs : [undefined])
        for await (const { value } of this.marking.tokens(place, key)) {
          const { ref } = value as { ref: string };
          if (named.has(ref)) return ref;
        }
      return undefined;
    };
    for (let polls = 0, ref = await pending(); ref !== undefined; polls++, ref = await pending()) {
      if (polls === MAX_POLLS)
        throw new PetrimeshError(
          'unavailable',
          `The net has yet to take up '${ref}' from its ${place}. See whether it is paused, and try again.`,
        );
      await sleep(POLL_MS);
    }
  }
}

function runViewOf({ run: id, job, refs, outcome, reason, exitStatus, missed, read, startedAt, endedAt }: EndedRun) {
  return {
    id,
    job,
    refs,
    outcome,
    reason,
    exitStatus,
    missed,
    read,
    startedAt: timeOf(startedAt),
    endedAt: timeOf(endedAt),
  };
}
