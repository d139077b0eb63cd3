/** What effects and output functions may do, through `run`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { after, net, place, tokens, transition } from 'petrimesh';
import { run } from 'petrimesh/run';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';
import { served } from '../support/gateway.js';
import { eventually, range, scratch, silentLog } from '../support/scratch.js';

const Job = z.object({ id: z.number() });
const [jobs, done] = ['jobs', 'done'].map((name) => place(name, Job));
const errors = place('errors', z.looseObject({}));
const netOf = (...transitions) => net('n', { transitions, inputs: [jobs] });
const take = () => transition('work').take('job', jobs);

async function start(subject, options = {}) {
  const running = await run(subject, { log: silentLog, ...options });
  onTestFinished(() => running.stop({ grace: 0 }));
  return running;
}

test('an undeclared output is an incident, however late it comes', () => {
  const driven = new Driven(
    netOf(take().put({ done }, ({ job }) => ({ done: job, ...(job.id === 2500 && { extra: job }) }))),
  );
  driven.put(jobs, ...range(3000).map((id) => ({ id })));
  expect(driven.incidents).toMatchObject([{ message: /returned 'extra'/, tokens: [{ value: { id: 2500 } }] }]);
});

test.each(['effect', 'output function'])(
  'an %s that replaces a token of its binding does not get it past the colour',
  async (who) => {
    const spoil = (binding, me) => Object.assign(binding, who === me && { job: { id: 'text' } });
    const subject = netOf(
      take()
        .effect(async (binding) => spoil(binding, 'effect'))
        .put({ done }, (binding) => ({ done: spoil(binding, 'output function').job })),
    );
    const data = scratch();
    const running = await start(subject, { data });
    await running.put(jobs, [{ id: 1 }]);
    expect(await running.settled()).toMatchObject({ status: 'stuck', places: { done: 0 } });
    await running.stop();
    expect(await (await start(subject, { data })).incidents()).toMatchObject([
      { message: /field 'id' does not fit/, tokens: [{ value: { id: 1 } }] },
    ]);
  },
);

test('result.error has the name, code and cause of what was thrown, and the log has its stack', async () => {
  const cyclic = new Error('round');
  cyclic.cause = cyclic;
  const thrown = [
    new TypeError('fetch failed', { cause: Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }) }),
    { message: 'Too many', code: 429 },
    { status: 500, request: { headers: { authorization: 'secret' } } },
    cyclic,
  ];
  const debug = vi.fn();
  const work = take()
    .effect(async ({ job }) => Promise.reject(thrown[job.id]))
    .put({ errors }, (_, { result }) => ({ errors: result.error }));
  const running = await start(netOf(work), { log: { ...silentLog, debug } });
  await running.put(
    jobs,
    range(4).map((id) => ({ id })),
  );
  await running.settled();
  expect(await running.values(errors)).toEqual([
    {
      kind: 'threw',
      name: 'TypeError',
      message: 'fetch failed',
      cause: { name: 'Error', message: 'refused', code: 'ECONNREFUSED' },
    },
    { kind: 'threw', message: 'Too many', code: 429 },
    { kind: 'threw', message: '{ status: 500, request: [Object] }' },
    expect.objectContaining({ cause: expect.objectContaining({ message: 'round' }) }),
  ]);
  expect(debug.mock.calls[0][0].stack).toMatch(
    /^TypeError: fetch failed\n.*effects\.test\.ts.*Caused by: Error: refused/s,
  );
});

test('a delay whose deadline has passed is none', () => {
  const driven = new Driven(netOf(take().put({ done }, ({ job }, { now }) => ({ done: after(job.id - now, job) }))));
  driven.put(jobs, { id: 0 }, { id: 5000 });
  expect(driven.tokens(done).map(({ state }) => state)).toEqual(['available', 'delayed']);
  expect(() => after(Number.NaN, {})).toThrow(/not a duration/);
});

test.each([3_600_000, -3_600_000])(
  'a time-out is neither rung nor stalled when the wall clock is set by %d ms',
  (step) => {
    let lead = 0;
    const work = take()
      .effect(async () => {}, { timeout: 1000 })
      .put({ errors }, (_, { result }) => ({ errors: result.error }));
    const driven = new Driven(netOf(work), { clockLead: () => lead });
    driven.now = 1e7;
    driven.put(jobs, { id: 1 });
    lead = step;
    driven.wait(step + 999);
    expect([driven.values(errors), driven.partition.nextWake - driven.now]).toEqual([[], 1]);
    driven.wait(1);
    expect(driven.values(errors)).toMatchObject([{ kind: 'timeout' }]);
  },
);

test('a real time-out and a real delay both end after the wall clock has been set back, and forward', async () => {
  const wall = Date.now;
  let step = 0;
  vi.spyOn(Date, 'now').mockImplementation(() => wall() + step);
  const work = take()
    .effect(async ({ job }) => sleep(job.id === 0 ? 5000 : 300), { timeout: ({ job }) => (job.id === 0 ? 300 : '1m') })
    .put({ errors }, (_, { result }) => ({ errors: after(50, { ok: result.ok }) }));
  const running = await start(netOf(work));
  for (const [id, by] of [
    [0, -3_600_000],
    [1, 3_600_000],
  ]) {
    await running.put(jobs, [{ id }]);
    step = by;
    await running.settled();
  }
  expect(await running.values(errors)).toEqual([{ ok: false }, { ok: true }]);
});

describe('an effect that ignores its signal', () => {
  const locks = place('locks', z.object({}));
  async function stubborn(options) {
    const ends = [];
    const work = take()
      .take('lock', locks)
      .effect(() => new Promise((resolve) => ends.push(resolve)), { timeout: 20, concurrency: 1, ...options })
      .put({ lock: locks, errors }, ({ lock }, { result }) => ({ lock, errors: result.error }));
    const { api, url, lines } = await served(
      net('n', { transitions: [work], inputs: [jobs], initial: [tokens(locks, [{}])] }),
    );
    await api.put(
      'jobs',
      range(3).map((id) => ({ id })),
    );
    const metric = (name, value) =>
      eventually(`${name} was ${value}`, async () =>
        new RegExp(`^petrimesh_${name}{.*} ${value}$`, 'm').test(await (await fetch(`${url}/metrics`)).text()),
      );
    return { api, ends, lines, metric };
  }

  test('runs on beside the next by default, and is counted and logged', async () => {
    const { api, ends, lines, metric } = await stubborn({});
    expect((await api.rest()).places).toMatchObject({ errors: 3 });
    await metric('overrunning_effects', 3);
    expect(lines.filter(({ level }) => level === 40)).toMatchObject([
      { msg: /effect of 'work' ignores its signal .* holdUntilEnded: true/ },
    ]);
    for (const end of ends) end();
    await metric('overrunning_effects', 0);
    await metric('overrun_effects_total', 3);
  });

  test('keeps its tokens with holdUntilEnded, until it ends or an operator cancels it', async () => {
    const { api, ends, metric } = await stubborn({ holdUntilEnded: true });
    await metric('overrunning_effects', 1);
    expect([ends.length, (await api.get('/marking')).places.errors]).toEqual([1, 0]);
    ends[0]();
    await metric('overrun_effects_total', 2);
    const { firings } = await api.get('/firings');
    expect(firings).toMatchObject([{ binding: { job: { id: 1 } }, stopping: /timed out/ }]);
    await api.send('DELETE', `/firings/${firings[0].id}`);
    await eventually('the third began', () => ends.length === 3);
    expect(await api.values('errors')).toMatchObject([{ kind: 'timeout' }, { kind: 'timeout' }]);
  });
});

test('a cancellation of an effect that holds its tokens outlasts a restart', () => {
  const ended = place('ended', z.object({ kind: z.string() }));
  const work = transition('work')
    .take('job', jobs)
    .effect(async () => {}, { holdUntilEnded: true })
    .put({ ended }, (_, { result }) => ({ ended: { kind: result.error?.kind ?? 'ok' } }));
  const driven = new Driven(netOf(work));
  driven.put(jobs, { id: 1 });
  expect(driven.ask({ is: 'cancel', firing: driven.partition.idOf(driven.launched[0]) })).toBe(true);
  expect([driven.restart().values(ended), driven.launched]).toEqual([[{ kind: 'cancelled' }], []]);
});

test('code that changes the bytes of a token changes only its own copy, which is checked like any new token', () => {
  const Small = z.object({ data: z.instanceof(Uint8Array).refine((bytes) => bytes[0] < 10) });
  const [from, to] = [place('from', Small), place('to', Small)];
  const triple = transition('triple')
    .take('token', from)
    .put({ token: to }, ({ token }) => {
      token.data[0] *= 3;
      return { token };
    });
  const driven = new Driven(net('n', { transitions: [triple], inputs: [from] }));
  driven.put(from, ...[0, 2, 5].map((byte) => ({ data: Uint8Array.of(byte) })));
  driven.compact();
  const bytesIn = (held) =>
    driven
      .restart()
      .values(held)
      .map(({ data }) => data[0]);
  expect([bytesIn(from), bytesIn(to), driven.incidents.length]).toEqual([[5], [0, 6], 1]);
});

describe('a batch of a place that another arc takes from', () => {
  const batch = (draft, max) => draft.take('rest', jobs, { count: { max, wait: 0 } });
  test.each([
    ['is not searched when nothing is left', batch(transition('t').take('first', jobs, { count: 40 }), 50), 40],
    [
      'waits for a guard on its length',
      batch(transition('t').take('lead', jobs), 100).guard('g', ({ rest }) => rest.length >= 50),
      25,
    ],
  ])('%s', (_, draft, count) => {
    const driven = new Driven(netOf(draft.put({}, () => ({}))));
    driven.put(jobs, ...range(count).map((id) => ({ id })));
    expect([driven.status, driven.values(jobs).length]).toEqual(['finished', count]);
  });
});

describe('a guard on a batch', () => {
  function batched(count, holds, limits = {}) {
    const work = transition('work')
      .take('batch', jobs, { count: { max: count, wait: 10 } })
      .guard('fits', holds)
      .put({}, () => ({}));
    const driven = new Driven(netOf(work), { limits });
    driven.put(jobs, ...range(count).map((id) => ({ id })));
    driven.wait(10);
    return driven;
  }
  test('may clone it', () => {
    expect(batched(20, ({ batch }) => structuredClone(batch).length === 20).values(jobs)).toEqual([]);
  });

  const only =
    (...ids) =>
    ({ batch }) =>
      batch.map(({ id }) => id).join() === ids.join();

  test.each([
    [13, [3, 7, 12]],
    [13, range(12).map((i) => i + 1)],
    [100, [5, 99]],
  ])('of %d finds the one subset that passes', (count, ids) => {
    expect(batched(count, only(...ids), { subsetsPerSearch: 20_000 }).values(jobs)).toHaveLength(count - ids.length);
  });

  test('raises an incident where there are too many to try', () => {
    expect(batched(40, only(1, 2, 3, 4, 5, 6), { subsetsPerSearch: 20_000 }).incidents).toMatchObject([
      { message: /subsetsPerSearch/ },
    ]);
  });

  test('that looks only at the length just waits, however many there are', () => {
    expect(batched(100, ({ batch }) => batch.length > 100).status).toBe('finished');
  });
});
