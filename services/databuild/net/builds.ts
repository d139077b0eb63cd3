/** A ref's way to being live: ready → queued → building, and through waiting back to ready after a miss. */
import { after, type Frozen, many, transition } from 'petrimesh';
import { EXTERNAL, type Job, type Jobs } from '../jobs/jobs.js';
import type { Build, Failure } from './colours.js';
import type { Inputs } from './inputs.js';
import * as places from './places.js';
import { derivedWant, leaversOf, nothing, OPEN, OPENING, opening } from './tokens.js';

const { answers, building, demands, failed, leavers, live, loads, orders, queued, ready, results, returns } = places;
const { starts, tainted, waiting } = places;

/** How often a job may repeat a miss whose refs have been made live. A taint can explain one or two repeats. */
const MAX_REPEATS = 2;
const MAX_MISSES = 1000;
const MAX_DEPTH = 10_000;
const MAX_BACKOFF_MS = 3_600_000;

export function buildTransitions(jobs: Jobs, inputs: Inputs) {
  return [
    ...beginnings(jobs, inputs),
    enqueue(jobs, inputs),
    cutBackoff,
    start,
    unqueue,
    applyResult(jobs),
    resume,
    dropAnswer,
  ];
}

/** The `unless` arcs act as a lock: no second build begins while a ref has one. */
function beginnings(jobs: Jobs, { taints }: Inputs) {
  const unbuilt = (name: string) =>
    transition(name)
      .read('demand', demands, OPEN)
      .guard('it is not external', ({ demand }) => jobs.sourceOf(demand.ref) !== EXTERNAL)
      .unless(taints)
      .unless(live)
      .unless(failed)
      .unless(ready)
      .unless(queued)
      .unless(building)
      .unless(waiting);
  const fresh = ({ ref, since, depth }: Pick<Build, 'ref' | 'since' | 'depth'>): Build => {
    return { ref, since, depth, failures: 0, alone: false, met: [], keeps: null };
  };
  const begin = unbuilt('begin_build')
    .unless(tainted)
    .put({ build: ready }, ({ demand }) => ({ build: fresh(demand) }));
  // A tainted input's data is still there, so the job would not report it missing. The rebuild waits for its inputs
  // first.
  const rebuild = unbuilt('begin_rebuild')
    .read('taint', tainted)
    .branch(
      { ready: { build: ready }, inputsFirst: { build: waiting, ...OPENING } },
      ({ demand, taint: { ref, inputs: all } }, { to, id }) => {
        // An input that no job builds any more is left out, since it would fail this ref for ever.
        const inputs = all.filter((input) => !jobs.refusalOf(input));
        return inputs.length === 0
          ? to.ready({ build: fresh(demand) })
          : to.inputsFirst({
              build: { ...fresh(demand), owner: ref, want: id, guessed: true, miss: '' },
              ...opening(derivedWant(id, [ref], inputs, demand)),
            });
      },
    );
  return [begin, rebuild];
}

function failing({ ref, since }: Frozen<Build>, now: number, failure: Partial<Failure> & { reason: string }) {
  return { ref, culprit: ref, run: null, ...failure, at: Math.max(now, since) };
}

/** The job is looked up each time, since the jobs file may have changed. */
function enqueue(jobs: Jobs, { taints }: Inputs) {
  return transition('enqueue')
    .take('build', ready)
    .read('demand', demands, OPEN)
    .unless(taints)
    .branch(
      { queued: { build: queued, order: orders, load: loads }, refused: { failure: failed, leaver: many(leavers) } },
      ({ build }, { to, now }) => {
        const source = jobs.sourceOf(build.ref);
        const reason =
          build.depth > MAX_DEPTH
            ? `It is at the end of a chain of more than ${MAX_DEPTH} misses`
            : source === EXTERNAL
              ? 'It has become external. Want it again'
              : 'refusal' in source && source.refusal;
        if (reason) return to.refused({ failure: failing(build, now, { reason }), leaver: leaversOf(build) });
        const { name: job } = source as Job;
        // `loads` is unique, so this load is dropped if the job has one already.
        return to.queued({
          build: { ...build, job, recalled: false, retry: undefined },
          order: { ...build, job, misses: build.met.length },
          load: { job, runs: 0 },
        });
      },
    );
}

/** A new want ends the wait before a retry, since its author may have mended the job. */
const cutBackoff = transition('cut_backoff')
  .take('build', ready, { early: true })
  .guard('it waits to be tried again', ({ build }) => build.retry !== undefined)
  .read('demand', demands, OPEN)
  .guard('the want is newer than the failure', ({ build, demand }) => demand.since > (build.retry?.since ?? 0))
  .put({ build: ready }, ({ build }) => ({ build: { ...build, retry: undefined } }));

const start = transition('start_build')
  .take('start', starts)
  .take('build', queued)
  .put({ build: building }, ({ start, build }) => ({ build: { ...build, ...start, released: false } }));

const unqueue = transition('unqueue')
  .take('return', returns)
  .take('build', queued)
  .put({ build: ready }, ({ build }) => ({ build }));

function applyResult(jobs: Jobs) {
  const leaving = { leaver: many(leavers) };
  return transition('settle')
    .take('result', results)
    .take('build', building)
    .branch(
      {
        built: { ref: live, ...leaving },
        missed: { build: waiting, ...leaving },
        again: { build: ready },
        failed: { failure: failed, ...leaving },
      },
      ({ result: { outcome, reason, miss, first }, build }, { to, now }) => {
        const { ref, owner, run, failures, met } = build;
        const leaver = leaversOf(build);
        if (outcome === 'built') return to.built({ ref: { ref, at: now }, leaver });
        if (outcome === 'cut') return to.again({ build });
        if (outcome === 'failed') {
          const { retries = 0, backoff = 0 } = jobs.named(build.job) ?? {};
          // One ref of a batch may be the cause, and must not fail the wants of the others.
          if (failures >= retries && build.size > 1) return to.again({ build: { ...build, alone: true } });
          if (failures >= retries)
            return to.failed({ failure: failing(build, now, { reason: reason ?? '', run }), leaver });
          const wait = Math.min(MAX_BACKOFF_MS, backoff * 2 ** failures);
          const retry = { run, reason: reason ?? '', since: now, at: now + wait };
          return to.again({ build: after(wait, { ...build, failures: failures + 1, retry }) });
        }
        const want = { owner, want: run };
        const giveUpReason = reasonToGiveUp(met, miss, first);
        if (giveUpReason)
          return to.failed({
            failure: failing(build, now, { reason: giveUpReason, run }),
            leaver: [...leaver, { ...want, ref }],
          });
        return to.missed({
          build: { ...build, ...want, keeps: null, guessed: build.size > 1, miss },
          leaver,
        });
      },
    );
}

function reasonToGiveUp(met: readonly string[], miss: string, first: string): string | undefined {
  if (met.length >= MAX_MISSES) return `Its job has reported more than ${MAX_MISSES} misses`;
  if (met.filter((each) => each === miss).length < MAX_REPEATS) return undefined;
  return `Its job keeps reporting a miss of '${first}', which is live. Mend the job, or taint that ref`;
}

const resume = transition('resume_build')
  .take('answer', answers)
  .take('build', waiting, { on: { want: 'answer.want' } })
  .branch(
    { ready: { build: ready }, failed: { failure: failed } },
    ({ answer: { status, failure }, build }, { to, now }) => {
      const { owner, want, met, miss, guessed } = build;
      if (status === 'regroup') return to.ready({ build: { ...build, keeps: { owner, want } } });
      if (failure === null) return to.ready({ build: { ...build, met: [...met, miss] } });
      // A batch's miss does not say which ref needed what, so after a failure each ref runs alone. After a taint, a
      // failed input does fail the ref, but a cycle does not: the inputs that the taint names may be out of date.
      if (guessed && (status === 'cycle' || miss !== '')) return to.ready({ build: { ...build, alone: true } });
      return to.failed({ failure: failing(build, now, failure) });
    },
  );

/**
 * An answer never arrives before its run's result. So if no result is pending and no build waits for the answer, none
 * will.
 */
const dropAnswer = transition('drop_stray_answer')
  .take('answer', answers)
  .unless(results)
  .unless(waiting, { on: { want: 'answer.want' } })
  .put({}, nothing);
