import { net, place, transition } from 'petrimesh';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';

const Job = z.object({ tenant: z.string(), id: z.number() });

function version({
  name = 'n',
  options = { key: 'tenant' },
  waiting = 'waiting',
  arc = 'job',
  work = 'work',
  extra = [],
} = {}) {
  const [jobs, kept] = [place('jobs', Job, { key: 'tenant' }), place(waiting, Job, options)];
  const working = transition(work)
    .take(arc, jobs)
    .effect(async () => {})
    .put({ job: kept }, (binding) => ({ job: binding[arc] }));
  return { jobs, kept, net: net(name, { transitions: [...extra, working], inputs: [jobs] }) };
}

/** One token has been put, and one firing is running. */
function live() {
  const first = version();
  const driven = new Driven(first.net);
  driven.put(first.jobs, { tenant: 'a', id: 1 }, { tenant: 'a', id: 2 });
  driven.finish(driven.launched[0]);
  return driven;
}

test('new transitions and places just work, and a running firing ends under the new code', () => {
  const other = place('other', Job);
  const next = version({
    extra: [
      transition('new')
        .take('x', other)
        .put({}, () => ({})),
    ],
  });
  const driven = live().restart(next.net);
  driven.step();
  driven.finish(driven.launched[0]);
  expect(
    driven
      .restart()
      .values(next.kept)
      .map(({ id }) => id),
  ).toEqual([1, 2]);
});

describe('code that would strand or misroute what is stored is refused', () => {
  test.each([
    [{ name: 'm' }, /holds net 'n', not 'm'/],
    [{ waiting: 'renamed' }, /place 'waiting' holds 1 token\(s\), and is no longer in the net/],
    [{ options: { key: 'id' } }, /stored with key 'tenant' but is now defined with key 'id'/],
    [{ options: { key: 'tenant', unique: [] } }, /is now unique by \(tenant\)/],
    [{ options: { key: 'tenant', archive: true } }, /is now an archive/],
    [{ work: 'renamed' }, /transition 'work' has running firings, and is no longer in the net/],
    [{ arc: 'task' }, /its arcs changed from \(take job from jobs, effect\) to \(take task from jobs, effect\)/],
  ])('%j', (change, message) => {
    expect(() => live().restart(version(change).net)).toThrow(message);
  });
});
