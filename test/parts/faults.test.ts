/** Parts and retries in the cluster simulator, while workers crash and keys move. `SEEDS` and `FIRST_SEED` choose other runs. */
import { net, place, transition } from 'petrimesh';
import { circuitBreaker, fairShare, rateLimit, semaphore } from 'petrimesh/parts';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Defaults } from '../../libs/partition/state/defaults.js';
import { injectFaults } from '../../libs/sim/faults.js';
import { Random } from '../../libs/sim/random.js';
import { reshape } from '../../libs/sim/reshaping.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';
import { done, Job, jobsOf, mostWithin } from './support.js';

const [JOBS, TENANTS] = [40, ['a', 'b', 'c']];

async function trial(seed) {
  const random = new Random(seed);
  const key = random.pick(['id', 'tenant']);
  const [jobs, ready] = ['jobs', 'ready'].map((name) => place(name, Job, { key }));
  const Count = z.object({ tenant: z.string(), n: z.number() });
  const counts = place('counts', Count, { key: 'tenant', default: (tenant) => ({ tenant, n: 0 }) });
  const pool = place('pool', z.object({}));
  const [isFair, hasPool, hasBreaker, inOrder] = range(4).map(() => random.chance(0.4));
  let work = transition('work').take('job', isFair ? ready : jobs);
  if (hasPool) work = work.read('shared', pool);
  if (hasBreaker) work = work.use(circuitBreaker('breaker', { failures: 2, cooldown: 100 }));
  work = work
    .update('count', counts, { on: { tenant: 'job.tenant' } }, ({ count }) => ({ ...count, n: count.n + 1 }))
    .use(semaphore('slots', { key: 'tenant', limit: 2 }))
    .use(rateLimit('rate', { limit: 6, per: 200 }))
    .effect(async () => {}, { retry: { attempts: 3, backoff: 50, inOrder } })
    .put({ done }, ({ job, count }) => ({ done: { ...job, cost: count.n } }));
  const fair = isFair ? [fairShare('fair', { from: jobs, to: ready, key: 'tenant', id: 'id', limit: 5 })] : [];
  const initial = [
    { place: jobs, values: jobsOf(JOBS, (id) => ({ tenant: TENANTS[id % 3] })) },
    { place: pool, values: [{}] },
  ];
  const starts = [];
  const effects =
    (_, clock) =>
    (firing, { idempotencyKey }, end) => {
      const start = { ...firing.binding.job, idempotencyKey, at: clock.now(), firing, clock };
      start.beside = starts.filter(
        (other) => !other.firing.finished && other.clock.alive && other.tenant === start.tenant,
      ).length;
      starts.push(start);
      const result = random.chance(0.3) ? { ok: false, error: { kind: 'threw', message: 'no' } } : { ok: true };
      clock.after(random.pick([1, 30, 300]), () => end(firing, result));
    };
  const options = {
    random,
    effects,
    restartMs: 100,
    stepBudget: random.pick([1, 4, 256]),
    latencyMs: random.pick([1, 10]),
  };
  const limits = { crashesPerFiring: 1e6, moveGraceMs: 100 };
  const simulated = new Simulated(
    net('n', { transitions: [work, ...fair], initial }),
    random.integer(1, 4),
    limits,
    options,
  );
  const hasFaults = random.chance(0.7);
  await simulated.run(async (client) => {
    const moves = reshape(simulated.cluster, random, [...TENANTS, '', 'fair', 1, 2], random.integer(0, 4), 700);
    await Promise.all([moves, hasFaults && injectFaults(simulated.cluster, random, 2500)]);
    await simulated.rest();
    await simulated.cluster.time.sleep(1000);
    const { places, incidents } = await simulated.rest();
    const all = [];
    for await (const { value } of client.tokens('done')) all.push(value);
    // Each tenant's firings were numbered 1, 2, 3 and so on: no update was lost, and no default made twice.
    expect(all.map(({ tenant, cost }) => tenant + cost).sort()).toEqual(
      range(JOBS)
        .map((id) => TENANTS[id % 3] + Math.floor(id / 3 + 1))
        .sort(),
    );
    const left = Object.keys(places).filter(
      (name) => places[name] > 0 && !/^(done|counts|pool|fair.clock|breaker.state)/.test(name),
    );
    expect([left, incidents, places.counts]).toEqual([[], 0, 3]);
  });
  if (hasFaults) return;
  // With faults, a deposed worker may start what its successor starts again.
  expect(new Set(starts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(JOBS);
  expect(mostWithin(starts, 200)).toBeLessThanOrEqual(6);
  expect(Math.max(...starts.map(({ beside }) => beside))).toBeLessThan(2);
}

async function trials(first, count) {
  for (const seed of range(count).map((i) => first + i))
    await trial(seed).catch((error) =>
      Promise.reject(Object.assign(error, { message: `Seed ${seed}: ${error.message}` })),
    );
}

test('every job ends once, the limits hold, and nothing is left', () =>
  trials(Number(process.env.FIRST_SEED ?? 1), Number(process.env.SEEDS ?? 20)));

test('a planted fault is found: a default that is made again while its token is on loan', async () => {
  const { unstored } = Defaults.prototype;
  vi.spyOn(Defaults.prototype, 'unstored').mockImplementation(function (place, tenant) {
    if (place.name !== 'counts') return unstored.call(this, place, tenant);
    const isHere = this.engine.marking.stock(place).indexOn(['tenant']).findEqual({ tenant });
    return !isHere && this.ownership.holds(tenant) ? { tenant, n: 0 } : undefined;
  });
  await expect(trials(1, 10)).rejects.toThrow(/^Seed \d+:/);
});
