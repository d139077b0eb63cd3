import { describe, expect, test, vi } from 'vitest';
import { MemoryStream } from '../../libs/backends/memory/memory-stream.js';
import { Links } from '../../libs/partition/messaging/links.js';
import { Visits } from '../../libs/partition/messaging/visits.js';
import { ImportRouting } from '../../libs/partition/moves/import-routing.js';
import { KeySender } from '../../libs/partition/moves/key-sender.js';
import { Moves } from '../../libs/partition/moves/moves.js';
import { Directory } from '../../libs/partition/routing/directory.js';
import { Caretaker } from '../../libs/runtime/workers/caretaker.js';
import { FULL, LONG } from '../support/tiers.js';
import { Trial } from './trial.js';
import { chatter, stockroom, visits } from './workloads.js';

const SOAK = import.meta.env.MODE === 'soak';
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? (SOAK ? 20_000 : 60));
const QUICK_SEEDS = 20;

const RARE_PATHS = [
  ...[
    "'return'",
    "'none'",
    "'fetch'",
    "'declined'",
    "'grant'",
    "'offer' of held tokens",
    "'full'",
    'full inbox',
    'put refused as full',
  ],
  ...['fenced write', 'append that had landed', 'resend', 'split batch', 'trimmed log', 'repeated put', 'rerun effect'],
  ...[
    'crash once sent',
    'crash once done',
    'crash once answered',
    'seen finished',
    'seen stuck',
    'firing blamed for crashes',
  ],
  ...[
    'checkpoint',
    'dropped piece',
    'full local disk',
    'a worker is a warm standby',
    'a worker rebuilds its local copy',
  ],
  ...['lost', 'reopened', 'damaged'].map((what) => `${what} local copy`),
  ...['add', 'add again', 'remove', 'pin', 'unpin', 'cancel', "change refused as 'moving'"],
  ...['stands by', 'takes over as a standby', 'is deposed'].map((what) => `a worker ${what}`),
  ...['a partition during a move', 'a removed partition'].map((what) => `a worker takes care of ${what}`),
  ...["'cargo'", "'firing'", "'incident'", "'receipts'", "'pauses'", "'crowded'", 'put set aside'],
  ...['marks are awaited', 'the marks are in', 'a chunk is sent', 'keys are awaited'].map((step) => `crash as ${step}`),
  ...['the keys are in', 'a lane is let in', 'it has left'].map((step) => `crash as ${step}`),
];

test(`${SEEDS} seeds: whatever fails, the cluster does what the one net would do, and finishes`, {
  ...FULL,
  timeout: SEEDS * 1000 + 60_000,
}, async () => {
  const reached = new Map();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const trial = new Trial(seed);
    await trial.run();
    for (const [path, count] of trial.cluster.counters) reached.set(path, (reached.get(path) ?? 0) + count);
    // Virtual time never yields to the event loop, which the test runner needs now and then.
    await new Promise(setImmediate);
  }
  if (SOAK) console.table(Object.fromEntries([...reached].sort()));
  if (SEEDS >= 400) expect([...reached.keys()]).toEqual(expect.arrayContaining(RARE_PATHS));
});

test(`${QUICK_SEEDS} other seeds do so too`, async () => {
  for (let seed = 1; seed <= QUICK_SEEDS; seed++) await expect(new Trial(1e6 + seed).run()).resolves.toBeDefined();
});

test('a seed replays exactly', async () => {
  for (const seed of [3, 14, 15, 92]) {
    const [first, second] = [new Trial(seed), new Trial(seed)];
    await first.run();
    await second.run();
    expect(second.history()).toBe(first.history());
    expect(second.cluster.counters).toEqual(first.cluster.counters);
  }
});

describe('the simulator can fail: it finds a cluster', LONG, () => {
  const { step } = Moves.prototype;

  async function firstFailure(workload = undefined, firstSeed = 1) {
    for (let seed = firstSeed; seed < firstSeed + 300; seed++) {
      const error = await new Trial(seed, workload).run().then(
        () => {},
        (thrown) => thrown,
      );
      if (error) return error.message;
    }
    return 'no seed failed';
  }

  test('without duplicate detection', async () => {
    const { isNext } = Links.prototype;
    vi.spyOn(Links.prototype, 'isNext').mockImplementation(function (link, parcel) {
      return isNext.call(this, link, parcel) || true;
    });
    const message = await firstFailure();
    expect(message).toMatch(/^Seed \d+ fails: (what landed is not|.* bound a token that is not there|the count of)/);
    expect(message).toMatch(/\d+\.\d\d \w+: a worker starts/);
  });

  test('without fencing', async () => {
    // The store takes a deposed owner's batch and acknowledges it, and the log stays readable.
    const { append } = MemoryStream.prototype;
    vi.spyOn(MemoryStream.prototype, 'append').mockImplementation(async function (topic, record, after) {
      return (await append.call(this, topic, record, after)) || (topic === 'batch' && record.length > 26);
    });
    expect(await firstFailure()).toMatch(/^Seed \d+ fails/);
  });

  test('without the "none" answer', async () => {
    const { send } = Links.prototype;
    vi.spyOn(Links.prototype, 'send').mockImplementation(function (link, item) {
      if (item.is !== 'none') send.call(this, link, item);
    });
    expect(await firstFailure()).toMatch(/^Seed \d+ fails: the net never came to rest/);
  });

  test('without the "declined" answer', async () => {
    const { send } = Links.prototype;
    vi.spyOn(Links.prototype, 'send').mockImplementation(function (link, item) {
      if (item.is !== 'declined') send.call(this, link, item);
    });
    expect(await firstFailure(stockroom)).toMatch(/^Seed \d+ fails: the net never came to rest/);
  });

  test('whose borrowers keep a put although an earlier one is on its way', async () => {
    vi.spyOn(Visits.prototype, 'sending').mockImplementation(() => {});
    expect(await firstFailure(visits)).toMatch(/^Seed \d+ fails: a put overtook/);
  });

  test('without caretakers', async () => {
    vi.spyOn(Caretaker.prototype, 'takeOn').mockImplementation(() => {});
    expect(await firstFailure(chatter)).toMatch(/^Seed \d+ fails: the net never came to rest/);
  });

  test.each([
    ['whose new owners set nothing aside', Directory, 'laneOf', () => undefined],
    [
      'whose old owners do not wait for their puts to land',
      KeySender,
      'flush',
      function () {
        this.flushed = 'yes';
      },
    ],
    [
      'whose old owners do not wait for the marks',
      Moves,
      'step',
      function () {
        this.ownership.awaitedMarks.clear();
        step.call(this);
      },
    ],
    [
      'whose entry partitions confirm what they have yet to pass on',
      ImportRouting,
      'asked',
      function (link, ticket) {
        this.confirmations.answer(link, ticket);
      },
      // Few seeds show this one.
      350,
    ],
  ])('%s', async (_, { prototype }, method, broken, firstSeed = 1) => {
    vi.spyOn(prototype, method).mockImplementation(broken);
    expect(await firstFailure(chatter, firstSeed)).toMatch(
      /^Seed \d+ fails: (a put overtook|.* bound a token|the (count|tokens) of)/,
    );
  });
});
