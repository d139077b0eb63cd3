import { after, apart, leadsTo, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { rateLimit } from 'petrimesh/parts';
import { simulate } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { range } from '../support/scratch.js';

const Job = z.object({ id: z.number(), host: z.number() });
const [jobs, hosts] = ['jobs', 'hosts'].map((name) => place(name, Job, { key: 'host' }));
const done = place('done', Job, { key: 'id', archive: true });
const some = (length) => range(length).map((id) => ({ id, host: id % 3 }));
const taking = transition('work').take('job', jobs);
const finish = taking.put({ done }, ({ job }) => ({ done: job }));

async function run({ transitions, marking, mocks, promise }, options = {}) {
  const definition = { net: net('n', { transitions }), marking, mocks, promises: { promise }, done: () => true };
  const { violations } = await simulate(
    scenario({}, () => definition),
    options,
  );
  return violations;
}
const BROKEN = [{ kind: 'invariant', name: 'promise' }];

/** `earlyMs` and `lateMs` are misses that must be seen. */
describe.each([
  { on: 'one partition', options: {}, earlyMs: 1, lateMs: 1 },
  { on: 'three partitions', options: { partitions: 3 }, earlyMs: 10, lateMs: 110 },
  ...range(4).map((seed) => ({
    on: `faults, seed ${seed}`,
    options: { faults: true, seed },
    earlyMs: 100,
    lateMs: 120_000,
  })),
])('on $on', ({ options, earlyMs, lateMs }) => {
  test('a gap between the starts of each host is kept, and one that is too short is caught', async () => {
    const withGap = (ms) => {
      const work = taking
        .take('host', hosts)
        .put({ done, hosts }, ({ job, host }) => ({ done: job, hosts: after(ms, host) }));
      const promise = apart(work, '1s', { by: ({ job }) => job.host });
      return run({ transitions: [work], marking: [tokens(jobs, some(90)), tokens(hosts, some(3))], promise }, options);
    };
    expect(await withGap(1000)).toEqual([]);
    expect(await withGap(1000 - earlyMs)).toMatchObject(BROKEN);
  });

  test('rateLimit keeps its promise over all tries, and no stricter one', async () => {
    const work = taking
      .use(rateLimit('rate', { limit: 3, per: '1s' }))
      .effect(async () => {}, { retry: { attempts: 3, backoff: 10 } })
      .put({}, () => ({}));
    const mocks = [mock(work, () => [{ value: undefined, takes: 30 }, { error: 'no' }])];
    const limited = (limit) =>
      run(
        { transitions: [work], marking: [tokens(jobs, some(40))], mocks, promise: apart(work, '1s', { limit }) },
        options,
      );
    expect(await limited(3)).toEqual([]);
    expect(await limited(2)).toMatchObject(BROKEN);
  });

  test('a deadline is kept to the millisecond, and a late put is caught', async () => {
    const delayed = (ms) => {
      const marking = [
        tokens(
          jobs,
          some(6).map((job) => after(ms, job)),
        ),
      ];
      return run(
        { transitions: [finish], marking, promise: leadsTo(jobs, [done], { by: 'id', within: '3s' }) },
        options,
      );
    };
    expect(await delayed(3000)).toEqual([]);
    expect(await delayed(3000 + lateMs)).toMatchObject([
      { ...BROKEN[0], message: expect.stringMatching(/within 3 s/) },
    ]);
  });

  test('a token that is lost is caught at the end, unless `when` leaves it out', async () => {
    const lossy = taking.branch({ ok: { done }, lost: {} }, ({ job }, { to }) =>
      job.id === 4 ? to.lost({}) : to.ok({ done: job }),
    );
    const given = (when) =>
      run(
        { transitions: [lossy], marking: [tokens(jobs, some(9))], promise: leadsTo(jobs, [done], { by: 'id', when }) },
        options,
      );
    expect(await given(undefined)).toMatchObject([
      {
        ...BROKEN[0],
        message: "The promise 'promise' is broken: 4 in 'jobs' did not lead to 'done' before the run ended.",
      },
    ]);
    expect(await given(({ id }) => id !== 4)).toEqual([]);
  });
});

test('each try is a start', async () => {
  const work = taking.effect(async () => {}, { retry: { attempts: 2, backoff: 500, jitter: 0 } }).put({}, () => ({}));
  const given = { transitions: [work], marking: [tokens(jobs, some(1))], mocks: [mock(work, () => [{ error: 'no' }])] };
  expect(await run({ ...given, promise: apart(work, 500) })).toEqual([]);
  expect(await run({ ...given, promise: apart(work, 501) })).toMatchObject([
    { atSeconds: 0.5, message: expect.stringMatching(/started 2 times within 0.5 s. The limit is 1 in 0.501 s/) },
  ]);
});

test('a run that is cut off breaks only a deadline that has passed, which a token put back does not renew', async () => {
  const spin = taking.put({ jobs }, ({ job }) => ({ jobs: after('1s', job) }));
  const never = transition('never')
    .take('job', hosts)
    .put({ done }, ({ job }) => ({ done: job }));
  const given = (within, time) =>
    run(
      {
        transitions: [spin, never],
        marking: [tokens(jobs, some(1))],
        promise: leadsTo(jobs, [done], { by: 'id', within }),
      },
      { for: time },
    );
  expect(await given(undefined, '1m')).toEqual([]);
  expect(await given('5200ms', '5100ms')).toEqual([]);
  expect(await given('5200ms', '5300ms')).toMatchObject([{ ...BROKEN[0], atSeconds: 5.2 }]);
});

test('a firing settles first and owes afterwards, and an absorbed token owes nothing', async () => {
  const seen = place('seen', Job, { key: 'host', unique: [] });
  const both = taking.put({ hosts, done }, ({ job }) => ({ hosts: job, done: job }));
  const marking = [tokens(jobs, some(1))];
  expect(await run({ transitions: [both], marking, promise: leadsTo(hosts, [done], { by: 'id' }) })).toMatchObject(
    BROKEN,
  );

  const drain = transition('drain')
    .take('job', seen)
    .put({ done }, ({ job }) => ({ done: job }));
  const promise = leadsTo(seen, [done], { by: 'id' });
  expect(await run({ transitions: [drain], marking: [tokens(seen, some(6))], promise })).toEqual([]);
});
