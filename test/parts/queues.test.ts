import { after, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { cancellation, coalesce, cron, debounce, fairShare, rateLimit } from 'petrimesh/parts';
import { check, testNet, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { range } from '../support/scratch.js';
import { done, Job, jobs, jobsOf, started, stored, working } from './support.js';

const ready = place('ready', Job, { key: 'id' });
const edits = place('edits', Job, { key: 'tenant' });
const builds = place('builds', Job, { key: 'tenant' });
const cancels = place('cancels', z.object({ id: z.number() }), { key: 'id', background: true, ttl: { after: '1h' } });
const fairly = (options = {}) => fairShare('fair', { from: jobs, to: ready, key: 'tenant', limit: 6, ...options });
const countsOf = (starts, tenants) =>
  [...tenants].map((tenant) => starts.filter((each) => each.tenant === tenant).length);
const proved = { complete: true, violations: [] };

describe.each([1, 3])('on %i partition(s)', (partitions) => {
  test.each(['id', 'tenant'])(
    'six equal tenants get within a tenth of each other behind a rate limit, keyed by %s',
    async (key) => {
      const [from, to] = ['from', 'to'].map((name) => place(name, Job, { key }));
      const work = working((t) => t.use(rateLimit('rate', { limit: 10, per: '1s' })), {}, { from: to });
      const running = await started(work, { partitions, inputs: [from], more: [fairly({ from, to, id: 'id' })] });
      await running.put(
        from,
        jobsOf(900, (id) => ({ tenant: 'abcdef'[Math.floor(id / 150)] })),
      );
      await running.advance('36s');
      // The first seconds go to whoever has arrived by then.
      const counts = countsOf(running.starts.slice(30, 330), 'abcdef');
      expect([running.starts.length >= 350, Math.max(...counts) / Math.min(...counts) < 1.1], `${counts}`).toEqual([
        true,
        true,
      ]);
    },
  );

  test('shares follow weights and costs, and a small tenant does not wait for a backlog', async () => {
    const fair = fairly({ weight: ({ tenant }) => (tenant === 'a' ? 3 : 1), cost: ({ cost }) => cost });
    const running = await started(
      working((t) => t, {}, { from: ready }),
      { partitions, more: [fair], result: () => ({ value: 0, takes: '1s' }) },
    );
    await running.put(
      jobs,
      jobsOf(600, (id) => ({ tenant: 'abc'[id % 3], cost: id % 3 === 2 ? 2 : 1 })),
    );
    await running.advance('29500ms');
    countsOf(running.starts, 'abc').forEach((count, i) => void expect(count / [120, 40, 20][i]).toBeCloseTo(1, 0.7));
    await running.put(jobs, [{ id: 999, tenant: 'small', cost: 100 }]);
    await running.advance('1s');
    expect(countsOf(running.starts, ['small'])).toEqual([1]);
    await running.advance('2m');
    expect(await stored(running)).toEqual({ 'fair.clock': 1, 'fair.clock.keys': 1 });
  });

  test('a request is cancelled wherever it waits, also one that comes after the cancel, and its share is freed', async () => {
    const fair = fairly({ limit: 1 });
    const cancel = cancellation('cancel', {
      by: cancels,
      from: [jobs, fair.waiting, ready],
      to: done,
      as: (job) => ({ ...job, error: 'cancelled' }),
    });
    const work = working((t) => t, {}, { from: ready });
    const running = await started(work, { partitions, inputs: [jobs, cancels], more: [fair, cancel] });
    await running.pause({ transition: work });
    for (const job of [{ id: 0 }, { id: 1 }, after('1d', { id: 2 }), { id: 4 }]) await running.put(jobs, [job]);
    await running.put(
      cancels,
      range(4).map((id) => ({ id })),
    );
    await running.put(jobs, [{ id: 3 }]);
    await running.resume({ transition: work });
    expect([running.starts.map(({ id }) => id), (await running.values(done)).length]).toEqual([[4], 5]);
    expect((await running.marking()).status).toBe('finished');
  });

  test("debounce passes on a key's last token once it is quiet", async () => {
    const running = await started(
      working((t) => t, {}, { from: builds }),
      { partitions, inputs: [edits], more: [debounce('calm', { from: edits, to: builds, quiet: '10s' })] },
    );
    await running.put(edits, [{ id: 9, tenant: 'b' }]);
    for (const id of range(4)) await running.put(edits, [{ id }]).then(() => running.advance('6s'));
    await running.advance('1m');
    expect(running.starts.map(({ id, at }) => [id, Math.round(at / 1000)])).toEqual([
      [9, 10],
      [3, 28],
    ]);
  });

  test('coalesce runs once more, with the latest, for all that came during a run', async () => {
    const more = [coalesce('once', { from: edits, to: builds })];
    const running = await started(
      working((t) => t, {}, { from: builds }),
      { partitions, inputs: [edits], more, result: () => ({ value: 0, takes: '10s' }) },
    );
    for (const id of range(4)) await running.put(edits, [{ id }]).then(() => running.advance('1s'));
    await running.advance('1m');
    expect(running.starts.map(({ id, at }) => [id, Math.round(at / 1000)])).toEqual([
      [0, 0],
      [3, 10],
    ]);
  });

  const ticking = async (options, at) => {
    const clock = cron('clock', options);
    const running = await testNet(net('n', { transitions: [clock] }), { partitions, at });
    return Object.assign(running, {
      ticks: async () => (await running.values(clock.ticks)).map(({ at }) => new Date(at).toISOString().slice(5, 16)),
    });
  };

  test.each([
    ['is skipped', '2030-03-30T00:00Z', ['03-30T01:30', '03-31T01:00', '04-01T00:30']],
    ['comes twice', '2030-10-26T00:00Z', ['10-26T00:30', '10-27T00:30', '10-28T01:30']],
  ])('cron ticks once a day for the whole net, also when its time %s', async (_, at, ticks) => {
    const running = await ticking({ schedule: '30 2 * * *', timeZone: 'Europe/Berlin' }, at);
    await running.advance('3d');
    expect(await running.ticks()).toEqual(ticks);
  });

  test.each([
    ['skip', ['04']],
    ['once', ['01', '04']],
    ['all', ['01', '02', '03', '04']],
  ])('missed: %s', async (missed, hours) => {
    const running = await ticking({ schedule: '@hourly', missed });
    await running.restart({ down: '210m' });
    await running.advance('1h');
    expect(await running.ticks()).toEqual(hours.map((hour) => `01-01T${hour}:00`));
  });
});

const verified = (from, work, parts, marking, rest) => {
  const subject = scenario({}, () => ({
    net: net('n', { transitions: [work, ...parts], inputs: [from, cancels] }),
    marking,
    mocks: [mock(work, () => [{ value: 0 }])],
    ...rest,
  }));
  expect(check(subject).warnings).toEqual([]);
  return verify(subject);
};

test('verify proves that fair share keeps its limit, and that every job ends or is cancelled', async () => {
  const fair = fairly({ limit: 1 });
  const parts = [fair, cancellation('cancel', { by: cancels, from: [jobs, fair.waiting, ready], to: done })];
  const marking = [
    tokens(
      jobs,
      jobsOf(2, (id) => ({ tenant: 'ab'[id] })),
    ),
    tokens(cancels, [{ id: 0 }]),
  ];
  const rest = { invariants: { limit: (m) => m.all(ready).length <= 1 }, done: (m) => m.all(done).length === 2 };
  expect(
    await verified(
      jobs,
      working((t) => t, {}, { from: ready }),
      parts,
      marking,
      rest,
    ),
  ).toMatchObject(proved);
});

test.each([
  ['coalesce', () => coalesce('part', { from: edits, to: builds }), 1],
  ['debounce', () => debounce('part', { from: edits, to: builds, quiet: '1s' }), 3],
])('verify proves that with %s a run begins after the last request', async (_, make, most) => {
  const [part, work] = [make(), working((t) => t, {}, { from: builds })];
  const isAsked = (m) => m.all(edits).length + m.all(part.latest).length + m.all(builds).length > 0;
  const rest = {
    invariants: { few: (m) => m.running(work).length <= most },
    done: (m) => !isAsked(m) && m.all(done).length > 0,
  };
  expect(await verified(edits, work, [part], [tokens(edits, jobsOf(3))], rest)).toMatchObject(proved);
});

test('verify proves that cron gives each tick once', async () => {
  const clock = cron('clock', { schedule: '@daily', times: 3 });
  const ticks = (m) => m.all(clock.ticks).map(({ at }) => at);
  const subject = scenario({}, () => ({
    net: net('n', { transitions: [clock] }),
    invariants: { once: (m) => new Set(ticks(m)).size === ticks(m).length },
    // A run does not wait for the next tick (S13), so any number of them is a proper end.
    done: () => true,
  }));
  expect(await verify(subject)).toMatchObject({ ...proved, bounds: { places: { 'clock.ticks': 3 } } });
  const unlisted = transition('t')
    .take('tick', clock.ticks)
    .put({}, () => ({}));
  expect(() => net('n', { transitions: [unlisted] })).toThrow("List 'clock' among the transitions");
  expect(() => cancellation('c', { by: cancels, from: [edits] })).toThrow("'edits' is keyed by 'tenant'");
  expect(() => cron('c', { schedule: '61 * * * *' })).toThrow("Cron 'c', schedule");
  expect(() => cron('c', { schedule: '0 0 30 2 *' })).toThrow('names no time that exists');
  expect(() => transition('t').take('job', jobs).use(clock)).toThrow('needs a part');
});

test('fair share keeps its limit also among jobs with one id', async () => {
  const running = await started(
    working((t) => t, {}, { from: ready }),
    { more: [fairly({ limit: 2 })], result: () => ({ value: 0, takes: '1s' }) },
  );
  await running.put(
    jobs,
    jobsOf(20, () => ({ id: 1 })),
  );
  expect(running.starts).toHaveLength(2);
  await running.advance('1m');
  expect(await running.values(done)).toHaveLength(20);
});
