/** The data build. Every lease, queue, limit, retry and wait is an arc of this net; its two effects run and end processes. */
import { net } from 'petrimesh';
import type { Jobs } from '../jobs/jobs.js';
import { Runner } from '../jobs/runner.js';
import { abandoning } from './abandoning.js';
import { buildLife } from './builds.js';
import { cycleSearch } from './cycles.js';
import { dealing } from './dealing.js';
import { demandLife } from './demands.js';
import { externalLife } from './externals.js';
import { inputsFor } from './inputs.js';
import { needed } from './places.js';
import { type Log, runLife } from './runs.js';
import { taintLife } from './taints.js';
import { wantLife } from './wants.js';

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
  const { run, reap, transitions: running } = runLife(jobs, runner, log);
  const transitions = [
    ...wantLife(inputs),
    ...demandLife(inputs),
    ...buildLife(jobs, inputs),
    ...dealing(jobs),
    ...running,
    ...abandoning,
    ...cycleSearch,
    ...taintLife(inputs),
    ...externalLife(jobs, inputs, offer),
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
