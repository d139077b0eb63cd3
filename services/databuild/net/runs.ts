/** A run: its refs hear that it starts, its command runs, and only once its processes are gone do they hear how it ended. */
import { after, type Frozen, many, transition } from 'petrimesh';
import type { Jobs } from '../jobs/jobs.js';
import type { Runner } from '../jobs/runner.js';
import type { Ending, Run } from './colours.js';
import { dealt, endedRuns, halted, outputs, results, runLog, runs, starts, stops, vacancies } from './places.js';
import { derivedWant, digestOf, OPENING, opening } from './tokens.js';

export interface Log {
  warn(details: object, message: string): void;
}

export function runTransitions(jobs: Jobs, runner: Runner, log?: Log) {
  const logIfFailed = ({ run, job, refs }: Frozen<Run>, { outcome, reason }: Pick<Ending, 'outcome' | 'reason'>) => {
    const names = refs.length > 1 ? `${refs[0]} and ${refs.length - 1} more` : refs[0];
    if (outcome === 'failed') log?.warn({ run, job }, `Run ${run} for ${names} failed: ${reason}`);
  };
  const run = transition('run')
    .take('run', runs)
    .cancelledBy(stops, { on: { run: 'run.run' } })
    .effect(
      async ({ run }, { signal }) => {
        const ending = await runner.run(run, signal);
        // A run that was stopped fails because of the stop. It is logged when it is reaped, with the real reason.
        if (!signal.aborted) logIfFailed(run, ending);
        return ending;
      },
      {
        timeout: ({ run }) => jobs.named(run.job)?.timeout ?? '1d',
        // Not rerun straight after a crash, since the old process may still be alive.
        onInterrupt: 'fail',
      },
    )
    .branch({ ended: { run: endedRuns, output: outputs }, halted: { run: halted } }, ({ run }, { result, to, now }) => {
      if (result.ok) {
        const { text, ...ending } = result.value;
        return to.ended({ run: { ...run, ...ending, endedAt: now }, output: { run: run.run, text } });
      }
      const { kind, message } = result.error;
      const reasons = {
        cancelled: 'Nobody wants its refs any more',
        interrupted: 'Its worker stopped',
        timeout: `Job '${run.job}' timed out after ${(jobs.named(run.job)?.timeout ?? 0) / 1000} s`,
        threw: `Job '${run.job}' could not be run: ${message}`,
      };
      const outcome = kind === 'cancelled' || kind === 'interrupted' ? 'cut' : 'failed';
      return to.halted({ run: { ...run, outcome, reason: reasons[kind] } });
    });

  const reap = transition('reap')
    .take('run', halted)
    .effect(async ({ run }) => {
      const exit = await runner.reap(run.run);
      logIfFailed(run, run);
      return exit;
    })
    .branch({ gone: { run: endedRuns, output: outputs }, again: { run: halted } }, ({ run }, { result, to, now }) => {
      if (!result.ok) return to.again({ run: after('1s', run) });
      const { text, exitStatus } = result.value;
      return to.gone({
        run: { ...run, exitStatus, missed: [], read: [], endedAt: now },
        output: { run: run.run, text },
      });
    });

  return { run, reap, transitions: [announce, run, reap, conclude] };
}

/** Refs are told from the run's own key, so that no ref's release can arrive before the run is in `runs`. */
const announce = transition('announce_run')
  .take('run', dealt)
  .put({ run: runs, starts: many(starts) }, ({ run }) => ({
    run,
    starts: run.refs.map((ref) => ({ ref, owner: run.owner, run: run.run, size: run.refs.length })),
  }));

const CONCLUDING = { results: many(results), vacancy: vacancies, entry: runLog };

/** A miss becomes a derived want, with the run's id. */
const conclude = transition('conclude_run')
  .take('run', endedRuns)
  .branch({ ended: CONCLUDING, missed: { ...CONCLUDING, ...OPENING } }, ({ run }, { to }) => {
    const { outcome, reason, refs, missed } = run;
    const miss = missed.length > 0 ? digestOf(missed) : '';
    const first = missed[0] ?? '';
    const concluded = { results: refs.map((ref) => ({ ref, outcome, reason, miss, first })), vacancy: run, entry: run };
    if (outcome !== 'missed') return to.ended(concluded);
    return to.missed({ ...concluded, ...opening(derivedWant(run.run, refs, missed, run)) });
  });
