/** Nets that go wrong in a real run must not pass, and their mended twins must. */
import { randomUUID } from 'node:crypto';
import { Cron } from 'croner';
import { after, mock, place, tokens, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { replay, simulate, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { a, b, c, drop, from, Item, idle, items, keyed, pass, situation } from './situations.js';

const [connection, ended] = [place('connection', Item), keyed('ended')];
const noneIn = (where) => ({ done: (m) => m.all(where).length === 0 });

/** Holds for the full search and the reduced one. The simulator must agree, and each trace must replay. */
async function expectViolations(subject, names) {
  for (const reduce of [false, true]) {
    const report = await verify(subject, { reduce });
    expect(report.violations.map(({ name }) => name)).toEqual(names);
    expect(report).toMatchObject({ complete: true, passed: names.length === 0 });
    for (const each of report.violations) expect(await replay(subject, each)).toMatchObject({ recurs: true });
  }
  const run = await simulate(subject, { maxFirings: 2000 });
  expect(run.status === 'finished' && run.violations.length === 0).toBe(names.length === 0);
  return verify(subject);
}

describe('a retry on every failure but a cancellation', () => {
  const work = (options = {}) =>
    from(a)
      .effect(idle, options)
      .branch({ again: { x: a }, over: {} }, ({ x }, { result, to }) =>
        result.ok || result.error.kind === 'cancelled' ? to.over({}) : to.again({ x }),
      );
  test.each([
    ['only fails', {}, [{ error: 'no' }], ['endless']],
    ['succeeds with no weight', {}, [{ error: 'no' }, { value: 0, weight: 0 }], ['endless']],
    ['is slower than its time-out', { timeout: '1s' }, [{ value: 0, takes: '2s' }], ['endless']],
    ['may succeed', {}, [{ error: 'no', weight: 9 }, { value: 0 }], []],
  ])('whose mock %s', async (_, options, results, names) => {
    const retried = work(options);
    const report = await expectViolations(
      situation([retried], [tokens(a, items(0))], { mocks: [mock(retried, () => results)] }),
      names,
    );
    expect(report.doomedStates > 0).toBe(names.length > 0);
  });
});

describe('a poller that borrows the one connection', () => {
  const work = from(a)
    .take('link', connection)
    .put({ link: connection, x: ended }, (binding) => binding);
  const polled = (poller, more = {}) =>
    situation([poller, work], [tokens(a, items(0)), tokens(connection, items(0)), tokens(b, items(0))], {
      ...noneIn(a),
      ...more,
    });
  const polling = (priority) => transition('poll', { priority }).take('x', b).unless(ended).take('link', connection);
  const back = (draft, ms = 0) => draft.put({ x: b, link: connection }, ({ x, link }) => ({ x: after(ms, x), link }));

  test.each([
    [1, ['endless']],
    [0, []],
    [-1, []],
  ])('with priority %i', async (priority, names) => {
    await expectViolations(polled(back(polling(priority))), names);
    const slow = back(polling(priority).effect(idle));
    await expectViolations(polled(slow, { mocks: [mock(slow, () => [{ value: 0, takes: 5 }])] }), names);
  });

  test('with a higher priority and a pause, which the report relies on', async () => {
    const { assumptions } = await expectViolations(polled(back(polling(1), 1000)), []);
    expect(assumptions.join()).toMatch(/Only the delays/);
  });

  test('that is listed in prompt', async () => {
    const poller = back(polling(0));
    await expectViolations(polled(poller, { prompt: [poller] }), []);
  });

  test('in two steps, between which the work is listed', async () => {
    const lease = polling(0).put({ x: c }, ({ x }) => ({ x }));
    const release = from(c).put({ x: b, link: connection }, ({ x }) => ({ x, link: x }));
    const marking = [tokens(a, items(0)), tokens(connection, items(0)), tokens(b, items(0))];
    await expectViolations(situation([lease, work, release], marking, noneIn(a)), []);
  });

  test('that renews its delay before the work can have it', async () => {
    const renew = transition('renew')
      .take('x', b)
      .unless(ended)
      .take('link', connection, { early: true })
      .put({ x: b, link: connection }, ({ x, link }) => ({ x: after(10, x), link: after(50, link) }));
    const marking = [tokens(a, items(0)), tokens(connection, [after(50, { k: 0, n: 0 })]), tokens(b, items(0))];
    await expectViolations(situation([renew, work], marking, noneIn(a)), ['endless']);
  });
});

test('oldest-first pairs each target with the proxy that refuses it', async () => {
  const [targets, proxies] = ['targets', 'proxies'].map((name) => place(name, Item));
  const visit = from(targets)
    .take('proxy', proxies)
    .branch({ again: { x: targets, proxy: proxies }, over: { proxy: proxies } }, ({ x, proxy }, { to }) =>
      x.n === proxy.n ? to.again({ x, proxy }) : to.over({ proxy }),
    );
  await expectViolations(
    situation([visit], [tokens(targets, items(1, 2)), tokens(proxies, items(1, 2))], noneIn(targets)),
    ['endless'],
  );
});

test.each([
  [{}, []],
  [{ order: { by: 'n' } }, ['endless']],
])('a token that is put back until another has had its turn, in a place with %j', async (options, names) => {
  const jobs = keyed('jobs', options);
  const step = from(jobs)
    .unless(ended)
    .branch({ again: { x: jobs }, over: { x: ended } }, ({ x }, { to }) =>
      x.n === 1 ? to.again({ x }) : to.over({ x }),
    );
  await expectViolations(situation([step], [tokens(jobs, items(1, 2))]), names);
});

describe('a list', () => {
  const merged = (keep, ...versions) =>
    situation(
      [
        transition('merge')
          .take('all', a, { count: versions.length })
          .put({ x: b }, ({ all }) => ({ x: keep(all) })),
      ],
      [tokens(a, items(...versions))],
      {
        invariants: { newest: (m) => m.in(b).every(({ n }) => n === Math.max(...versions)) },
      },
    );
  const newest = (all) => all.reduce((x, y) => (y.n > x.n ? y : x));

  test.each([[[2, 1]], [[3, 1, 2]], [[6, 1, 2, 3, 4, 5]]])('of %j comes in any order', async (versions) => {
    await expectViolations(
      merged((all) => all.at(-1), ...versions),
      ['newest'],
    );
    const { edges, assumptions } = await expectViolations(merged(newest, ...versions), []);
    expect([edges, /a few of their orders/.test(assumptions.join())]).toEqual([1, versions.length > 4]);
  });
});

describe('a job that waits for a token in a background place', () => {
  const timers = keyed('timers', { background: true });
  const waiting = (timer) =>
    situation([drop(from(a).take('timer', timers))], [tokens(a, items(0)), tokens(timers, [timer])], noneIn(a));

  test('is left undone if the token is delayed', async () => {
    const { violations } = await expectViolations(waiting(after('1h', { k: 0, n: 0 })), ['deadlock']);
    expect(violations[0].message).toMatch(/background timers in 'timers'/);
    await expectViolations(waiting({ k: 0, n: 0 }), []);
  });

  test('and one that waits for a part keeps the net running', async () => {
    const closed = situation([drop(from(a).use(semaphore('none', { limit: 0 })))], [tokens(a, items(0))]);
    expect((await verify(closed)).violations).toMatchObject([
      { kind: 'deadlock', message: expect.stringMatching(/waits for a part/) },
    ]);
  });
});

let calls = 0;
test.each([
  [/calls Date.now\(\)/, () => pass(from(a), b, (x) => ({ ...x, n: Number(Date.now() < 0) }))],
  [/calls new Date\(\)/, () => pass(from(a), b, (x) => ({ ...x, n: new Date().getFullYear() }))],
  [/calls performance.now\(\)/, () => pass(from(a), b, (x) => ({ ...x, n: Math.sign(performance.now()) }))],
  [/guard 'lucky' calls Math.random\(\)/, () => drop(from(a).guard('lucky', () => Math.random() < 2))],
  [/arc 'more' calls Date.now/, () => drop(from(a).take('more', a, { count: () => Number(Date.now() < 0) }))],
  [/different results/, () => pass(from(a), b, (x) => ({ ...x, id: randomUUID() }))],
  [/different results/, () => pass(from(a), b, (x) => ({ ...x, n: calls++ }))],
  [/through a library/, () => pass(from(a), b, (x) => ({ ...x, n: Number(new Cron('@yearly').nextRun()) }))],
])('impure code is named, and does not pass: %s', async (cause, make) => {
  const { now } = Date;
  const subject = situation([make()], [tokens(a, items(0))]);
  const report = await verify(subject);
  expect(report).toMatchObject({
    passed: false,
    proved: [],
    violations: [{ name: 'impure code in from a', message: expect.stringMatching(cause) }],
  });
  expect([(await replay(subject, report.violations[0])).recurs, Date.now]).toEqual([true, now]);
});

test('a date that is made from `now` is pure', async () => {
  const stamp = pass(from(a), b, (x, { now }) => ({ ...x, id: new Date(now).toISOString() }));
  expect(await verify(situation([stamp], [tokens(a, items(0))]))).toMatchObject({ passed: true });
});

const T = { k: 0, n: 0 };
const timers = keyed('timers', { background: true });

test('a delayed token keeps the net running, and so a timer firing', async () => {
  const renew = from(timers)
    .take('link', connection)
    .put({ x: timers, link: connection }, ({ x, link }) => ({ x: after('1s', x), link: after('2s', link) }));
  await expectViolations(situation([renew], [tokens(connection, [after('2s', T)]), tokens(timers, [after('1s', T)])]), [
    'endless',
  ]);
});

test('a timer is not slow beside a longer time to live', async () => {
  const session = keyed('session', { ttl: { after: '30m', to: b } });
  const renew = from(timers)
    .take('s', session)
    .put({ x: timers, s: session }, ({ x, s }) => ({ x: after('5m', x), s }));
  await expectViolations(
    situation([renew], [tokens(session, [T]), tokens(timers, [after('5m', T)])], noneIn(session)),
    ['endless'],
  );
});

test('a net that back pressure stops does not pass, whatever `done` says', async () => {
  const queue = keyed('queue', { capacity: 1 });
  const { violations } = await verify(
    situation([pass(from(a), queue), drop(from(queue).take('y', b))], [tokens(a, items(1, 2))]),
  );
  expect(violations).toMatchObject([{ kind: 'deadlock', capacities: 'net' }]);
});

describe('prompt hides', () => {
  test('nothing behind a poller of a service', async () => {
    const poller = pass(from(a), a, (x) => after('1s', x));
    const more = { done: undefined, prompt: [poller], invariants: { empty: (m) => m.in(c).length === 0 } };
    expect(
      (await verify(situation([poller, pass(from(b), c)], [tokens(a, [T]), tokens(b, [T])], more))).violations,
    ).toMatchObject([{ name: 'empty' }]);
  });

  test('no wait for a background timer', async () => {
    const job = drop(from(a).take('timer', timers));
    await expectViolations(
      situation([job], [tokens(a, [T]), tokens(timers, [after('1h', T)])], { ...noneIn(a), prompt: [job] }),
      ['deadlock'],
    );
  });

  test('no order of a list', async () => {
    const merge = transition('merge')
      .take('all', a, { count: 2 })
      .put({ x: b }, ({ all }) => ({ x: all.at(-1) }));
    const more = { prompt: [merge], invariants: { newest: (m) => m.in(b).every(({ n }) => n === 2) } };
    await expectViolations(situation([merge], [tokens(a, items(2, 1))], more), ['newest']);
  });
});

test('a poller with a deadline ends, once `now` moves', async () => {
  const begin = pass(from(a), b, (x, { now }) => ({ ...x, n: now + 3000 }));
  const poll = from(b).branch({ again: { x: b }, over: {} }, ({ x }, { now, to }) =>
    now >= x.n ? to.over({}) : to.again({ x: after('1s', x) }),
  );
  const subject = situation([begin, poll], [tokens(a, [T])]);
  await expectViolations(subject, []);
  expect(await verify(subject, { maxStates: 4 })).toMatchObject({
    complete: false,
    limit: expect.stringMatching(/rule the loop out/),
  });
});

test('a long count is reduced without a restart for each step', async () => {
  const count = pass(
    from(a).guard('below', ({ x }) => x.n < 2500),
    a,
    (x) => ({ ...x, n: x.n + 1 }),
  );
  expect(await verify(situation([count], [tokens(a, [T])]), { reduce: true })).toMatchObject({
    passed: true,
    bounds: null,
  });
});
