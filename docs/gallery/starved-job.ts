import { leadsTo, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Job = z.object({ name: z.string(), rank: z.number() });
const jobs = place('jobs', Job, { order: { by: 'rank' } });
const workers = place('workers', z.object({}));
const finished = place('finished', Job, { archive: true });

/** Every job is a refresh, and so comes back. */
const refresh = transition('refresh')
  .take('job', jobs)
  .take('worker', workers)
  .effect(async ({ job }) => (await fetch(`https://feeds.test/${job.name}`)).ok)
  .put({ finished, job: jobs, worker: workers }, ({ job, worker }) => ({ finished: job, job, worker }));

export const twoFeeds = scenario({}, () => ({
  net: net('feeds', { transitions: [refresh] }),
  marking: [
    tokens(jobs, [
      { name: 'prices', rank: 1 },
      { name: 'news', rank: 2 },
    ]),
    tokens(workers, [{}]),
  ],
  mocks: [mock(refresh, () => [{ value: true }])],
  promises: { 'every feed is refreshed': leadsTo(jobs, [finished], { by: 'name' }) },
}));
