// Has one of everything that a key takes along when it moves: tokens, delays, a unique set, incidents; and a pool.
import { after, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Job = z.object({ key: z.string(), n: z.number(), waitMs: z.number().default(0) });
const Due = z.object({ key: z.string(), n: z.number(), due: z.number() });

const jobs = place('jobs', Job, { key: 'key' });
const seen = place('seen', Job, { key: 'key', unique: ['n'] });
const waiting = place('waiting', Due, { key: 'key' });
const done = place('done', Due.extend({ at: z.number() }), { key: 'key', archive: true });
const vans = place('vans', z.object({ van: z.number() }));

const accept = transition('accept')
  .take('job', jobs)
  .unless(seen, { on: { n: 'job.n' } })
  .put({ seen, waiting }, ({ job }, { now }) => {
    if (job.n < 0) throw new Error('A job cannot be negative');
    return { seen: job, waiting: after(job.waitMs, { key: job.key, n: job.n, due: now + job.waitMs }) };
  });

const drop = transition('drop')
  .take('job', jobs)
  .read('like', seen, { on: { n: 'job.n' } })
  .put({}, () => ({}));

const deliver = transition('deliver')
  .take('job', waiting)
  .take('van', vans)
  .put({ done, van: vans }, ({ job, van }, { now }) => ({ done: { ...job, at: now }, van }));

const fleet = tokens(
  vans,
  [1, 2, 3, 4, 5].map((van) => ({ van })),
);
export default net('depot', { transitions: [accept, drop, deliver], inputs: [jobs], initial: [fleet] });
