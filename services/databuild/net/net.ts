/** The data build. Every lease, queue, limit, retry and wait is an arc of this net; its two effects run and end processes. */
import { net } from 'petrimesh';
import type { Jobs } from '../jobs/jobs.js';
import { Runner } from '../jobs/runner.js';
import { abandoning } from './abandoning.js';
import { buildTransitions } from './builds.js';
import { cycleSearch } from './cycles.js';
import { demandTransitions } from './demands.js';
import { externalTransitions } from './externals.js';
import { inputsFor } from './inputs.js';
import { needed } from './places.js';
import { type Log, runTransitions } from './runs.js';
import { scheduling } from './scheduling.js';
import { taintTransitions } from './taints.js';
import { wantTransitions } from './wants.js';

interface Options {
  /** Whether external refs that are wanted are put to the output `needed`. */
  readonly offer?: boolean;
  /** Is told of each run that fails. */
  readonly log?: Log | undefined;
  checkPrograms?(): void;
}

/** With its inputs, and the transitions that have effects, for a scenario. */
export function databuildParts(jobs: Jobs, { offer = false, checkPrograms, log }: Options = {}) {
  const inputs = inputsFor(jobs);
  const runner = new Runner(jobs);
  const { run, reap, transitions: running } = runTransitions(jobs, runner, log);
  const transitions = [
    ...wantTransitions(inputs),
    ...demandTransitions(inputs),
    ...buildTransitions(jobs, inputs),
    ...scheduling(jobs),
    ...running,
    ...abandoning,
    ...cycleSearch,
    ...taintTransitions(inputs),
    ...externalTransitions(jobs, inputs, offer),
  ];
  const whole = net('databuild', {
    transitions,
    inputs: Object.values(inputs),
    outputs: [needed],
    async setup() {
      checkPrograms?.();
      return () => runner.close();
    },
  });
  return { net: whole, inputs, transitions, run, reap };
}
