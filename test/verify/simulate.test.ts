import { after, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { compare, simulate } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { busy } from '../../deploy/starter/net.js';
import { estimate } from '../../libs/sim/study/statistics.js';
import { demo } from '../../services/scraper/net/scenario.js';
import { ring } from '../nets/bank.js';
import { rush } from '../nets/federation.js';
import { crawl } from '../nets/scheduler.js';
import { range } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const Job = z.object({ k: z.number(), ms: z.number() });
const [source, queue, servers] = ['source', 'queue', 'servers'].map((name) => place(name, Job));
const blank = { k: 0, ms: 0 };

/** Poisson arrivals, to servers that take a second each time or on average. */
const queueing = scenario({ count: 1, load: 0.7, fixed: false }, ({ count, load, fixed }) => {
  const arrive = transition('arrive')
    .take('clock', source)
    .put({ clock: source, job: queue }, ({ clock }, { random }) => {
      const exponential = (mean) => -mean * Math.log(1 - random());
      return {
        clock: after(exponential(1000 / (load * count)), clock),
        job: { k: 0, ms: fixed ? 1000 : exponential(1000) },
      };
    });
  const serve = transition('serve')
    .take('job', queue)
    .take('server', servers)
    .effect(async () => {})
    .put({ server: servers }, ({ server }) => ({ server }));
  return {
    net: net('queue', { transitions: [arrive, serve] }),
    marking: [
      tokens(source, [blank]),
      tokens(
        servers,
        range(count).map(() => blank),
      ),
    ],
    mocks: [mock(serve, ({ job }) => [{ value: undefined, takes: job.ms }])],
  };
});

const expectNear = (value, expected, share) => expect(Math.abs(value / expected - 1)).toBeLessThan(share);

describe('it agrees with queueing theory', () => {
  test('M/D/1, by Pollaczek and Khinchine', FULL, async () => {
    const run = await simulate(queueing, { set: { fixed: true }, for: '40h' });
    expect(run).toMatchObject({ status: 'running', virtualSeconds: 144_000, bottleneck: { name: 'servers' } });
    expectNear(run.waiting.queue.mean, (1000 * 0.7) / (2 * (1 - 0.7)), 0.05);
    expectNear(run.utilisation.servers, 0.7, 0.01);
    expectNear(run.throughput.serve, 0.7, 0.01);
  });

  test('M/M/3, by Erlang', FULL, async () => {
    const [c, load] = [3, 0.7];
    const offered = c * load;
    const last = offered ** c / 6 / (1 - load);
    const waits = last / (1 + offered + offered ** 2 / 2 + last);
    const scale = 1000 / (c - offered);
    const { waiting, effects, tokens } = await simulate(queueing, { set: { count: c }, for: '30h' });
    expectNear(waiting.queue.mean, waits * scale, 0.05);
    expectNear(waiting.queue.p90, Math.log(waits / 0.1) * scale, 0.05);
    expectNear(effects.serve.meanRunning, offered, 0.02);
    expectNear(tokens.queue.mean, offered + (offered * waits * scale) / 1000, 0.05);
  });
});

const SIZES = { targets: 300, domains: 20, proxies: 4 };

test.each([{}, { partitions: 3 }, { partitions: 2, faults: true }])(
  'with %j, a seed gives one run, which does all the work',
  async (options) => {
    const run = (seed) => simulate(crawl, { ...options, seed, set: SIZES });
    const [first, again, other] = [await run(1), await run(1), await run(2)];
    expect(again).toEqual(first);
    expect(other.virtualSeconds).not.toBe(first.virtualSeconds);
    const { firings, places, faults } = first;
    expect(first).toMatchObject({
      status: 'finished',
      violations: [],
      places: { prioritized_targets: 0, available_proxies: 4 },
    });
    expect([places.fetched + firings.give_up, places.fetched + places.failed_log]).toEqual([
      300,
      firings.scrape_target + firings.give_up,
    ]);
    expect(faults?.crashes > 0).toBe(options.faults === true);
  },
);

test('the bank, the federation and the crawler keep their invariants through faults', FULL, async () => {
  for (const seed of range(5)) {
    for (const [subject, set] of [[ring, { n: 12 }], [rush], [demo, { hosts: 3, pagesPerHost: 8, odd: true }]]) {
      expect(await simulate(subject, { set, seed, faults: true })).toMatchObject({
        status: 'finished',
        violations: [],
      });
    }
  }
});

test('the bottleneck is a pool, all keys of a place, one hot key, a lease, a concurrency or a capacity', async () => {
  const named = async (subject, set = {}) => (await simulate(subject, { set })).bottleneck;
  expect(await named(crawl, SIZES)).toMatchObject({
    name: 'available_proxies',
    kind: 'place',
    transition: 'scrape_target',
  });
  // One of its outcomes benches the proxy.
  expect(await named(demo, { hosts: 12, pagesPerHost: 5, proxies: 2 })).toMatchObject({ name: 'available_proxies' });
  expect(await named(crawl, { targets: 900, domains: 3, proxies: 50 })).toMatchObject({
    name: 'domains',
    kind: 'place',
  });

  const [jobs, turns, holding] = ['jobs', 'turns', 'holding'].map((name) => place(name, Job, { key: 'k' }));
  const turn = transition('t').take('job', jobs).take('turn', turns);
  const limited = transition('t')
    .take('job', jobs)
    .effect(async () => {}, { concurrency: 2 })
    .put({}, () => ({}));
  const acquire = transition('t')
    .take('job', jobs)
    .take('server', servers)
    .put({ holding }, ({ job }) => ({ holding: after(100, job) }));
  const release = transition('release')
    .take('job', holding)
    .put({ servers }, () => ({ servers: blank }));
  const work = [tokens(jobs, [...range(50).map(() => blank), ...range(9).map((k) => ({ k, ms: 0 }))])];
  const of = (transitions, marking, mocks = []) =>
    named(scenario({}, () => ({ net: net('n', { transitions }), marking: [...work, ...marking], mocks })));
  const resting = turn.put({ turn: turns }, ({ turn }) => ({ turn: after(100, turn) }));
  expect(
    await of(
      [resting],
      [
        tokens(
          turns,
          range(9).map((k) => ({ k, ms: 0 })),
        ),
      ],
    ),
  ).toMatchObject({ kind: 'key', text: expect.stringMatching(/Key 0 of 'turns'/) });
  expect(await of([acquire, release], [tokens(servers, [blank, blank])])).toMatchObject({ name: 'servers' });
  expect(await of([limited], [], [mock(limited, () => [{ value: undefined, takes: 10 }])])).toMatchObject({
    kind: 'concurrency',
  });
  const buffer = place('buffer', Job, { capacity: 2 });
  const produce = transition('produce')
    .take('job', jobs)
    .put({ buffer }, ({ job }) => ({ buffer: job }));
  const batch = transition('batch')
    .take('all', buffer, { count: { max: 10, wait: 100 } })
    .put({}, () => ({}));
  const slow = transition('slow')
    .take('one', buffer)
    .take('server', servers)
    .put({ servers }, () => ({ servers: after(100, blank) }));
  expect(await of([produce, batch], [])).toMatchObject({ name: 'buffer', kind: 'capacity', transition: 'produce' });
  expect(await of([produce, slow], [tokens(servers, [blank])])).toMatchObject({ name: 'servers' });
  const last = turn.take('server', servers).put({ turn: turns, servers }, ({ job, turn, server }) => ({
    turn: after(job.k === 8 ? '1h' : 0, turn),
    servers: after(100, server),
  }));
  const pool = [
    tokens(servers, [blank]),
    tokens(
      turns,
      range(9).map((k) => ({ k, ms: 0 })),
    ),
  ];
  expect(await of([last], pool)).toMatchObject({ name: 'servers' });
  expect(await named(busy, { jobs: 300, machines: 9 })).toMatchObject({ name: 'one_at_a_time', transition: 'work' });
  expect((await simulate(queueing, { set: { load: 0.1 }, for: '1h' })).bottleneck).toBeNull();
});

describe.each([{}, { partitions: 2 }])('with %j', (options) => {
  const step = transition('step')
    .take('x', queue)
    .guard('more', ({ x }) => x.k < 9)
    .put({ x: queue }, ({ x }) => ({ x: after(x.ms, { ...x, k: x.k === -1 ? Number.NaN : x.k + 1 }) }));
  const counting = (first, more = {}) =>
    scenario({}, () => ({ net: net('n', { transitions: [step] }), marking: [tokens(queue, [first])], ...more }));

  test('an invariant that is broken for one step in no time is caught, with the steps before it', async () => {
    const invariants = { 'never 4': (m) => m.in(queue)[0].k !== 4, 'always one': (m) => m.in(queue).length === 1 };
    const { violations } = await simulate(counting(blank, { invariants }), options);
    expect(violations).toMatchObject([{ name: 'never 4', trace: { length: 4 } }]);
    expect(violations[0].trace.at(-1).puts).toEqual(['queue { k: 4, ms: 0 }']);
  });

  test('an incident, and an end that `done` refuses, are violations', async () => {
    expect(await simulate(counting({ k: -2, ms: 1000 }), options)).toMatchObject({
      status: 'stuck',
      violations: [{ name: 'incident in step' }],
    });
    expect((await simulate(counting(blank, { done: () => false }), options)).violations).toMatchObject([
      { kind: 'deadlock' },
    ]);
  });

  test('`for` cuts the run, and a background timer keeps it going only then', async () => {
    expect(await simulate(counting({ k: 0, ms: 1000 }), { ...options, for: 3500 })).toMatchObject({
      status: 'running',
      virtualSeconds: 3.5,
      firings: { step: 4 },
    });
    const timers = place('timers', Job, { background: true });
    const tick = transition('tick')
      .take('x', timers)
      .put({ x: timers }, ({ x }) => ({ x: after('1m', x) }));
    const clock = net('clock', { transitions: [tick], initial: [tokens(timers, [blank])] });
    expect(await simulate(clock, options)).toMatchObject({ status: 'finished', firings: { tick: 1 } });
    expect(await simulate(clock, { ...options, for: '150s' })).toMatchObject({
      status: 'running',
      virtualSeconds: 150,
      firings: { tick: 3 },
    });
  });

  test('with `for`, a net whose last timer has gone is judged at its end', async () => {
    const timers = place('timers', Job, { background: true });
    const expire = transition('expire')
      .take('x', timers)
      .put({}, () => ({}));
    const once = scenario({}, () => ({
      net: net('n', { transitions: [expire] }),
      marking: [tokens(timers, [after('1s', blank)])],
      done: () => false,
    }));
    const { violations, virtualSeconds } = await simulate(once, { ...options, for: '1m' });
    expect([violations.length, Math.round(virtualSeconds)]).toEqual([1, 1]);
  });

  test('a net that never rests ends at a limit', async () => {
    expect((await simulate(queueing, { ...options, maxFirings: 500 })).limit).toMatch(/limit of 500 firings/);
  });
});

test('a net that fires for ever in no time is stopped', async () => {
  const spin = transition('spin')
    .take('x', queue)
    .put({ x: queue }, ({ x }) => ({ x }));
  const run = await simulate(net('n', { transitions: [spin], initial: [tokens(queue, [blank])] }), { for: '1h' });
  expect(run.limit).toMatch(/no time passes/);
  const few = await simulate(net('n', { transitions: [spin], initial: [tokens(queue, [blank])] }), { maxFirings: 10 });
  expect(few.firings).toEqual({ spin: 10 });
});

test('settings are compared over the same seeds, with confidence intervals', async () => {
  const { seeds, variants } = await compare(
    crawl,
    { proxies: [2, 4, 200, 400] },
    { set: { targets: 400, domains: 40 }, seeds: 4 },
  );
  const [two, four, many, more] = variants;
  expect([seeds, two.change, two.bottleneck, many.bottleneck]).toEqual([
    [1, 2, 3, 4],
    null,
    'available_proxies',
    'domains',
  ]);
  expect(four.change.virtualSeconds.mean + four.change.virtualSeconds.margin).toBeLessThan(-10);
  expect(more.virtualSeconds).toEqual(many.virtualSeconds);
  expect(estimate([1, 2, 3, 4, 5]).margin).toBeCloseTo(1.963, 3);
  expect(estimate(range(31).map((n) => n % 2)).margin).toBeCloseTo((2.042 * 0.508) / Math.sqrt(31), 3);
});
