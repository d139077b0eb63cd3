// A job is fetched through a proxy, waits, and is joined with its reply under another key.
import { trace } from '@opentelemetry/api';
import { after, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Job = z.object({ id: z.string(), next: z.string() });
export const jobs = place('jobs', Job, { key: 'id' });
const proxies = place('proxies', z.object({ n: z.number() }));
const waiting = place('waiting', Job, { key: 'next' });
const replies = place('replies', z.object({ next: z.string() }), { key: 'next' });
const done = place('done', Job, { archive: true });

const fetch = transition('fetch')
  .take('job', jobs)
  .take('proxy', proxies)
  .effect(
    async (_, { attempt }) => {
      await Promise.resolve();
      trace.getTracer('test').startSpan('GET').end();
      if (attempt === 1) throw new Error('It broke');
    },
    { retry: { attempts: 2, backoff: 1 } },
  )
  .put({ job: waiting, proxy: proxies }, ({ job, proxy }) => ({ job: after(50, job), proxy }));
const join = transition('join')
  .take('job', waiting)
  .take('reply', replies)
  .put({ job: done }, ({ job }) => ({ job }));

export default net('traced', {
  transitions: [fetch, join],
  inputs: [jobs, replies],
  initial: [tokens(proxies, [{ n: 1 }])],
});
