/** The places, by their keys. A ref, a job, a run and a want each decide for themselves, and tell the others by tokens. */
import { place } from 'petrimesh';
import { z } from 'zod';
import * as colours from './colours.js';

const { Awaited, Build, Ref, RunId, Run } = colours;
const BY_REF = { key: 'ref' } as const;
const BY_JOB = { key: 'job' } as const;
const BY_OWNER = { key: 'owner' } as const;
const ONE_PER_REF = { key: 'ref', unique: [] } as const;

// A ref's state. One that is in none of these is missing.
export const ready = place('ready', Build, BY_REF);
export const queued = place('queued', colours.Queued, BY_REF);
export const building = place('building', colours.Building, BY_REF);
export const waiting = place('waiting', colours.Waiting, BY_REF);
/** It has a token for each ref that has ever been built. */
export const live = place('live', Ref.extend({ at: z.number() }), { ...ONE_PER_REF, disk: true });
export const failed = place('failed', colours.Failed, ONE_PER_REF);
/** It stays while the ref is built again. */
export const tainted = place('tainted', colours.Taint, ONE_PER_REF);

// What a ref is told.
export const demands = place('demands', colours.Demand, BY_REF);
export const withdrawals = place('withdrawals', Awaited, BY_REF);
export const starts = place('starts', colours.Start, BY_REF);
export const returns = place('returns', Ref, BY_REF);
export const results = place('results', colours.Result, BY_REF);
export const answers = place('answers', colours.Answer, BY_REF);

// A job's queue, and how many of its runs there are.
/** Reruns go first, so that what has been begun is finished before more waits. */
export const orders = place('orders', colours.Order, { ...BY_JOB, order: { by: 'misses', direction: 'desc' } });
export const recalls = place('recalls', Ref.extend({ job: z.string() }), BY_JOB);
export const loads = place('loads', z.object({ job: z.string(), runs: z.number() }), { ...BY_JOB, unique: [] });
/** One for each run that has ended, and that its job's load still counts. */
export const vacancies = place('vacancies', z.object({ job: z.string() }), BY_JOB);

// Runs.
/** Runs that their job has made, and that have yet to be announced to their refs. */
export const dealt = place('dealt', Run, BY_OWNER);
export const runs = place('runs', Run, BY_OWNER);
export const releases = place('releases', colours.Release, BY_OWNER);
export const reclaims = place('reclaims', RunId, BY_OWNER);
export const stops = place('stops', RunId, BY_OWNER);
/** Runs whose effect was stopped or threw. Their processes may still be alive. */
export const halted = place('halted', colours.Halted, BY_OWNER);
export const endedRuns = place('ended_runs', colours.EndedRun, BY_OWNER);
export const runLog = place('run_log', colours.EndedRun, { ...BY_OWNER, archive: true });
export const outputs = place('run_outputs', z.object({ run: z.string(), text: z.string() }), {
  key: 'run',
  archive: true,
});

// Wants.
export const wants = place('wants', colours.Want, BY_OWNER);
/**
 * Messages from a ref may be handled in any order, so they are counted: each token of `arrivals` removes one of these.
 */
export const awaited = place('awaited', Awaited, BY_OWNER);
export const arrivals = place('arrivals', Awaited, BY_OWNER);
/** The first outcome that is available ends the want. A TTL is an outcome with a delay. */
export const outcomes = place('outcomes', colours.Outcome, { ...BY_OWNER, background: true });
/** Builds that no longer wait for a derived want. */
export const leavers = place('leavers', Awaited, BY_OWNER);
export const endedWants = place('ended_wants', colours.EndedWant, { ...BY_OWNER, background: true, disk: true });

// The search for cycles.
const DEEPEST_FIRST = { order: { by: 'depth', direction: 'desc' } } as const;
export const probes = place('probes', colours.Probe, { ...BY_OWNER, ...DEEPEST_FIRST });
export const deepenings = place('deepenings', colours.Probe.extend(Ref.shape), { ...BY_REF, ...DEEPEST_FIRST });

// External refs.
export const asked = place('asked_outside', Ref, ONE_PER_REF);
/** An output: each external ref that is wanted and not live, for another net to provide. */
export const needed = place('needed', Ref, BY_REF);
