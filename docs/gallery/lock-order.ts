import { net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Job = z.object({ first: z.string(), second: z.string() });
const jobs = place('jobs', Job, { key: 'first' });
const holding = place('holding', Job, { key: 'first' });
const locks = place('locks', z.object({ row: z.string() }), { key: 'row' });

const lockFirst = transition('lock_first')
  .take('job', jobs)
  .take('lock', locks, { on: { row: 'job.first' } })
  .put({ job: holding }, ({ job }) => ({ job }));

const lockSecond = transition('lock_second')
  .take('job', holding)
  .take('lock', locks, { on: { row: 'job.second' } })
  .put({ first: locks, second: locks }, ({ job, lock }) => ({ first: { row: job.first }, second: lock }));

function jobFor(rows: string[]) {
  const [first, second] = rows;
  return { first, second };
}

export const crossing = scenario({}, () => ({
  net: net('rows', { transitions: [lockFirst, lockSecond], inputs: [jobs, locks] }),
  marking: [tokens(locks, [{ row: 'a' }, { row: 'b' }]), tokens(jobs, [jobFor(['a', 'b']), jobFor(['b', 'a'])])],
  done: (m) => m.all(jobs).length + m.all(holding).length === 0,
}));
