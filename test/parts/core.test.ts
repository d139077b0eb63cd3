/** What the parts are written with: subnets, defaults, updates, times to live and seeds. */
import { after, migration, net, place, scenario, subnet, tokens, transition } from 'petrimesh';
import { cron, rateLimit, semaphore } from 'petrimesh/parts';
import { run } from 'petrimesh/run';
import { draw, simulate, testNet, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { eventually, scratch, silentLog } from '../support/scratch.js';
import { done, Job, jobs, jobsOf, started, stored, working } from './support.js';

const Count = z.object({ tenant: z.string(), n: z.number() });
const counts = place('counts', Count, { key: 'tenant', default: (tenant) => ({ tenant, n: 0 }) });
const OF_JOB = { on: { tenant: 'job.tenant' } };
const counting = (change) =>
  transition('count')
    .take('job', jobs)
    .update('count', counts, OF_JOB, change)
    .put({ done }, ({ job, count }) => ({ done: { ...job, cost: count.n } }));
const adding = counting(({ job, count }) => ({ ...count, n: count.n + job.cost }));

describe.each([1, 3])('on %i partition(s)', (partitions) => {
  test('S19: every key has a token, no update is lost, and one that is back at its default is not stored', async () => {
    const running = await testNet(net('n', { transitions: [adding], inputs: [jobs] }), { partitions });
    await running.put(
      jobs,
      jobsOf(90, (id) => ({ tenant: 'abc'[id % 3] })),
    );
    expect(new Set((await running.values(done)).map(({ tenant, cost }) => tenant + cost)).size).toBe(90);
    await running.put(jobs, [
      { id: 1, tenant: 'a', cost: -30 },
      { id: 2, tenant: 'b', cost: -30 },
    ]);
    expect([await running.values(counts), await stored(running)]).toEqual([
      [{ tenant: 'c', n: 30 }],
      { counts: 1, 'counts.keys': 1 },
    ]);
  });

  test.each([
    ['a keyed place', { key: 'id' }],
    ['an ordered place', { key: 'id', order: { by: 'id', direction: 'desc' } }],
    ['a pool', {}],
  ])('S22: the tokens of %s expire by how long they have been available, across a restart', async (_, options) => {
    const mortal = place('mortal', Job, {
      ...options,
      ttl: { after: '10m', to: done, as: (job) => ({ ...job, error: 'late' }) },
    });
    const running = await testNet(net('n', { transitions: [], inputs: [mortal] }), { partitions });
    await running.put(mortal, [after('7m', { id: 3 }), { id: 1 }]);
    await running.advance('5m');
    await running.put(mortal, [{ id: 2 }]);
    await running.restart();
    const seen = [];
    for (const time of ['299s', '2s', '5m', '2m']) {
      await running.advance(time);
      seen.push([(await running.values(done)).length, (await running.marking()).status]);
    }
    expect(seen).toEqual([
      [0, 'running'],
      [1, 'running'],
      [2, 'running'],
      [3, 'finished'],
    ]);
  });
});

test('a net whose mortal tokens have all been taken is finished', async () => {
  const from = place('mortal', Job, { key: 'id', ttl: { after: '1d' } });
  const running = await started(
    working((t) => t, {}, { from }),
    { inputs: [from] },
  );
  await running.put(from, jobsOf(2));
  expect((await running.marking()).status).toBe('finished');
});

test('the tokens of a place on disk expire too', async () => {
  const mortal = place('mortal', Job, { key: 'id', disk: true, ttl: { after: '2s', to: done } });
  const options = { data: scratch(), limits: { diskCacheBytes: 20_000 } };
  const whole = net('n', { transitions: [], inputs: [mortal] });
  const [first, began] = [await run(whole, options), Date.now()];
  await first.put(mortal, jobsOf(5000));
  await first.stop();
  const second = await run(whole, options);
  expect([(await second.settled()).places, Date.now() - began >= 2000]).toEqual([{ mortal: 0, done: 5000 }, true]);
  await second.stop();
});

test.each([
  [({ count }) => ({ ...count, tenant: 'other' }), "must keep its key in the field 'tenant'"],
  [({ count }) => ({ ...count, n: 'one' }), "Place 'counts' refuses a token"],
  [({ count }, { wait }) => wait(count), 'wait() needs a changed token'],
])('a wrong update is an incident that changes nothing: %s', async (change, message) => {
  const whole = net('n', { transitions: [counting(change)], inputs: [jobs], initial: [tokens(jobs, jobsOf(1))] });
  const running = await testNet(whole);
  expect([await running.incidents(), await stored(running)]).toMatchObject([
    [{ message: expect.stringContaining(message) }],
    { jobs: 1 },
  ]);
  expect((await verify(whole)).violations).toMatchObject([{ kind: 'incident' }]);
});

test('verify sees defaults and updates', async () => {
  const subject = scenario({ most: 3 }, ({ most }) => ({
    net: net('n', { transitions: [adding] }),
    marking: [tokens(jobs, jobsOf(3))],
    invariants: { low: (m) => m.all(counts).every(({ n }) => n <= most) },
    done: (m) => m.all(counts)[0]?.n === 3,
  }));
  expect(await verify(subject)).toMatchObject({ states: 8, violations: [] });
  expect((await verify(subject, { set: { most: 2 } })).violations).toMatchObject([{ name: 'low' }]);
});

test("a scenario's marking may set a key's token", async () => {
  const subject = (...given) =>
    scenario({}, () => ({
      net: net('n', { transitions: [adding] }),
      marking: [tokens(jobs, jobsOf(2)), tokens(counts, given)],
      done: (m) => m.all(counts).length === 0,
    }));
  const owing = subject({ tenant: 'a', n: -2 }, { tenant: 'b', n: 0 });
  for (const study of [verify(owing), simulate(owing, { partitions: 3 })]) expect((await study).violations).toEqual([]);
  await expect(verify(subject({ tenant: 'a', n: 1 }, { tenant: 'a', n: 2 }))).rejects.toThrow(
    'one token for a key at most',
  );
});

test('only an update may touch a place with a default', () => {
  const define =
    (each, more = {}) =>
    () =>
      net('n', { transitions: [each.put({}, () => ({}))], ...more });
  expect(define(transition('t').take('count', counts))).toThrow('only an update arc can use it (S19)');
  expect(define(transition('t').take('job', jobs), { inputs: [counts] })).toThrow('(S19)');
  expect(define(transition('t').update('job', jobs, ({ job }) => job))).toThrow('that has a default can be updated');
  expect(() => place('p', Count, { default: () => ({}) })).toThrow('needs a key');
  expect(() => place('p', Count, { ttl: { after: 'long' } })).toThrow('is not a duration');
});

test('a subnet is used twice under two names, nests, and is drawn as a box that opens', async () => {
  const delay = (name, from, to) =>
    subnet(name, () => {
      const held = place('held', Job, { key: 'id' });
      const enter = transition('enter')
        .take('job', from)
        .use(semaphore('gate', { limit: 1 }))
        .put({ held }, ({ job }) => ({ held: after('1m', job) }));
      const leave = transition('leave')
        .take('job', held)
        .put({ to }, ({ job }) => ({ to: job }));
      return { transitions: [enter, leave], held };
    });
  const middle = place('middle', Job, { key: 'id' });
  const [first, second] = [delay('first', jobs, middle), delay('second', middle, done)];
  const whole = net('n', { transitions: [first, second], inputs: [jobs] });
  const running = await testNet(whole);
  await running.put(jobs, jobsOf(2));
  await running.advance('90s');
  expect([await stored(running), second.held.name]).toEqual([{ 'second.held': 2 }, 'second.held']);
  expect(Object.keys((await running.marking()).firings)).toContain('first.gate.count');
  const namesIn = async (open) =>
    Array.from(
      (await draw(whole, { format: 'dot', open })).matchAll(/^ +\w+ \[label=<<b>(.*?)</gm),
      ([, name]) => name,
    ).sort();
  expect(await namesIn()).toEqual(['done', 'first', 'jobs', 'middle', 'second']);
  expect(await namesIn(['first'])).toEqual(expect.arrayContaining(['first.enter', 'first.gate.state', 'second']));
  await expect(draw(whole, { open: ['third'] })).rejects.toThrow("There is no subnet 'third'");
  expect(() => net('n', { transitions: [first, delay('first', jobs, done)] })).toThrow("two places named 'first.");
  expect(() => subnet('late', async () => ({ transitions: [] }))).toThrow('must return { transitions');
});

describe('new code on a store', () => {
  const deploy = async (data, definition, script) => {
    const running = await run(net('n', { transitions: [], inputs: [jobs], ...definition }), { data, log: silentLog });
    try {
      return await script(running);
    } finally {
      await running.stop({ grace: 0 });
    }
  };

  test('puts each named seed once', async () => {
    const data = scratch();
    const idsWith = (...ids) =>
      deploy(
        data,
        { seeds: Object.fromEntries(ids.map((id) => [`job ${id}`, [tokens(jobs, [{ id }])]])) },
        async (running) => {
          await running.settled();
          return (await running.values(jobs)).map(({ id }) => id);
        },
      );
    expect([await idsWith(1), await idsWith(1, 2), await idsWith(), await idsWith(2, 1, 3)]).toEqual([
      [1],
      [1, 2],
      [1, 2],
      [1, 2, 3],
    ]);
  });

  test('may raise a limit that work waits for, and remembers what has been used', async () => {
    const data = scratch();
    const doneWith = (limit, put) => {
      const work = working((t) => t.use(rateLimit('rate', { limit, per: '1h' })));
      return deploy(data, { transitions: [work] }, async (running) => {
        await running.put(jobs, put);
        await eventually(
          'the limit was reached',
          async () => (await running.why(work)).reasons[0]?.name === 'rate' && (await running.marking()).running === 0,
        );
        return (await running.values(done)).length;
      });
    };
    expect([await doneWith(2, jobsOf(9)), await doneWith(2, []), await doneWith(5, [])]).toEqual([2, 2, 5]);
  });

  test('may add a part to a transition that has running firings', async () => {
    const data = scratch();
    await deploy(data, { transitions: [working((t) => t, {}, { effect: () => new Promise(() => {}) })] }, (running) =>
      running.put(jobs, jobsOf(3)),
    );
    const { places } = await deploy(
      data,
      { transitions: [working((t) => t.use(semaphore('gate', { limit: 1 })))] },
      (running) => running.settled(),
    );
    expect(places).toMatchObject({ done: 3, 'gate.state': 0 });
  });

  test.each([
    ['takes a part from', (gate) => ({ transitions: [working((t) => t), gate] }), "no longer uses 'gate'"],
    ['drops the tokens of', (gate) => renamed(gate, () => null), 'drops tokens, or changes their keys'],
    [
      'changes the keys of',
      (gate) => renamed(gate, (job) => ({ ...job, id: 9 })),
      'drops tokens, or changes their keys',
    ],
  ])('is refused if it %s firings that hold one', async (_, changed, message) => {
    const [data, gate] = [scratch(), semaphore('gate', { limit: 1 })];
    const work = working((t) => t.use(gate), RETRY, { effect: () => new Promise(() => {}) });
    await deploy(data, { transitions: [work] }, (running) => running.put(jobs, jobsOf(1)));
    await expect(deploy(data, changed(gate), () => {})).rejects.toThrow(message);
  });
  const RETRY = { retry: { attempts: 2 } };
  const renamed = (gate, convert) => {
    const from = place('tasks', Job, { key: 'id' });
    return {
      transitions: [working((t) => t.use(gate), RETRY, { from })],
      inputs: [],
      migrations: [migration('jobs', from, convert)],
    };
  };

  test("replaces a cron's schedule", async () => {
    const data = scratch();
    const placesWith = (schedule) =>
      deploy(
        data,
        { transitions: [cron('clock', { schedule, times: 1 })] },
        async (running) => (await running.settled()).places,
      );
    await placesWith('0 0 1 1 * ');
    expect(await placesWith('0 0 2 1 *')).toMatchObject({ 'clock.timers': 1 });
    const clock = cron('clock', { schedule: '* * * * * *', times: 1 });
    expect(
      await deploy(data, { transitions: [clock] }, (running) => running.values(clock.ticks, { wait: '1m' })),
    ).toHaveLength(1);
  });
});
