import { createHash } from 'node:crypto';
import { after, many, mock, net, place, tokens, transition } from 'petrimesh';
import { replay, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { demo } from '../../services/scraper/net/scenario.js';
import { ring } from '../nets/bank.js';
import { rush } from '../nets/federation.js';
import { crawl } from '../nets/scheduler.js';
import { range } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';
import { a, b, c, drop, from, Item, idle, items, keyed, pass, situation, verified } from './situations.js';

describe.each([
  ['keyed', { key: 'seat' }],
  ['unkeyed', {}],
])('dining philosophers, %s', (_, options) => {
  const Seat = z.object({ seat: z.number(), next: z.number() });
  const [thinking, eating] = ['thinking', 'eating'].map((name) => place(name, Seat, options));
  const sticks = place('sticks', Seat.pick({ seat: true }), options);
  const take = transition('take')
    .take('p', thinking)
    .take('left', sticks, { on: { seat: 'p.seat' } })
    .take('right', sticks, { on: { seat: 'p.next' } })
    .put({ p: eating }, ({ p }) => ({ p }));
  const leave = transition('leave')
    .take('p', eating)
    .put({ p: thinking, sticks: many(sticks, 2) }, ({ p }) => ({ p, sticks: [{ seat: p.seat }, { seat: p.next }] }));

  test.each([
    [5, 11, 30],
    [10, 123, 680],
    [15, 1364, 11_310],
  ])('%i have the published %i states and %i edges', async (n, states, edges) => {
    const seats = range(n).map((seat) => ({ seat, next: (seat + 1) % n }));
    const table = net('table', {
      transitions: [take, leave],
      initial: [tokens(thinking, seats), tokens(sticks, seats)],
    });
    expect(await verify(table)).toMatchObject({
      passed: true,
      states,
      edges,
      deadMarkings: 0,
      live: true,
      homeMarkings: states,
    });
  });
});

test("the crawler's own net, and the example nets", async () => {
  expect(await verify(demo)).toMatchObject({ passed: true, doomedStates: 0 });
  expect(await verify(demo, { set: { hosts: 1, pagesPerHost: 2, proxies: 1 } })).toMatchObject({ passed: true });
  expect(await verify(demo, { set: { trouble: true, hosts: 1, proxies: 1, attempts: 1 } })).toMatchObject({
    passed: true,
    deadTransitions:
      'plant admit request_new request_known repeat retry revisit forget_unreachable resize_domain follow_redirect'.split(
        ' ',
      ),
  });
  expect(await verify(crawl)).toMatchObject({
    passed: true,
    cyclic: false,
    bounds: { places: { available_proxies: 2 } },
  });
  expect(await verify(ring)).toMatchObject({ passed: true, states: 16, edges: 32 });
  expect(await verify(rush)).toMatchObject({ passed: true });
  expect(await verify(rush, { set: { units: 1 } })).toMatchObject({ passed: false, complete: true, deadlock: true });
});

describe('what is explored', () => {
  test.each([
    [2, 4],
    [{ max: 2, wait: '1h' }, 3 + 4],
  ])('a count of %j tries each different list once', async (count, edges) => {
    const once = drop(transition('t').take('go', b).take('list', a, { count }));
    expect((await verified([once], [tokens(b, items(0)), tokens(a, items(1, 1, 2, 3))])).edges).toBe(edges);
  });

  test('priorities, orders and delays are not relied on', async () => {
    const ordered = keyed('ordered', { order: { by: 'n' } });
    const [urgent, lazy] = [drop(transition('urgent', { priority: 9 }).take('x', ordered)), pass(from(ordered), b)];
    const marking = [tokens(ordered, [...items(1), after('1d', { k: 0, n: 2 })])];
    const invariants = { 'the late one waits': (m) => !m.in(b).some(({ n }) => n === 2) };
    expect((await verified([urgent, lazy], marking, { invariants })).violations).toMatchObject([
      { trace: { length: 1 } },
    ]);
  });

  test.each([
    [{}, [{ value: 1 }, { value: 1, takes: 5 }, { value: 2 }], [1, 2, 'cancelled', 'threw']],
    [{}, [{ error: 'no' }], ['cancelled', 'threw']],
    [{ timeout: '1s', onInterrupt: 'fail' }, [{ value: 1 }], [1, 'cancelled', 'interrupted', 'threw', 'timeout']],
  ])('an effect with %j and the mock %j', async (options, results, expected) => {
    const seen = [];
    const work = pass(
      from(a).effect(idle, options),
      b,
      (x, { result }) => seen.push(result.value ?? result.error.kind) && x,
    );
    await verified([work], [tokens(a, items(0))], { mocks: [mock(work, () => results)] });
    expect([...new Set(seen)].sort()).toEqual(expected);
  });

  test('a firing never succeeds once a token has cancelled it, even if that goes again', async () => {
    const stop = keyed('stop');
    const work = pass(from(a).cancelledBy(stop).effect(idle), c, (x, { result }) => ({ ...x, n: Number(result.ok) }));
    const order = pass(from(b).read('seen', keyed('never')), stop);
    const report = await verified([work, drop(from(stop)), order], [tokens(a, items(0)), tokens(stop, items(0))], {
      mocks: [mock(work, () => [{ value: 0 }])],
      invariants: { fails: (m) => m.in(c).every(({ n }) => n === 0) },
    });
    expect(report.violations[0].trace.map(({ text }) => text)).toEqual([
      'from stop fires',
      'from a starts',
      'from a returns 0',
    ]);
    expect(report.deadTransitions).toEqual(['from b']);
  });

  test('a put to a tested place of another key is in transit, and holds back the next between the two', async () => {
    const marks = keyed('marks', { unique: [] });
    const send = from(a).put({ mark: marks, x: b }, ({ x }) => ({ mark: { ...x, k: 1 }, x }));
    const follow = pass(from(b), c, (x) => ({ ...x, k: 1 }));
    const views = new Set();
    const look = (m) => views.add([m.in(marks), m.all(marks), m.in(c)].map(({ length }) => length).join('')).size > 0;
    const early = pass(from(c).unless(marks), keyed('early'));
    const report = await verified([send, follow, early], [tokens(a, items(0))], { invariants: { look } });
    expect(report).toMatchObject({ passed: true, deadTransitions: ['from c'] });
    expect([...views].sort()).toEqual(['000', '010', '011', '110', '111']);
  });

  test('ids are the least unused, so that a cycle closes; the report says what was fixed', async () => {
    const label = pass(from(a), b, (x, { id, now, random }) => ({ ...x, id: `${id}/${now}/${random()}` }));
    const unlabel = pass(from(b), a, ({ k, n }) => ({ k, n }));
    const invariants = { 'ids differ': (m) => new Set(m.in(b).map(({ id }) => id)).size === m.in(b).length };
    const report = await verified([label, unlabel], [tokens(a, items(0, 0))], { invariants, done: undefined });
    expect(report).toMatchObject({ passed: true, states: 4 });
    expect(report.assumptions.join()).toMatch(/reads `now`.*calls `random`.*reads `id`/);
  });

  test.each([
    ['escaped', (id) => encodeURIComponent(id).toUpperCase()],
    ['hashed', (id) => createHash('sha1').update(id).digest('hex')],
  ])('an id that is %s is not given twice', async (_, change) => {
    const named = place('named', z.object({ name: z.string().regex(/^[\w-]+$/) }), { unique: ['name'] });
    const name = pass(from(a), named, (_, { id }) => ({ name: change(id) }));
    expect(await verified([name], [tokens(a, items(0, 0))])).toMatchObject({
      passed: true,
      bounds: { places: { named: 2 } },
    });
  });

  test('a cancellation names each arc that has seen a token, and no other', async () => {
    const [stop, kill, halt] = ['stop', 'kill', 'halt'].map((name) => keyed(name));
    const messages = [];
    const work = pass(
      from(a).cancelledBy(stop).cancelledBy(kill).cancelledBy(halt).effect(idle),
      b,
      (x, { result }) => messages.push(result.error.message) && x,
    );
    await verified(
      [work],
      [a, kill, halt].map((each) => tokens(each, items(0))),
      { mocks: [mock(work, () => [{ value: 0 }])] },
    );
    expect([...new Set(messages)]).toEqual(["Cancelled by a token in 'kill'", "Cancelled by a token in 'halt'"]);
  });

  test.each([
    ['equal', range(10_000).fill(0)],
    ['different', range(500)],
  ])('a count that takes all of many %s tokens has one binding', async (_, ns) => {
    const all = drop(transition('t').take('list', a, { count: ns.length }));
    expect(await verified([all], [tokens(a, items(...ns))])).toMatchObject({ passed: true, edges: 1 });
  });

  test('an undeclared output is found however many bindings come before it', async () => {
    const careless = from(a)
      .take('go', b)
      .put({}, ({ x }) => (x.n === 1200 ? { x } : {}));
    expect(
      (await verified([careless], [tokens(a, items(...range(1201))), tokens(b, items(0))])).violations,
    ).toMatchObject([{ kind: 'incident' }]);
  });

  test('an archive is part of the state only if something reads it', async () => {
    const log = keyed('log', { archive: true });
    const [one, other] = [1, 2].map((n) => pass(transition(`t${n}`).take('x', a), log, (x) => ({ ...x, n })));
    expect((await verified([one, other], [tokens(a, items(0))])).states).toBe(2);
    const report = await verified([one, other], [tokens(a, items(0))], { done: (m) => m.all(log)[0].n === 1 });
    expect(report).toMatchObject({ states: 3, deadlock: true, violations: [{ marking: { log: ['{ k: 0, n: 2 }'] } }] });
  });

  describe('a deadlock that only back pressure makes', () => {
    const twoOfEach = tokens(
      a,
      [0, 0, 1, 1].map((k) => ({ k, n: 0 })),
    );
    const expectDeadlock = async (capacities, small, transitions, marking = []) => {
      const subject = situation(transitions, [twoOfEach, ...marking], {
        done: (m) => m.all(a).length + m.all(small).length === 0,
      });
      const { violations } = await verify(subject);
      expect(violations.at(-1)).toMatchObject({
        capacities,
        message: expect.stringMatching(/'small' is at its capacity/),
      });
      expect(await replay(subject, violations.at(-1))).toMatchObject({ recurs: true });
    };

    test('counted per net', async () => {
      const small = keyed('small', { capacity: 2 });
      await expectDeadlock('net', small, [
        pass(from(a), small),
        drop(transition('pair').take('list', small, { count: 2 })),
      ]);
    });

    test('also beside a timer that goes on for ever', async () => {
      const [small, timers] = [keyed('small', { capacity: 1 }), keyed('timers', { background: true })];
      const transitions = [
        pass(from(a), small),
        drop(transition('pair').take('list', small, { count: 2 })),
        pass(from(timers), timers, (x) => after('1h', x)),
      ];
      const subject = situation(transitions, [tokens(a, items(0, 0)), tokens(timers, items(0))], {
        done: (m) => m.all(a).length + m.all(small).length === 0,
      });
      const { violations } = await verify(subject);
      expect(violations).toMatchObject(['deadlock', 'endless'].map((kind) => ({ kind, capacities: 'net' })));
      for (const each of violations) expect(await replay(subject, each)).toMatchObject({ recurs: true });
    });

    test('counted per key', async () => {
      const [small, inside] = [keyed('small', { capacity: 1 }), place('inside', Item)];
      const counted =
        (by) =>
        ({ x, count }) => ({ ...(by > -2 && { x }), count: { k: 0, n: count.n + by } });
      const enter = from(a).take('count', inside).put({ x: small, count: inside }, counted(1));
      const alone = from(small)
        .take('count', inside)
        .guard('alone', ({ count }) => count.n === 1)
        .put({ x: a, count: inside }, counted(-1));
      const pair = transition('pair')
        .take('x', small, { count: 2 })
        .take('count', inside)
        .put({ count: inside }, counted(-2));
      await expectDeadlock('key', small, [enter, alone, pair], [tokens(inside, items(0))]);
    });
  });

  test('a net that has only its background timers left has come to a proper end', async () => {
    for (const background of [true, false]) {
      const timers = keyed('timers', { background });
      const tick = pass(from(timers), timers, (x) => after('1h', x));
      const { violations } = await verified([tick, drop(from(a))], [tokens(timers, items(0)), tokens(a, items(0))]);
      expect(violations.map(({ kind }) => kind)).toEqual(background ? [] : ['endless']);
    }
  });
});

test.each([
  ['a guard', () => drop(from(a).guard('g', ({ x }) => x.missing.field)), /Guard 'g' threw/],
  ['a count', () => drop(from(a).take('more', a, { count: () => -1 })), /count of arc 'more' is -1/],
  ['a colour', () => pass(from(a), b, (x) => ({ ...x, n: 'one' })), /Place 'b' refuses a token: field 'n'/],
])('an incident by %s is a violation, and no deadlock', async (_, make, message) => {
  const subject = situation([make()], [tokens(a, items(0))], { done: () => false });
  const report = await verify(subject);
  expect(report).toMatchObject({
    deadlock: false,
    violations: [{ name: 'incident in from a', message: expect.stringMatching(message) }],
  });
  expect(report.violations[0].marking).toEqual({ a: ['{ k: 0, n: 0 }, locked by an incident'] });
  expect(await replay(subject, report.violations[0])).toMatchObject({ recurs: true });
});

describe('an incomplete search', () => {
  const count = pass(from(a), a, (x) => ({ ...x, n: x.n + 1 }));
  const below = (most) => ({ invariants: { small: (m) => m.all(a)[0].n < most } });

  test.each([
    [{ maxStates: 100 }, /limit of 100 states/],
    [{ maxBytes: 200_000 }, /memory limit/],
    [{ signal: AbortSignal.abort() }, /interrupted/],
  ])('never passes, with %j', async (options, limit) => {
    const report = await verified([count], [tokens(a, items(0))], {}, options);
    expect(report).toMatchObject({
      passed: false,
      complete: false,
      limit: expect.stringMatching(limit),
      live: null,
      violations: [],
    });
  });

  test('keeps what it found, and finds more by random walks, which can be replayed', async () => {
    const invariants = { near: below(10).invariants.small, far: below(500).invariants.small };
    const subject = situation([count], [tokens(a, items(0))], { invariants });
    const { violations } = await verify(subject, { maxStates: 100 });
    expect(violations).toMatchObject([
      { name: 'near', shortest: true, trace: { length: 10 } },
      { name: 'far', shortest: false, trace: { length: 500 } },
    ]);
    expect(await replay(subject, violations[1])).toMatchObject({ recurs: true });
    expect(await verify(subject, { stopAtFirst: true })).toMatchObject({ states: 11, complete: false, walkedSteps: 0 });
  });

  test('gives up on a state with too many bindings', LONG, async () => {
    const batch = drop(transition('t').take('list', a, { count: 20 }));
    expect((await verified([batch], [tokens(a, items(...range(40)))])).limit).toMatch(/'t' has more than the limit/);
  });
});

test('a list replays although its tokens were first met in another order', async () => {
  const both = from(b).put({ two: many(c) }, () => ({ two: items(1, 2) }));
  const transitions = [
    pass(from(a), b),
    pass(transition('early').take('x', a), c, () => ({ k: 0, n: 2 })),
    both,
    drop(transition('pair').take('list', c, { count: 2 })),
  ];
  const subject = situation(transitions, [tokens(a, items(0))], { done: (m) => m.all(c).length > 0 });
  expect(await replay(subject, (await verify(subject)).violations[0])).toMatchObject({ recurs: true });
});

test('a replay says which step the mended net no longer takes', async () => {
  const subject = (limit) =>
    situation(
      [
        pass(
          from(a).guard('g', ({ x }) => x.n < limit),
          a,
          (x) => ({ ...x, n: x.n + 1 }),
        ),
      ],
      [tokens(a, items(0))],
      {
        invariants: { small: (m) => m.all(a)[0].n < 3 },
      },
    );
  const [violation] = (await verify(subject(5))).violations;
  expect(await replay(subject(2), violation)).toMatchObject({
    recurs: false,
    steps: { length: 2 },
    refused: violation.trace[2],
  });
});

test('a mistake in the scenario is refused, and never taken for a result', async () => {
  const work = drop(from(a).effect(idle));
  const mocked = (results) => ({ mocks: [mock(work, results)] });
  const good = mocked(() => [{ value: 0 }]);
  for (const [more, message] of [
    [{}, /no mock for the effect of 'from a'/],
    [mocked(() => [{ value: 0, take: 5 }]), /no option 'take'/],
    [{ ...good, invariants: { named: (m) => m.all('a').length > 0 } }, /expected a place/],
    [mocked(() => []), /mock of 'from a' failed: It offers no result/],
    [mocked(({ y }) => [{ value: y.n }]), /mock of 'from a' failed: Cannot read/],
    [{ ...good, invariants: { later: async () => false } }, /'later' must return true or false/],
    [{ ...good, invariants: { other: (m) => m.all(b).length > 0 } }, /does not use the place 'b'/],
  ]) {
    await expect(verified([work], [tokens(a, items(0))], more)).rejects.toThrow(message);
  }
  await expect(verify(crawl, { set: { target: 1 } })).rejects.toThrow(/no parameter 'target'/);
  await expect(verify(crawl, { maxState: 1 })).rejects.toThrow(/no option 'maxState'/);
});
