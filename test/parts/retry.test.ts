import { mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { run } from 'petrimesh/run';
import { replay, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { done, Job, jobs, jobsOf, started, stored, working } from './support.js';

const plain = (t) => t;
const seconds = ({ starts }) => starts.map(({ at }) => Math.round(at / 1000));
const failing = (times) => (_, attempt) => (attempt <= times ? { error: `try ${attempt}` } : { value: 0 });

test('every try has the same idempotency key, and only the last result reaches the outputs', async () => {
  const tries = [];
  const effect = async (_, { idempotencyKey, attempt }) => {
    tries.push([idempotencyKey, attempt]);
    throw new Error(`try ${attempt}`);
  };
  const work = working(plain, { retry: { attempts: 3, backoff: 1 } }, { effect });
  const running = await run(net('n', { transitions: [work], inputs: [jobs] }));
  await running.put(jobs, jobsOf(1));
  await running.settled();
  expect(tries).toEqual([1, 2, 3].map((attempt) => [tries[0][0], attempt]));
  expect(await running.values(done)).toMatchObject([{ error: 'try 3' }]);
  await running.stop();
});

describe.each([1, 3])('on %i partition(s)', (partitions) => {
  test('the wait doubles up to its most, and outlasts a crash', async () => {
    const retry = { attempts: 9, backoff: '10s', maxBackoff: '30s', jitter: 0 };
    const running = await started(working(plain, { retry }), { partitions, result: failing(4) });
    await running.put(jobs, jobsOf(1));
    await running.advance('15s');
    await running.restart({ down: '5s' });
    expect(await running.marking()).toMatchObject({ status: 'running', places: { jobs: 1, 'work.retry.waiting': 1 } });
    await running.advance('5m');
    expect([seconds(running), await stored(running)]).toEqual([[0, 10, 30, 60, 90], {}]);
  });

  test('the wait holds no part and no share of the concurrency, and each try takes them anew', async () => {
    const work = working((t) => t.use(semaphore('one', { limit: 1 })), {
      concurrency: 1,
      retry: { attempts: 2, backoff: '3s', jitter: 0 },
    });
    const result = ({ id }, attempt) => (id === 0 && attempt === 1 ? { error: 'no' } : { value: 0, takes: '10s' });
    const running = await started(work, { partitions, result });
    await running.put(jobs, [{ id: 0 }]);
    await running.put(jobs, [{ id: 1 }]);
    await running.advance('1m');
    expect([running.starts.map(({ id }) => id), seconds(running)]).toEqual([
      [0, 1, 0],
      [0, 0, 10],
    ]);
  });

  test("inOrder keeps a key's later work behind one that waits, and no other key's", async () => {
    const from = place('ordered', Job, { key: 'tenant' });
    const work = working(plain, { retry: { attempts: 3, inOrder: true } }, { from });
    const running = await started(work, {
      partitions,
      inputs: [from],
      result: (job, attempt) => failing(job.id === 0 ? 2 : 0)(job, attempt),
    });
    await running.put(
      from,
      jobsOf(4, (id) => ({ tenant: id < 3 ? 'a' : 'b' })),
    );
    expect(running.starts.map(({ id }) => id).sort()).toEqual([0, 3]);
    await running.advance('1m');
    expect([running.starts.map(({ id }) => id).slice(2), await stored(running)]).toEqual([[0, 0, 1, 2], {}]);
  });

  test('a firing that waits is cancelled at once, and a pause holds its next try', async () => {
    const cancels = place('cancels', z.object({ id: z.number() }), { key: 'id' });
    const work = transition('work')
      .take('job', jobs)
      .cancelledBy(cancels)
      .effect(async () => 0, { retry: { attempts: 2, backoff: '1h' } })
      .put({ done }, ({ job }, { result }) => ({ done: { ...job, error: result.error?.kind } }));
    const running = await started(work, { partitions, inputs: [jobs, cancels], result: failing(1) });
    await running.put(jobs, jobsOf(2));
    await running.put(cancels, [{ id: 0 }]);
    await running.pause({ transition: work });
    await running.advance('2h');
    expect(await running.values(done)).toMatchObject([{ id: 0, error: 'cancelled' }]);
    await running.resume({ transition: work });
    expect([running.starts.length, await stored(running)]).toEqual([3, { cancels: 1 }]);
  });
});

test('a final error ends it; a time-out and Retry-After do not; jitter spreads the tries', async () => {
  const retry = { attempts: 2, backoff: '100s', final: ({ code }) => code === 400 };
  const results = [
    { error: 'bad', code: 400 },
    { value: 0, takes: '1h' },
    { error: 'busy', retryAfterMs: 500_000 },
  ];
  const result = ({ id }, attempt) => (attempt > 1 ? { value: 0 } : (results[id] ?? { error: 'no' }));
  const running = await started(working(plain, { retry, timeout: '200s' }), { result });
  await running.put(jobs, jobsOf(20));
  await running.advance('2h');
  const again = new Map(running.starts.slice(20).map(({ id, at }) => [id, at / 1000]));
  expect([again.has(0), again.get(1) >= 300, again.get(2) >= 500]).toEqual([false, true, true]);
  const others = [...again].filter(([id]) => id > 2).map(([, at]) => Math.floor(at));
  expect([Math.min(...others) >= 100, Math.max(...others) <= 120, new Set(others).size > 5]).toEqual([
    true,
    true,
    true,
  ]);
  expect((await running.values(done)).filter(({ error }) => error)).toMatchObject([{ id: 0 }]);
});

test('a function of retry that throws is an incident', async () => {
  const running = await started(working(plain, { retry: { attempts: 2, backoff: () => 'soon' } }), {
    result: failing(1),
  });
  await running.put(jobs, jobsOf(1));
  expect(await running.incidents()).toMatchObject([{ message: expect.stringContaining("'soon' is not a duration") }]);
  expect(() => working(plain, { retry: { attempts: 0 } })).toThrow('attempts must be a whole number');
});

test('verify tries every try, and a trace through one replays', async () => {
  const work = working((t) => t.use(semaphore('one', { limit: 1 })), { retry: { attempts: 2 } });
  const subject = (invariants) =>
    scenario({}, () => ({
      net: net('n', { transitions: [work] }),
      marking: [tokens(jobs, jobsOf(2))],
      mocks: [mock(work, () => [{ value: 0 }, { error: 'no' }])],
      invariants,
      done: (m) => m.all(done).length === 2,
    }));
  const kept = { one: (m) => m.running(work).length <= 1, kept: (m) => m.all(jobs).length + m.all(done).length === 2 };
  expect(await verify(subject(kept))).toMatchObject({ complete: true, violations: [] });
  const wrong = subject({ 'none fails': (m) => m.all(done).every(({ error }) => error !== 'no') });
  const [violation] = (await verify(wrong)).violations;
  expect(violation.trace.map(({ text }) => text)).toEqual([
    'work starts',
    'work fails (threw: no), and will try again',
    'one.count fires',
    'work starts (try 2)',
    'work fails (threw: no) (try 2)',
  ]);
  expect((await replay(wrong, violation)).recurs).toBe(true);
});
