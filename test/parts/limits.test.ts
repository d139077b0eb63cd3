import { after, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { budget, circuitBreaker, rateLimit, semaphore } from 'petrimesh/parts';
import { check, simulate, testNet, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Simulated } from '../support/simulated.js';
import { done, Job, jobs, jobsOf, mostWithin, started, stored, working } from './support.js';

const ofTenant = (starts, tenant) => starts.filter((each) => each.tenant === tenant);
const byTenant = (count) => jobsOf(count, (id) => ({ tenant: 'abc'[id % 3] }));
const cost = ({ job }) => job.cost;

describe.each([1, 3])('on %i partition(s)', (partitions) => {
  test('each tenant has its own semaphore, the net has one, and idle keys store nothing', async () => {
    const [each, all] = [semaphore('each', { key: 'tenant', limit: 2 }), semaphore('all', { limit: 5 })];
    const running = await started(
      working((t) => t.use(each).use(all)),
      { partitions, result: () => ({ value: 0, takes: '1s' }) },
    );
    await running.put(jobs, byTenant(60));
    await running.advance('16s');
    expect(await running.values(done)).toHaveLength(60);
    expect(mostWithin(running.starts, 1000)).toBe(5);
    for (const tenant of 'abc') expect(mostWithin(ofTenant(running.starts, tenant), 1000)).toBe(2);
    expect(await stored(running)).toEqual({});
  });

  test('a rate limit that two transitions share counts starts, however long effects take', async () => {
    const rate = rateLimit('rate', { limit: 10, per: '1s' });
    const others = place('others', Job, { key: 'id' });
    const both = [working((t) => t.use(rate)), working((t) => t.use(rate), {}, { name: 'other', from: others })];
    const running = await started(both, {
      partitions,
      inputs: [jobs, others],
      result: () => ({ value: 0, takes: '1m' }),
    });
    await running.put(jobs, jobsOf(50));
    await running.put(others, jobsOf(50));
    await running.advance('9500ms');
    expect([running.starts.length, mostWithin(running.starts, 1000)]).toEqual([100, 10]);
  });

  test('it is running while work waits for a limit, and no longer; why names the limit', async () => {
    const work = working((t) => t.use(rateLimit('rate', { key: 'tenant', limit: 1, per: '1h' })));
    const running = await started(work, { partitions });
    await running.put(jobs, jobsOf(1));
    expect((await running.marking()).status).toBe('finished');
    await running.put(jobs, [{ id: 7 }]);
    expect((await running.marking()).status).toBe('running');
    expect((await running.why(work)).reasons).toMatchObject([
      { name: 'rate', text: expect.stringContaining('for key "a"') },
    ]);
    await running.pause();
    await running.put(jobs, [{ id: 8, tenant: 'new' }]);
    expect((await running.why(work, { key: 8 })).reasons).toMatchObject([{ is: 'pause' }]);
    await running.resume();
    await running.advance('61m');
    expect(await running.marking()).toMatchObject({ status: 'finished', places: { done: 3 } });
    await running.advance('61m');
    expect(await stored(running)).toEqual({});
  });

  test('a rerun after a crash counts as a start', async () => {
    const work = working((t) => t.use(rateLimit('rate', { limit: 3, per: '1m' })));
    const running = await started(work, { partitions, result: () => ({ value: 0, takes: '5s' }) });
    await running.put(jobs, jobsOf(3));
    await running.restart({ down: '1s' });
    await running.advance('70s');
    expect([running.starts.length, mostWithin(running.starts, 60_000), (await running.values(done)).length]).toEqual([
      6, 3, 3,
    ]);
  });

  test('a failed try rests the limit', async () => {
    const rest = (_, result) => (result.ok ? 0 : result.error.retryAfterMs);
    const work = working((t) => t.use(rateLimit('rate', { limit: 100, per: '1s' }), { rest }));
    const running = await started(work, {
      partitions,
      result: ({ id }) => (id ? { value: 0 } : { error: '429', retryAfterMs: 30_000 }),
    });
    await running.put(jobs, [{ id: 0 }]);
    await running.put(jobs, [{ id: 1 }]);
    await running.advance('1m');
    expect(running.starts.map(({ at }) => Math.round(at / 1000))).toEqual([0, 30]);
  });

  test('a limit is changed while the net runs, down to 0 and back', async () => {
    const gate = semaphore('gate', { limit: 1 });
    const running = await started(
      working((t) => t.use(gate)),
      { partitions, result: () => ({ value: 0, takes: '1h' }) },
    );
    await running.put(gate.limits, [{ limit: 0 }]);
    await running.put(jobs, jobsOf(9));
    const counts = [running.starts.length];
    for (const limit of [null, 4]) {
      await running.put(gate.limits, [{ limit }]);
      await running.advance('1s');
      counts.push(running.starts.length);
    }
    expect(counts).toEqual([0, 1, 4]);
  });

  test('a budget is spent, refunded, and reset at midnight in its time zone', async () => {
    const daily = budget('daily', { key: 'tenant', limit: 10, resets: '@daily', timeZone: 'Europe/Berlin' });
    const work = working((t) => t.use(daily, { cost, refund: (_, result) => result.value }));
    const running = await started(work, {
      partitions,
      at: '2030-07-01T12:00:00Z',
      result: () => ({ value: 2, takes: '1m' }),
    });
    await running.put(
      jobs,
      jobsOf(5, () => ({ cost: 5 })),
    );
    await running.advance('2d');
    expect(running.starts.map(({ at }) => Math.round(at / 3_600_000))).toEqual([0, 0, 10, 10, 34]);
    await running.advance('1d');
    expect(await stored(running)).toEqual({});
  });

  test('a circuit breaker opens, lets one try through after each cooldown, and closes', async () => {
    const breaker = circuitBreaker('breaker', { failures: 3, cooldown: '1m' });
    const work = working((t) => t.use(breaker).use(semaphore('one', { limit: 1 })));
    const running = await started(work, {
      partitions,
      result: () => (running.starts.length <= 4 ? { error: 'down', takes: '1s' } : { value: 0, takes: '1s' }),
    });
    await running.put(jobs, jobsOf(8));
    await running.advance('30s');
    expect((await running.marking()).status).toBe('running');
    await running.advance('5m');
    expect(running.starts.map(({ at }) => Math.round(at / 60_000))).toEqual([0, 0, 0, 1, 2, 2, 2, 2]);
    expect(await stored(running)).toEqual({});
  });
});

test('a semaphore is held until an effect that has timed out has really ended', async () => {
  const work = working((t) => t.use(semaphore('one', { limit: 1 })), { timeout: '1s' });
  const running = await started(work, { result: () => ({ value: 0, takes: '10s' }) });
  await running.put(jobs, jobsOf(2));
  await running.advance('30s');
  expect(running.starts.map(({ at }) => Math.round(at / 1000))).toEqual([0, 10]);
});

test('a costly job is not passed by cheap ones, and a refund makes room at once', async () => {
  const usage = rateLimit('usage', { limit: 100, per: '1m' });
  const running = await started(working((t) => t.use(usage, { cost })));
  await running.put(
    jobs,
    jobsOf(401, (id) => ({ cost: id === 20 ? 95 : 1 })),
  );
  await running.advance('10m');
  expect(running.starts.findIndex(({ cost }) => cost === 95)).toBe(20);
  expect(mostWithin(running.starts, 60_000, ({ cost }) => cost)).toBe(100);

  const refunding = await started(working((t) => t.use(usage, { cost, refund: () => 40 })));
  await refunding.put(
    jobs,
    jobsOf(10, () => ({ cost: 50 })),
  );
  expect(refunding.starts).toHaveLength(6);
  await refunding.advance('3m');
  expect(await stored(refunding)).toEqual({});
});

test('a wrong cost is an incident, and so is a wrong output; neither keeps the limit', async () => {
  const gate = semaphore('gate', { limit: 2 });
  const work = transition('work')
    .take('job', jobs)
    .use(gate, { cost })
    .effect(async () => 0)
    .put({ done }, ({ job }) => ({ done: job.id === 2 ? {} : job }));
  const running = await started(work);
  await running.put(
    jobs,
    jobsOf(4, (id) => ({ cost: [0.5, 3, 2, 2][id] })),
  );
  expect((await running.incidents()).map(({ message }) => message)).toEqual([
    expect.stringContaining("Part 'gate' failed: Its cost is 0.5"),
    "Part 'gate' failed: A cost of 3 can never fit its limit of 2.",
    expect.stringContaining('The output function failed'),
  ]);
  expect([await running.values(done), await stored(running)]).toEqual([
    [expect.objectContaining({ id: 3 })],
    { jobs: 3 },
  ]);
});

test('a transition with no effect, no key or a batch can use a limit', async () => {
  const rate = rateLimit('rate', { limit: 2, per: '1s' });
  const pool = place('pool', Job);
  const tenants = place('tenants', Job, { key: 'tenant' });
  const transitions = [
    transition('plain')
      .take('job', pool)
      .use(rate)
      .put({ done }, ({ job }) => ({ done: job })),
    transition('batch')
      .take('all', tenants, { count: 2 })
      .use(rateLimit('own', { key: 'tenant', limit: 1, per: '1s' }))
      .put({ done }, ({ all }) => ({ done: all[0] })),
  ];
  const running = await testNet(net('n', { transitions, inputs: [pool, tenants] }), { partitions: 3 });
  await running.put(pool, jobsOf(9));
  await running.put(tenants, jobsOf(8));
  await running.advance('1500ms');
  expect((await running.marking()).firings).toMatchObject({ plain: 4, batch: 2 });
});

/** The invariant allows `most` for each tenant, whatever the parts do. */
const guarded = (parts, most, size, options = {}) =>
  scenario({}, () => {
    const work = working((t) => parts.reduce((using, part) => using.use(part), t), options);
    return {
      net: net('n', { transitions: [work], inputs: [jobs] }),
      marking: [
        tokens(
          jobs,
          jobsOf(size, (id) => ({ tenant: id % 3 ? 'a' : 'b' })),
        ),
      ],
      mocks: [mock(work, () => [{ value: 0, takes: '20ms', weight: 4 }, { error: 'no' }])],
      invariants: {
        bounded: (m) =>
          ['a', 'b'].every((tenant) => m.running(work).filter(({ job }) => job.tenant === tenant).length <= most),
      },
      done: (m) => m.all(jobs).length === 0,
    };
  });

test.each([
  ['a semaphore', () => semaphore('s', { key: 'tenant', limit: 1 }), 1],
  ['a rate limit', () => rateLimit('r', { limit: 2, per: '1s' }), 2],
  ['a budget', () => budget('b', { limit: 2, resets: '@hourly' }), 2],
  ['a circuit breaker', () => circuitBreaker('c', { failures: 2, cooldown: '1s' }), 2],
])('verify proves that all work ends behind %s', async (_, part, most) => {
  expect(check(guarded([part()], most, 3)).warnings).toEqual([]);
  expect(await verify(guarded([part()], most, 3))).toMatchObject({ complete: true, violations: [] });
});

test('verify finds a semaphore that is too wide', async () => {
  const { violations } = await verify(guarded([semaphore('s', { key: 'tenant', limit: 2 })], 1, 3));
  expect(violations).toMatchObject([{ name: 'bounded' }]);
});

test('simulate names the limit that holds the work back', async () => {
  const { bottleneck } = await simulate(
    guarded([semaphore('wide', { limit: 50 }), rateLimit('rate', { limit: 5, per: '1s' })], 50, 100),
  );
  expect(bottleneck).toMatchObject({ name: 'rate', transition: 'work' });
});

test("a new limit must name its key as `key`, and why shows the part's state", async () => {
  const gate = semaphore('gate', { key: 'tenant', limit: 1 });
  const work = working((t) => t.use(gate), { retry: { attempts: 2 } });
  const running = await started(work, { partitions: 3, result: () => ({ error: 'no', takes: '1s' }) });
  for (const wrong of [{ tenant: 'a', limit: 5 }, { limit: 5 }])
    await expect(running.put(gate.limits, [wrong])).rejects.toThrow("Place 'gate.limits' refuses a token");
  await running.put(jobs, jobsOf(1));
  await running.put(gate.limits, [{ key: 'a', limit: 0 }]);
  await running.advance('1m');
  await running.put(jobs, [{ id: 1 }]);
  const texts = async (key) => (await running.why(work, { key })).reasons.map(({ text }) => text);
  expect([await texts(0), await texts(1)]).toEqual([
    [expect.stringContaining("ask why of 'work.retry.again'")],
    [expect.stringMatching(/Its state is .*"limit":0/)],
  ]);
});

test('a wrong part is refused with the cause', () => {
  const gate = semaphore('gate', { key: 'tenat', limit: 1 });
  const define = (using) => () => net('n', { transitions: [working(using)] });
  expect(() => semaphore('s', { limit: -1 })).toThrow("Semaphore 's': limit must be a whole number, 0 or more");
  expect(() => rateLimit('r', { limit: 1, per: 'soon' })).toThrow("Rate limit 'r', per: 'soon' is not a duration");
  expect(() => budget('b', { limit: 1, resets: '@daily', timeZone: 'Mars' })).toThrow("Budget 'b', timeZone");
  expect(define((t) => t.use(gate))).toThrow("use(gate): 'jobs' has no field 'tenat'");
  expect(define((t) => t.use(gate, { refund: () => 1 }))).toThrow("there is no option 'refund'");
  expect(define((t) => t.use(gate).use(gate))).toThrow('it is used twice');
  expect(define((t) => t.use(jobs))).toThrow('use() needs a part');
});

test.each([
  ['a semaphore', semaphore('gate', { limit: 1 })],
  ['a rate limit', rateLimit('gate', { limit: 5, per: '1s' })],
])('every partition has its turns at %s, its owner too', async (_, gate) => {
  const counts = {};
  const effects =
    (_, clock) =>
    (firing, { idempotencyKey }, end) => {
      const [partition] = idempotencyKey.split('-');
      counts[partition] = (counts[partition] ?? 0) + 1;
      clock.after(300, () => end(firing, { ok: true }));
    };
  const simulated = new Simulated(
    net('n', { transitions: [working((t) => t.use(gate))], inputs: [jobs] }),
    3,
    {},
    { effects },
  );
  await simulated.run(async (client) => {
    await simulated.rest();
    await client.put('jobs', jobsOf(900));
    await simulated.cluster.time.sleep(30_000);
  });
  expect(
    Object.values(counts).filter((count) => count > 20),
    JSON.stringify(counts),
  ).toHaveLength(3);
});

test('a costly job that has expired no longer keeps cheaper ones from a budget', async () => {
  const from = place('mortal', Job, { key: 'id', ttl: { after: '1m' } });
  const work = working((t) => t.use(budget('monthly', { limit: 100, resets: '@monthly' }), { cost }), {}, { from });
  const running = await started(work, { inputs: [from] });
  await running.put(from, [
    { id: 0, cost: 10 },
    { id: 1, cost: 95 },
  ]);
  await running.advance('55s');
  await running.put(from, [{ id: 2 }]);
  await running.advance('30s');
  expect([running.starts.map(({ id }) => id), (await running.marking()).status]).toEqual([[0, 2], 'finished']);
});

test('refunds never let more through than was left unused, and what is used beyond a cost counts', async () => {
  const rate = rateLimit('rate', { limit: 10, per: '1s' });
  const random = new Random(1);
  const result = () => ({ value: 0, takes: random.next() * 1500 });
  const running = await started(
    working((t) => t.use(rate, { cost: () => 2, refund: () => 1 })),
    { result },
  );
  await running.put(jobs, jobsOf(300));
  await running.advance('1m');
  expect([running.starts.length, mostWithin(running.starts, 1000) <= 10]).toEqual([300, true]);

  const over = await started(
    working((t) => t.use(rate, { refund: () => -10 })),
    { result: () => ({ value: 0, takes: '2s' }) },
  );
  await over.put(jobs, [{ id: 0 }, after('2100ms', { id: 1 })]);
  await over.advance('1m');
  expect(over.starts.map(({ at }) => Math.round(at / 100))).toEqual([0, 30]);
});
