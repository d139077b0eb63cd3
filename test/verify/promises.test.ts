/** Progress and time. */
import { after, apart, atMost, leadsTo, mock, place, tokens, transition } from 'petrimesh';
import { rateLimit } from 'petrimesh/parts';
import { replay, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { demo } from '../../services/scraper/net/scenario.js';
import { crawl } from '../nets/scheduler.js';
import { a, b, c, drop, from, Item, idle, items, keyed, pass, situation } from './situations.js';

/** The violations' names, once each has been replayed. */
async function brokenIn(subject, options = {}) {
  const { violations, complete } = await verify(subject, options);
  expect(complete).toBe(true);
  for (const each of violations)
    expect(await replay(subject, each, { set: options.set })).toMatchObject({ recurs: true });
  return violations.map(({ name }) => name);
}

describe.each([{}, { reduce: true }, { timed: true }])('progress, with %j', (options) => {
  const promises = { served: leadsTo(a, [b, c], { by: 'n' }) };

  test('is broken by an outcome that drops the token', async () => {
    const serve = (isLost) =>
      from(a).branch({ good: { x: b }, bad: { x: c }, lost: {} }, ({ x }, { to }) =>
        x.n === 1 ? to.good({ x }) : isLost ? to.lost({}) : to.bad({ x }),
      );
    expect(await brokenIn(situation([serve(true)], [tokens(a, items(1, 2))], { promises }), options)).toEqual([
      'served',
    ]);
    expect(await brokenIn(situation([serve(false)], [tokens(a, items(1, 2))], { promises }), options)).toEqual([]);
  });

  test('is broken in a net that never ends, if better tokens keep coming', async () => {
    const service = (order) => {
      const [jobs, served] = [keyed('jobs', { order }), keyed('served', { archive: true })];
      const one = transition('serve')
        .take('x', jobs)
        .take('slot', c)
        .effect(idle)
        .put({ x: served, next: jobs, slot: c }, ({ x, slot }) => ({ x, slot, next: { k: 0, n: 1 } }));
      return situation([one], [tokens(jobs, items(1, 2)), tokens(c, items(0))], {
        done: undefined,
        mocks: [mock(one, () => [{ value: 0, takes: '1s' }])],
        promises: { served: leadsTo(jobs, [served], { by: 'n' }) },
      });
    };
    const [starved] = (await verify(service({ by: 'n' }), options)).violations;
    expect(starved).toMatchObject({
      kind: 'endless',
      message: expect.stringMatching(/2 of 'jobs' has not reached 'served'/),
    });
    expect(starved.loop.filter(({ binding }) => binding).map(({ binding }) => binding.x)).toEqual(
      Array(2).fill('{ k: 0, n: 1 }'),
    );
    expect(await brokenIn(service({ by: 'n' }), options)).toEqual(['served']);
    expect(await brokenIn(service(undefined), options)).toEqual([]);
  });
});

describe('time', () => {
  const timed = { timed: true };

  test.each([
    ['31m', []],
    ['30m', ['closed']],
  ])('an order with a time to live of 30m and a time-out of 1m is closed within %s', async (within, names) => {
    const orders = keyed('orders', { ttl: { after: '30m', to: b } });
    const close = pass(from(b).effect(idle, { timeout: '1m' }), c);
    const subject = situation([close, drop(from(orders).take('payment', a))], [tokens(orders, items(1))], {
      mocks: [mock(close, () => [{ value: 0, takes: '1s' }])],
      promises: { closed: leadsTo(orders, [c], { by: 'n', within }) },
    });
    expect(await brokenIn(subject, timed)).toEqual(names);
    expect((await verify(subject)).notProved).toContain(
      "'closed' is kept in every fair run: it is about time, so it needs --timed.",
    );
  });

  test.each([
    [undefined, []],
    [1, ['soon']],
  ])('a concurrency of %s counts', async (concurrency, names) => {
    const work = pass(from(a).effect(idle, { concurrency }), b);
    const more = {
      mocks: [mock(work, () => [{ value: 0, takes: '1s' }])],
      promises: { soon: leadsTo(a, [b], { by: 'n', within: '1s' }) },
    };
    expect(await brokenIn(situation([work], [tokens(a, items(1, 2))], more), timed)).toEqual(names);
  });

  test.each([
    [1999, ['soon']],
    [2000, []],
  ])("a batch's wait and a retry's backoff count: within %i ms", async (within, names) => {
    const send = transition('send')
      .take('all', a, { count: { max: 5, wait: '800ms' } })
      .effect(idle, { retry: { attempts: 2, backoff: '1s' } })
      .put({ x: b }, ({ all }) => ({ x: all[0] }));
    const more = {
      mocks: [mock(send, () => [{ error: 'no' }])],
      promises: { soon: leadsTo(a, [b], { by: 'n', within }) },
    };
    expect(await brokenIn(situation([send], [tokens(a, items(1))], more), timed)).toEqual(names);
  });

  test('an invariant may rely on a delay', async () => {
    const invariants = { 'in order': (m) => m.in(b).length !== 1 || m.in(b)[0].n === 1 };
    const subject = situation([pass(from(a), b)], [tokens(a, [...items(1), after(1, { k: 0, n: 2 })])], { invariants });
    expect([await brokenIn(subject), await brokenIn(subject, timed)]).toEqual([['in order'], []]);
  });

  test.each([
    [{ span: 1000, limit: 2 }, []],
    [{ span: 1001, limit: 2 }, ['rate']],
    [{ span: 1000, limit: 1 }, ['rate']],
  ])('a rate limit of 2 a second, against the promise %j', async ({ span, limit }, names) => {
    const call = drop(
      from(a)
        .use(rateLimit('r', { limit: 2, per: '1s' }))
        .effect(idle),
    );
    const more = {
      mocks: [mock(call, () => [{ value: 0, takes: '300ms' }])],
      promises: { rate: apart(call, span, { limit }) },
      done: (m) => m.all(a).length === 0,
    };
    expect(
      await brokenIn(situation([call], [tokens(a, [...items(1, 1, 1, 1), after(400, { k: 0, n: 1 })])], more), timed),
    ).toEqual(names);
  });

  test('a gap that only punctual workers keep is not proved', async () => {
    const call = drop(from(a));
    const subject = situation([call], [tokens(a, [...items(1), after('1s', { k: 0, n: 2 })])], {
      promises: { gap: apart(call, '1s') },
    });
    const { violations } = await verify(subject, timed);
    expect(violations[0].trace.map(({ text }) => text)).toEqual([
      '1 s passes while a worker is slow',
      'from a fires',
      'from a fires',
    ]);
  });

  test("the crawler's gap, and a gap that is a millisecond short", async () => {
    const set = { hosts: 1, pagesPerHost: 2, attempts: 1 };
    expect((await verify(demo, { set, timed: true })).proved).toContain(
      "'requests to a domain keep their gap' is kept in every run.",
    );
    const hasty = {
      ...demo,
      build: (params) => ({ ...demo.build({ ...params, delayMs: params.delayMs - 1 }), promises: {} }),
    };
    const planted = {
      ...hasty,
      build(params) {
        const built = hasty.build(params);
        return {
          ...built,
          promises: { gap: apart(built.mocks[0].transition, params.delayMs, { by: ({ target }) => target.domain }) },
        };
      },
    };
    expect(await brokenIn(planted, { set, timed: true })).toEqual(['gap']);
  });

  test('steps that take no time and never end are a violation, with no `done` too', async () => {
    expect(await brokenIn(situation([pass(from(a), a)], [tokens(a, items(0))], { done: undefined }), timed)).toEqual([
      'endless',
    ]);
  });

  const T = { k: 0, n: 0 };
  const soon = { soon: leadsTo(a, [b], { by: 'n', within: '2s' }) };

  test.each([
    [true, ['soon']],
    [false, []],
  ])('a time-out with holdUntilEnded %s', async (holdUntilEnded, names) => {
    const work = pass(from(a).effect(idle, { timeout: '1s', holdUntilEnded }), b);
    const more = { mocks: [mock(work, () => [{ value: 0, takes: '10s' }])], promises: soon };
    expect(await brokenIn(situation([work], [tokens(a, [T])], more), timed)).toEqual(names);
  });

  test('an early batch still waits', async () => {
    const batch = transition('batch')
      .take('all', a, { early: true, count: { max: 5, wait: '10s' } })
      .put({ x: b }, ({ all }) => ({ x: all[0] }));
    expect(await brokenIn(situation([batch], [tokens(a, [T])], { promises: soon }), timed)).toEqual(['soon']);
  });

  test.each([
    [1000, []],
    [1001, ['gap']],
  ])('a backoff of 1s may have no jitter: a gap of %i ms', async (span, names) => {
    const work = drop(from(a).effect(idle, { retry: { attempts: 2, backoff: '1s' } }));
    const more = { mocks: [mock(work, () => [{ error: 'no' }])], promises: { gap: apart(work, span) } };
    expect(await brokenIn(situation([work], [tokens(a, [T])], more), timed)).toEqual(names);
  });

  test('a retry ends although its failure is quicker than its success, with equal tokens of other delays', async () => {
    const work = from(a)
      .effect(idle, { retry: { attempts: 2, backoff: 50 } })
      .branch({ again: { x: a }, over: {} }, ({ x }, { result, to }) =>
        result.ok ? to.over({}) : to.again({ x: after(100, x) }),
      );
    const more = {
      mocks: [mock(work, () => [{ value: 0, takes: 10 }, { error: 'no' }])],
      done: (m) => m.all(a).length === 0,
    };
    expect(await brokenIn(situation([work], [tokens(a, [T, after(10, T)])], more), timed)).toEqual([]);
  });

  test('a timer fires while a token that nothing takes is delayed', async () => {
    const timers = keyed('timers', { background: true });
    const marking = [tokens(a, [after('2s', T)]), tokens(timers, [after('1s', T)])];
    const subject = situation([pass(from(timers), b), drop(from(a).take('y', c))], marking, {
      invariants: { empty: (m) => m.in(b).length === 0 },
    });
    expect(await brokenIn(subject, timed)).toEqual(['empty']);
  });

  test('it cannot be reduced', async () => {
    await expect(verify(crawl, { timed: true, reduce: true })).rejects.toThrow(/Verify twice/);
  });
});

test('an invariant that follows from the arcs needs no search', async () => {
  const slots = place('slots', Item);
  const work = from(a)
    .take('slot', slots)
    .effect(idle)
    .put({ slot: slots }, ({ slot }) => ({ slot }));
  const more = { mocks: [mock(work, () => [{ value: 0 }])], invariants: { two: atMost(2, work) } };
  const { proved } = await verify(situation([work], [tokens(a, items(1, 2, 3)), tokens(slots, items(0, 0))], more));
  expect(proved).toContainEqual(expect.stringMatching(/^'two' holds in every state. That needs no search/));
});

test.each([
  [() => leadsTo(a, [], { by: 'n' }), /list of one or more places/],
  [() => leadsTo(a, [b], { by: 'missing' }), /no string, number or boolean in 'missing'/],
  [() => leadsTo(a, [a], { by: 'n' }), /lead to other places/],
  [() => apart(drop(from(c)), '1s'), /not a transition of the scenario's net/],
  [() => () => true, /Write a scenario's promises as/],
])('a wrong promise is refused: %#', async (make, message) => {
  await expect(
    (async () => verify(situation([pass(from(a), b)], [tokens(a, items(0))], { promises: { p: make() } })))(),
  ).rejects.toThrow(message);
});
