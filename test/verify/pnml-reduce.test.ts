import { verifyPnml } from 'petrimesh/verify';
import { describe, expect, test, vi } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { PnmlSpace } from '../../libs/verify/pnml/pnml-space.js';
import { readPnml } from '../../libs/verify/pnml/read.js';
import { ReducedSearch } from '../../libs/verify/pnml/reduced-search.js';
import { StepOrder } from '../../libs/verify/pnml/step-order.js';
import { StubbornSets } from '../../libs/verify/pnml/stubborn.js';
import { replayIn } from '../../libs/verify/replay.js';
import { petrimesh } from '../support/command.js';
import { range, scratchFile } from '../support/scratch.js';
import { plainNet, randomPlainNet } from './pnml-nets.js';

const NETS = 3000;

/** Every state that the steps from `stepsOf` reach, and the dead ones among them. It shares no code with the searches. */
function explore(space, stepsOf) {
  const seen = new Map();
  const visit = (length) => {
    const words = space.next.slice(0, length);
    seen.set(words.join(), words);
  };
  visit(space.start());
  const dead = [];
  for (const [name, words] of seen) {
    const count = space.load(words, 0, words.length);
    if (count === 0) dead.push(name);
    for (const step of stepsOf(count)) visit(space.fire(step));
  }
  return { states: seen.size, dead: dead.sort() };
}

/** Stubborn sets must keep each dead marking, which is a sharper test than the verdict alone. */
function compare(seed) {
  const space = new PnmlSpace(readPnml(randomPlainNet(seed)));
  const { steps } = space.unfolding;
  const stubborn = new StubbornSets(space.unfolding, space.counts);
  const order = new StepOrder(steps.length, new Random(seed));
  const full = explore(space, (count) => space.enabled.slice(0, count));
  const reduced = explore(space, (count) =>
    Array.from(stubborn.chosen.subarray(0, stubborn.choose(space.enabled, count, order)), (step) => steps[step]),
  );
  const searchesAgree = (['best first', 'depth first'] as const).every((strategy) => {
    const search = new ReducedSearch(space, stubborn, order, strategy);
    Array.from(search.run(Infinity));
    if (search.dead === undefined) return full.dead.length === 0 && search.states.size === reduced.states;
    return replayIn(space, search.counterexample(search.dead)).recurs;
  });
  return { seed, full, reduced, agrees: searchesAgree && full.dead.join(' ') === reduced.dead.join(' ') };
}

describe('on generated nets', () => {
  test('stubborn sets keep every dead marking', () => {
    const results = range(NETS).map(compare);
    expect(results.filter(({ agrees }) => !agrees)).toEqual([]);
    const smaller = results.filter(({ full, reduced }) => reduced.states < full.states);
    expect(smaller.filter(({ full }) => full.dead.length > 0).length).toBeGreaterThan(NETS / 10);
    expect(smaller.filter(({ full }) => full.dead.length === 0).length).toBeGreaterThan(NETS / 10);
  });

  test.each(['addEnablers', 'addConflicts', 'addDisablers'])('that comparison catches the loss of %s', (rule) => {
    vi.spyOn(StubbornSets.prototype, rule).mockImplementation(() => {});
    expect(range(NETS).some((seed) => !compare(seed).agrees)).toBe(true);
  });

  test('the reports agree', async () => {
    for (const seed of range(300)) {
      const source = randomPlainNet(NETS + seed);
      const { deadlock, passed, deadMarkings } = await verifyPnml(source);
      const reduced = await verifyPnml(source, { reduce: true });
      expect(reduced, `seed ${seed}`).toMatchObject({ complete: true, deadlock, passed });
      expect([deadMarkings, null]).toContain(reduced.deadMarkings);
    }
  });
});

const move = (from, to) => [[from], [to]];
/** Switches that each turn on and off, reading one shared place. */
const switches = (count) =>
  plainNet(
    [1, ...range(2 * count).map((p) => 1 - (p % 2))],
    range(count).flatMap((i) => [
      [
        [0, 2 * i + 1],
        [0, 2 * i + 2],
      ],
      move(2 * i + 2, 2 * i + 1),
    ]),
  );
/** Voters that each say yes or no, once. */
const voters = (count) =>
  plainNet(
    range(3 * count).map((p) => Number(p % 3 === 0)),
    range(count).flatMap((i) => [move(3 * i, 3 * i + 1), move(3 * i, 3 * i + 2)]),
  );

test('a shared read is no conflict, and a proof gives only the figures that it can', async () => {
  expect(await verifyPnml(switches(60), { reduce: true })).toMatchObject({
    ...{ passed: true, complete: true, limit: null, states: 2, deadMarkings: 0 },
    ...{ bounds: null, deadTransitions: null, live: null, cyclic: null },
    proved: ['No deadlock can be reached.'],
    notProved: [expect.stringMatching(/tokens/), expect.stringMatching(/always fire again/)],
    reductions: [expect.stringMatching(/^Stubborn sets:/)],
  });
});

test('the first deadlock completes the search', async () => {
  expect(await verifyPnml(voters(60), { reduce: true })).toMatchObject({
    ...{ passed: false, complete: true, limit: null, deadlock: true, deadMarkings: null },
    violations: [{ kind: 'deadlock', shortest: false, trace: { length: 60 } }],
    proved: ['A deadlock can be reached.'],
  });
});

test('a probe finds the deadlock of 500 philosophers, where the main search meets its limit', async () => {
  const seats = 500;
  // Each has the places: thinks, has the left fork, has the right fork, and a fork. Taking the second fork ends a meal.
  const transitions = range(seats).flatMap((i) => {
    const [thinks, hasLeft, hasRight, left] = range(4).map((p) => 4 * i + p);
    const right = (left + 4) % (4 * seats);
    const rest = [thinks, left, right];
    return [
      [[thinks, left], [hasLeft]],
      [[thinks, right], [hasRight]],
      [[hasLeft, right], rest],
      [[hasRight, left], rest],
    ];
  });
  const byKind = range(4).flatMap((kind) => transitions.filter((_, t) => t % 4 === kind));
  const source = plainNet(
    range(4 * seats).map((p) => Number(p % 4 === 0 || p % 4 === 3)),
    byKind,
  );
  const report = await verifyPnml(source, { reduce: true, maxStates: 1000 });
  expect(report).toMatchObject({ complete: true, deadlock: true, deadMarkings: null });
  expect(report.reductions).toEqual([expect.stringMatching(/other orders stored/)]);
  expect(replayIn(new PnmlSpace(readPnml(source)), report.violations[0]).recurs).toBe(true);
});

test('a branch without end hides no deadlock', async () => {
  // The first choice leads to a place that grows for ever. The second has more steps enabled, and then ends.
  const net = plainNet([1, 0, 0, 0, 0], [move(0, 1), [[1], [1, 2]], move(0, 3), move(3, 4), move(3, 4)]);
  expect(await verifyPnml(net, { reduce: true, maxStates: 1000 })).toMatchObject({ complete: true, deadlock: true });
});

test.each([
  [{ maxStates: 20_000 }, /limit of 20,000 states/],
  [{ maxBytes: 2 ** 20 }, /memory limit of 1 MiB/],
  [{ signal: AbortSignal.abort() }, /^It was interrupted/],
])('a reduced search proves nothing if it is stopped, case %#', async (options, limit) => {
  expect(await verifyPnml(plainNet([1, 0], [[[0], [0, 1]]]), { ...options, reduce: true })).toMatchObject({
    ...{ passed: false, complete: false, deadlock: false, deadMarkings: null, proved: [] },
    limit: expect.stringMatching(limit),
    notProved: expect.arrayContaining(['Whether a deadlock can be reached.']),
  });
});

test.each([
  [{}, [/^No deadlock/, /exact/, /^Every transition/], []],
  [{ liveness: false }, [/^No deadlock/, /exact/], [/always fire again/]],
  [{ maxStates: 3 }, [], [/deadlock/, /tokens/, /always fire again/]],
])('a full search says what it proved, with %o', async (options, proved, notProved) => {
  expect(await verifyPnml(switches(4), options)).toMatchObject({
    proved: proved.map((pattern) => expect.stringMatching(pattern)),
    notProved: notProved.map((pattern) => expect.stringMatching(pattern)),
  });
});

test('a timed search is refused', async () => {
  const refusal = { code: 'input', message: expect.stringMatching(/no delays.*Leave --timed out/) };
  await expect(verifyPnml(voters(1), { timed: true })).rejects.toMatchObject(refusal);
});

test("the command replays a reduced search's trace", async () => {
  const file = scratchFile('voters.pnml', voters(40));
  expect((await petrimesh(['verify', file, '--reduce', '-o', `${file}.json`])).status).toBe(1);
  const { json } = await petrimesh(['simulate', file, '--replay', `${file}.json`, '--json']);
  expect(json.replays).toMatchObject([{ recurs: true, steps: { length: 40 } }]);
});
