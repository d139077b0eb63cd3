/**
 * Turns a job's queued orders into runs. The job's own key counts them, so its limit holds across the cluster. Each run
 * then goes to `dealt`, under the key of its first ref.
 */
import { type FiringContext, type Frozen, transition } from 'petrimesh';
import type { Job, Jobs } from '../jobs/jobs.js';
import type { Order } from './colours.js';
import { dealt, loads, orders, returns, vacancies } from './places.js';

const NEW_RUN = { run: dealt, load: loads };

export function scheduling(jobs: Jobs) {
  const single = transition('deal')
    .take('order', orders)
    .guard('it goes alone', ({ order }) => order.alone || !jobs.named(order.job)?.batch)
    .take('load', loads)
    .guard('the job has room', ({ load }) => load.runs < (jobs.named(load.job)?.concurrency ?? 0))
    .put(NEW_RUN, ({ order, load }, context) => newRun([order], load, context));
  const returnOrder = transition('return_order')
    .take('order', orders)
    .guard('its job has left the jobs file', ({ order }) => !jobs.named(order.job))
    .put({ ref: returns }, ({ order }) => ({ ref: order }));
  return [single, ...jobs.all.flatMap(batchTransitionOf), returnOrder, vacate];
}

function batchTransitionOf({ name, batch, concurrency }: Job) {
  if (!batch) return [];
  return transition(`deal_${name}`)
    .take('batch', orders, { on: { job: { is: name }, alone: { is: false } }, count: batch })
    .take('load', loads)
    .guard('the job has room', ({ load }) => load.runs < concurrency)
    .put(NEW_RUN, ({ batch, load }, context) => newRun(batch, load, context));
}

function newRun(
  batch: readonly Frozen<Order>[],
  { job, runs }: { job: string; runs: number },
  { id, now }: FiringContext,
) {
  const refs = batch.map(({ ref }) => ref).sort();
  const since = Math.max(...batch.map((each) => each.since));
  const depth = Math.max(...batch.map((each) => each.depth));
  const misses = Math.min(...batch.map((each) => each.misses));
  return {
    run: { misses, owner: refs[0] as string, run: id, job, refs, since, depth, startedAt: now },
    load: { job, runs: runs + 1 },
  };
}

/** A run has ended, so its job has room for another. */
const vacate = transition('vacate')
  .take('vacancy', vacancies)
  .take('load', loads)
  .put({ load: loads }, ({ load }) => ({ load: { ...load, runs: load.runs - 1 } }));
