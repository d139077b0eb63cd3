/** Says in plain words what a verification has proved, and what it has not. */
import type { BuiltScenario } from '../net/scenarios/build.js';
import type { Flaw } from '../net/scenarios/trace.js';
import type { VerifyOptions } from './search/options.js';
import type { Verification } from './search/report.js';

interface Outcome extends VerifyOptions {
  readonly isComplete: boolean;
  /** A failure was found before every way of counting capacities had been searched. */
  readonly skipsCapacities: boolean;
  readonly isReduced: boolean;
  readonly violations: readonly Flaw[];
  /** By invariant: why it needs no search. */
  readonly byArcs: ReadonlyMap<string, string>;
}

export function verdictsOf(
  { invariants, promises, done, prompt }: BuiltScenario,
  outcome: Outcome,
): Pick<Verification, 'proved' | 'notProved'> {
  const { violations, byArcs, isComplete, timed, liveness = true } = outcome;
  const verdicts = { proved: [] as string[], notProved: [] as string[] };
  const isImpure = violations.some(({ name }) => name.startsWith('impure code'));
  const hasIncident = violations.some(({ kind }) => kind === 'incident');
  /** `lack` is why this search could not have proved it. */
  const judge = (claim: string, isFlaw: (flaw: Flaw) => boolean, lack?: string | false) => {
    const cut = !isComplete ? 'the search is incomplete' : isImpure && 'the search stopped at impure code';
    const why = violations.some(isFlaw) ? 'a trace shows otherwise' : lack || cut;
    if (why) verdicts.notProved.push(`${claim}: ${why}.`);
    else verdicts.proved.push(`${claim}.`);
  };
  const ofRuns = hasIncident
    ? 'runs with an incident were not followed to an end'
    : outcome.skipsCapacities
      ? 'the searches with capacities were left out'
      : !liveness && 'liveness was turned off';
  judge('No firing raises an incident', ({ kind }) => kind === 'incident');
  judge(
    done ? 'Wherever the net stops, `done` accepts the marking' : 'The net never stops',
    ({ kind }) => kind === 'deadlock',
    (hasIncident || outcome.skipsCapacities) && ofRuns,
  );
  if (done) judge('Every fair run stops', ({ name }) => name === 'endless', ofRuns);
  for (const [name] of invariants) {
    const claim = `'${name}' holds in every state`;
    if (byArcs.has(name)) verdicts.proved.push(`${claim}. That needs no search: ${byArcs.get(name)}`);
    else judge(claim, (flaw) => flaw.name === name);
  }
  for (const promise of promises) {
    const isAboutTime = promise.is === 'apart' || promise.withinMs !== undefined;
    const lack = isAboutTime && !timed ? 'it is about time, so it needs --timed' : promise.is === 'leadsTo' && ofRuns;
    judge(
      `'${promise.name}' is kept in every ${promise.is === 'apart' ? '' : 'fair '}run`,
      (flaw) => flaw.name === promise.name,
      lack,
    );
  }
  if (prompt.length > 0 && !timed && !outcome.isReduced)
    verdicts.notProved.push(
      'Anything of the schedules that `prompt` leaves out, which may include the one that priorities pick.',
    );
  verdicts.notProved.push(
    timed
      ? 'Anything of other tokens, results or durations than this scenario has.'
      : 'Anything of other tokens or results than this scenario has.',
  );
  return verdicts;
}
