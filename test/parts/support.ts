import { mock, net, place, transition } from 'petrimesh';
import { testNet } from 'petrimesh/verify';
import { z } from 'zod';
import { range } from '../support/scratch.js';

export const Job = z.object({ id: z.number(), tenant: z.string().default('a'), cost: z.number().default(1) });
export const jobs = place('jobs', Job, { key: 'id' });
export const done = place('done', Job.extend({ error: z.string().optional() }), { key: 'id', archive: true });
export const jobsOf = (count, more = () => ({})) => range(count).map((id) => Job.parse({ id, ...more(id) }));

/** A transition from `jobs` to `done`. `using` adds to it after the effect. */
export const working = (using, options = {}, { name = 'work', from = jobs, effect = async () => 0 } = {}) =>
  using(transition(name).take('job', from).effect(effect, options)).put({ done }, ({ job }, { result }) => ({
    done: result.ok ? job : { ...job, error: result.error.message },
  }));

/** Starts it in virtual time. `starts` gets each try, with its time from the start. `result` may depend on earlier tries. */
export async function started(work, { result = () => ({ value: 0 }), more = [], inputs = [jobs], ...options } = {}) {
  const starts = [];
  const mocks = [work].flat().map((each) =>
    mock(each, ({ job }) => {
      starts.push({ ...job, at: running.now - origin });
      return [result(job, starts.filter(({ id }) => id === job.id).length)];
    }),
  );
  const running = await testNet(net('n', { transitions: [work, more].flat(), inputs }), { mocks, ...options });
  const origin = running.now;
  return Object.assign(running, { starts });
}

/** The most weight that falls in any span of this length. */
export const mostWithin = (starts, ms, weigh = () => 1) =>
  Math.max(
    ...starts.map(({ at }) =>
      starts.reduce((sum, other) => sum + (other.at >= at && other.at < at + ms ? weigh(other) : 0), 0),
    ),
  );

/** The places that have tokens, but for archives. */
export const stored = async (running) =>
  Object.fromEntries(
    Object.entries((await running.marking()).places).filter(([name, count]) => count > 0 && name !== 'done'),
  );
