/** Runs the searches that verify a scenario, and merges their findings into one report. */
import { quoted } from '../net/checks.js';
import { PetrimeshError } from '../net/errors.js';
import { type Limits, limitsWith } from '../net/limits.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import { provedByArcs } from './check/proofs.js';
import type { Task } from './findings.js';
import { searchFully, searchInTime } from './full-search.js';
import { searchReduced } from './reduce/reduced-search.js';
import { type Reducing, type VerifyOptions, withDefaults } from './search/options.js';
import { type ReducedVerification, secondsSince, type Verification } from './search/report.js';
import { verdictsOf } from './verdicts.js';

const NET_STATES = 2_000_000;

export async function verifyScenario(
  given: BuiltScenario,
  options: VerifyOptions & Reducing,
  limits: Limits = limitsWith(),
): Promise<Verification | ReducedVerification> {
  const began = performance.now();
  if (options.reduce && options.timed)
    throw new PetrimeshError('input', 'A timed search cannot be reduced. Verify twice, once with each option.');
  const byArcs = provedByArcs(given);
  const scenario = { ...given, invariants: given.invariants.filter(([name]) => !byArcs.has(name)) };
  const task: Task = { scenario, limits, archives: new Set(), options: withDefaults(options, NET_STATES) };
  const search = options.timed ? searchInTime : options.reduce ? searchReduced : searchFully;

  const { report, limited } = await search(task);
  const violations = [...report.violations];
  const assumptions = new Set(report.assumptions);
  let { limit } = report;
  let skipsCapacities = false;
  // The first search ignored capacities. They only remove steps, so further searches can add only failures to get on.
  for (const capacities of limited.length > 0 ? (['net', 'key'] as const) : []) {
    assumptions.add(
      `The capacity of ${quoted(limited.map(({ name }) => name))} is counted per net, per key or not at all.`,
    );
    skipsCapacities = violations.some(({ kind }) => kind === 'deadlock' || options.stopAtFirst);
    if (skipsCapacities || options.signal?.aborted) break;
    const { report: other } = await search({ ...task, capacities });
    for (const { message, ...violation } of other.violations)
      if (!violations.some(({ name }) => name === violation.name))
        violations.push({ ...violation, message: `With capacities counted per ${capacities}: ${message}`, capacities });
    for (const assumption of other.assumptions) assumptions.add(assumption);
    limit ??= other.limit;
  }
  if (options.signal?.aborted && limited.length > 0) limit ??= 'It was interrupted.';
  return {
    ...report,
    passed: !limit && violations.length === 0,
    complete: !limit,
    limit,
    deadlock: violations.some(({ kind }) => kind === 'deadlock'),
    violations,
    assumptions: [...assumptions],
    ...verdictsOf(given, {
      ...options,
      byArcs,
      violations,
      skipsCapacities,
      isReduced: report.bounds === null,
      isComplete: !limit,
    }),
    seconds: secondsSince(began),
  };
}
