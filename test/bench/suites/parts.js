/** What two parts cost a transition, when neither makes anything wait. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import { net, place, transition } from '../../../dist/libs/net/index.js';
import { rateLimit, semaphore } from '../../../dist/libs/parts/index.js';
import { host, putAll, STORES } from '../support/hosts.js';
import { cleanUp } from '../support/servers.js';
import { rateOf } from '../support/statistics.js';
import { range } from '../support/workload.js';

const [JOBS, TENANTS] = [100_000, 100];
const Job = z.object({ id: z.number(), tenant: z.string() });

function netWith(hasParts) {
  const jobs = place('jobs', Job, { key: 'tenant' });
  const done = place('done', Job, { key: 'tenant', archive: true });
  let work = transition('work').take('job', jobs);
  if (hasParts)
    work = work.use(semaphore('each', { key: 'tenant', limit: 1000 })).use(rateLimit('all', { limit: 1e9, per: '1s' }));
  const transitions = [work.effect(async () => {}, { concurrency: 256 }).put({ done }, ({ job }) => ({ done: job }))];
  return net('parts', { transitions, inputs: [jobs] });
}

const trial = (store, hasParts) => async () => {
  const once = async () => {
    const { client, rest, stop } = await host(netWith(hasParts), await STORES[store]());
    await client.setPaused({}, true);
    await putAll(
      client,
      'jobs',
      range(JOBS).map((id) => ({ id, tenant: `t${id % TENANTS}` })),
    );
    await client.setPaused({}, false);
    const { places, seconds } = await rest();
    assert.equal(places.done, JOBS);
    await stop();
    await cleanUp();
    return { count: JOBS, seconds };
  };
  await once();
  return { rate: await rateOf(once) };
};

const NAMES = ['memory', 'SQLite', 'JetStream'];
export const trials = Object.fromEntries(
  NAMES.flatMap((store) => [
    [store, trial(store, false)],
    [`${store}, two parts`, trial(store, true)],
  ]),
);
export const goals = (figures) =>
  NAMES.map((store) => ({
    what: `${store}, two parts ÷ none`,
    is: figures[`${store}, two parts`]?.rate / figures[store]?.rate,
    least: 0.5,
  }));
