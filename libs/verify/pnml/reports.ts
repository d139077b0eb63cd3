/** The reports on a PNML net, with what each has and has not proved. */
import { REPORT_FORMAT, type ReducedVerification, secondsSince, UNKNOWN, type Verification } from '../search/report.js';
import type { DeadlockSearch } from './deadlock-search.js';

const NO_DEADLOCK = 'No deadlock can be reached.';
const DEADLOCK = 'A deadlock can be reached.';
const ASK_DEADLOCK = 'Whether a deadlock can be reached.';
const ASK_BOUNDS = 'How many tokens each place can hold, and which transitions never fire.';
const ASK_LIVENESS = 'Which transitions can always fire again.';
const STUBBORN_SETS =
  'Stubborn sets: steps that cannot affect each other were taken in one order only. That keeps every deadlock.';

/** Adds the two lists to the report of a search without reduction. */
export function withClaims(report: Verification): Verification {
  const { complete, deadlock, live } = report;
  const proved: string[] = [];
  const notProved: string[] = [];
  if (deadlock || complete) proved.push(deadlock ? DEADLOCK : NO_DEADLOCK);
  else notProved.push(ASK_DEADLOCK);
  if (complete) proved.push('The bounds, and the list of transitions that never fire, are exact.');
  else notProved.push(ASK_BOUNDS);
  if (live === null) notProved.push(ASK_LIVENESS);
  else proved.push(live ? 'Every transition can always fire again.' : 'Not every transition can always fire again.');
  return { ...report, proved, notProved };
}

/** For a run that met a limit before its search began, and so saw none of the transitions fire. */
export function unsearchedReport(
  net: string,
  transitions: readonly string[],
  limit: string,
  began: number,
): Verification {
  return withClaims({
    format: REPORT_FORMAT,
    net,
    passed: false,
    complete: false,
    limit,
    states: 0,
    edges: 0,
    deadMarkings: 0,
    deadlock: false,
    violations: [],
    bounds: { places: {}, alike: 0, total: 0 },
    deadTransitions: transitions,
    ...UNKNOWN,
    walkedSteps: 0,
    assumptions: [],
    proved: [],
    notProved: [],
    seconds: secondsSince(began),
    bytes: 0,
  });
}

/** There is no search if the limit was met before it began. */
export function reducedReport(
  net: string,
  searches: DeadlockSearch | undefined,
  limit: string | undefined,
  began: number,
): ReducedVerification {
  const search = searches?.result;
  const violations = search?.dead === undefined ? [] : [search.counterexample(search.dead)];
  const deadlock = violations.length > 0;
  const complete = limit === undefined;
  return {
    ...unsearchedReport(net, [], '', began),
    passed: complete && !deadlock,
    complete,
    limit: limit ?? null,
    states: search?.states.size ?? 0,
    edges: search?.edges ?? 0,
    // Stubborn sets keep every dead marking, so the count is exact if no state was left waiting.
    deadMarkings: search?.exhaustive ? violations.length : null,
    deadlock,
    violations,
    bounds: null,
    deadTransitions: null,
    proved: complete ? [deadlock ? DEADLOCK : NO_DEADLOCK] : [],
    notProved: [...(complete ? [] : [ASK_DEADLOCK]), ASK_BOUNDS, ASK_LIVENESS],
    bytes: search?.bytes ?? 0,
    reductions: reductionsOf(searches),
  };
}

function reductionsOf(searches: DeadlockSearch | undefined): string[] {
  if (!searches) return ['Stubborn sets were not used, since the search never began.'];
  if (searches.otherStates === 0) return [STUBBORN_SETS];
  const more = searches.otherStates.toLocaleString('en');
  return [`${STUBBORN_SETS} Searches in other orders stored ${more} more states, and decided nothing.`];
}
