// Runs each tenant's jobs, one at a time, on a pool of machines that all tenants share. What fails is tried again.
import { mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { z } from 'zod';

const Job = z.object({ tenant: z.string(), name: z.string() });

export const jobs = place('jobs', Job, { key: 'tenant' });
export const done = place('done', Job, { key: 'tenant', archive: true });
export const failed = place('failed', Job.extend({ reason: z.string() }), { key: 'tenant', archive: true });
const machines = place('machines', z.object({ host: z.string() }));
const oneAtATime = semaphore('one_at_a_time', { key: 'tenant', limit: 1 });

export const work = transition('work')
  .take('job', jobs)
  .take('machine', machines)
  .use(oneAtATime)
  .effect(async ({ job, machine }) => console.error(`${machine.host} runs ${job.name}`), {
    timeout: '1m',
    retry: { attempts: 2, backoff: '2s' },
  })
  .branch(
    { done: { job: done, machine: machines }, failed: { job: failed, machine: machines } },
    ({ job, machine }, { result, to }) =>
      result.ok ? to.done({ job, machine }) : to.failed({ job: { ...job, reason: result.error.message }, machine }),
  );

const initial = [tokens(machines, [{ host: 'a' }, { host: 'b' }])];
const runner = net('runner', { transitions: [work], inputs: [jobs], initial });
export default runner;

export const busy = scenario({ jobs: 3, tenants: 2, machines: 2 }, (size) => ({
  net: runner,
  marking: [
    tokens(
      jobs,
      Array.from({ length: size.jobs }, (_, i) => ({ tenant: `t${i % size.tenants}`, name: `job${i}` })),
    ),
    tokens(
      machines,
      Array.from({ length: size.machines }, (_, i) => ({ host: `m${i}` })),
    ),
  ],
  mocks: [
    mock(work, () => [
      { value: undefined, weight: 9, takes: '100ms' },
      { error: 'crashed', takes: '10ms' },
    ]),
  ],
  invariants: {
    'no machine is lost': (m) => m.all(machines).length === size.machines,
    'one job at a time for a tenant': (m) =>
      new Set(m.running(work).map(({ job }) => job.tenant)).size === m.running(work).length,
  },
  done: (m) => m.all(done).length + m.all(failed).length === size.jobs,
}));
