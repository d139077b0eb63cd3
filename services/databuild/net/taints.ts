/**
 * A taint waits for a run that may have begun, and nobody is told meanwhile that its ref is live. So that run does not count.
 * One that names inputs is kept whatever state its ref is in: their data is still there, and no run would miss it again.
 */
import { many, transition } from 'petrimesh';
import { MAX_REFS } from '../jobs/refs.js';
import type { Inputs } from './inputs.js';
import { building, leavers, live, queued, ready, results, tainted, waiting } from './places.js';
import { lettingGo, nothing } from './tokens.js';

const FIRST = { priority: 1 };

export function taintLife({ taints, publications }: Inputs) {
  const taint = transition('taint', FIRST)
    .take('taint', taints)
    .take('live', live)
    .unless(tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] } }) => ({ taint: { ref, inputs } }));
  const discount = transition('discount_failure', FIRST)
    .take('result', results, { on: { outcome: { is: 'failed' } } })
    .read('taint', taints)
    .put({ result: results }, ({ result }) => ({ result: { ...result, outcome: 'cut' } }));
  const needless = transition('drop_needless_taint')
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
    .put({ leaver: many(leavers) }, ({ build }) => ({ leaver: lettingGo(build) }));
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
  const note = unbuilt('taint_unbuilt')
    .unless(tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] } }) => ({ taint: { ref, inputs } }));
  const again = unbuilt('taint_again')
    .take('earlier', tainted)
    .put({ taint: tainted }, ({ taint: { ref, inputs = [] }, earlier }) => ({
      taint: { ref, inputs: [...new Set([...earlier.inputs, ...inputs])].slice(-MAX_REFS) },
    }));
  return [taint, discount, needless, restart, note, again, clear];
}

const clear = transition('clear_taint', FIRST).take('taint', tainted).read('live', live).put({}, nothing);
