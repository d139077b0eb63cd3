/**
 * Marks refs unfit. If a ref's run may have begun, the taint waits for it to end, and no want is told meanwhile that
 * the ref is live. So that run's result does not count.
 *
 * A taint that names inputs is kept whatever state its ref is in. Those inputs' data is still there, so no run would
 * report them missing, and only the taint says that they must be rebuilt first.
 */
import { many, transition } from 'petrimesh';
import { MAX_REFS } from '../jobs/refs.js';
import type { Inputs } from './inputs.js';
import { building, leavers, live, queued, ready, results, tainted, waiting } from './places.js';
import { leaversOf, nothing } from './tokens.js';

const HIGH_PRIORITY = { priority: 1 };

export function taintTransitions({ taints, publications }: Inputs) {
  const taint = transition('taint', HIGH_PRIORITY)
    .take('taint', taints)
    .take('live', live)
    .unless(tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] } }) => ({ taint: { ref, inputs } }));
  const discountFailure = transition('discount_failure', HIGH_PRIORITY)
    .take('result', results, { on: { outcome: { is: 'failed' } } })
    .read('taint', taints)
    .put({ result: results }, ({ result }) => ({ result: { ...result, outcome: 'cut' } }));
  const dropNeedless = transition('drop_needless_taint')
    .take('taint', taints)
    .guard('it names no inputs', ({ taint }) => !taint.inputs?.length)
    .unless(live)
    .unless(queued)
    .unless(building)
    .unless(publications)
    .put({}, nothing);

  const restart = transition('restart_build')
    .read('taint', taints)
    .guard('it names inputs', ({ taint }) => Boolean(taint.inputs?.length))
    .take('build', ready, { early: true })
    .put({ leaver: many(leavers) }, ({ build }) => ({ leaver: leaversOf(build) }));
  const unbuilt = (name: string) =>
    transition(name)
      .take('taint', taints)
      .guard('it names inputs', ({ taint }) => Boolean(taint.inputs?.length))
      .unless(live)
      .unless(ready)
      .unless(queued)
      .unless(building)
      .unless(waiting)
      .unless(publications);
  const taintUnbuilt = unbuilt('taint_unbuilt')
    .unless(tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] } }) => ({ taint: { ref, inputs } }));
  const taintAgain = unbuilt('taint_again')
    .take('earlier', tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] }, earlier }) => ({
      taint: { ref, inputs: [...new Set([...earlier.inputs, ...inputs])].slice(-MAX_REFS) },
    }));
  return [taint, discountFailure, dropNeedless, restart, taintUnbuilt, taintAgain, clear];
}

const clear = transition('clear_taint', HIGH_PRIORITY).take('taint', tainted).read('live', live).put({}, nothing);
