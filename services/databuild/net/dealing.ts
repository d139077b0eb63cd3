/** A job's queue. One key counts its runs, so its limit holds for the cluster; the runs go where their refs are. */
import { type FiringContext, type Frozen, transition } from 'petrimesh';
import type { Job, Jobs } from '../jobs/jobs.js';
import type { Order } from './colours.js';
import { dealt, loads, orders, returns, vacancies } from './places.js';

const DEALING = { run: dealt, load: loads };

export function dealing(jobs: Jobs) {
  const one = transition('deal')
    .take('order', orders)
    .guard('it goes alone', ({ order }) => order.alone || !jobs.named(order.job)?.batch)
    .take('load', loads)
    .guard('the job has room', ({ load }) => load.runs < (jobs.named(load.job)?.concurrency ?? 0))
    .put(DEALING, ({ order, load }, context) => deal([order], load, context));
  const orphan = transition('return_order')
    .take('order', orders)
    .guard('its job has left the jobs file', ({ order }) => !jobs.named(order.job))
    .put({ ref: returns }, ({ order }) => ({ ref: order }));
  return [one, ...jobs.all.flatMap(batchOf), orphan, vacate];
}

function batchOf({ name, batch, concurrency }: Job) {
  if (!batch) return [];
  return transition(`deal_${name}`)
    .take('batch', orders, { on: { job: { is: name }, alone: { is: false } }, count: batch })
    .take('load', loads)
    .guard('the job has room', ({ load }) => load.runs < concurrency)
    .put(DEALING, ({ batch, load }, context) => deal(batch, load, context));
}

function deal(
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

const vacate = transition('vacate')
  .take('vacancy', vacancies)
  .take('load', loads)
  .put({ load: loads }, ({ load }) => ({ load: { ...load, runs: load.runs - 1 } }));
