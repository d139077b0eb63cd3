/** On generated nets: a reduced search gives the verdicts of a full one, and what passes also ends well in the simulator. */
import { replay, simulate, verify } from 'petrimesh/verify';
import { expect, test, vi } from 'vitest';
import { LabelledGraph } from '../../libs/verify/reduce/labelled-graph.js';
import { LikeStates } from '../../libs/verify/reduce/like-states.js';
import { ReducedSpace } from '../../libs/verify/reduce/reduced-space.js';
import { StubbornSets } from '../../libs/verify/reduce/stubborn.js';
import { ring } from '../nets/bank.js';
import { crawl } from '../nets/scheduler.js';
import { range } from '../support/scratch.js';
import { FULL, LONG } from '../support/tiers.js';
import { smallScenario } from './small-nets.js';

const SEEDS = Number(process.env.SEEDS ?? 2000);
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);

/** Undefined for a net with too many states. */
async function fullReport(subject) {
  const stop = new AbortController();
  const onProgress = ({ phase }) => phase === 'random walks' && stop.abort();
  const report = await verify(subject, { maxStates: 1500, signal: stop.signal, onProgress });
  return report.complete ? report : undefined;
}

/** Once a reduced search has found a loop with no way out, it looks for no other. */
function verdictOf({ violations }) {
  const names = violations.map(({ name }) => name).sort();
  return violations.some(({ kind }) => kind === 'endless')
    ? names.filter((name) => name !== 'leads').join()
    : names.join();
}

/** Returns the first disagreement, and counts in `seen` what was compared. */
async function firstDisagreement(seeds, seen = { nets: 0, passed: 0, smaller: 0, symmetric: 0 }) {
  for (const seed of seeds) {
    const { subject, text } = smallScenario(seed, seed % 3 === 0 ? 0.5 : 0);
    const full = await fullReport(subject);
    if (!full) continue;
    const reduced = await verify(subject, { reduce: true });
    if (verdictOf(full) !== verdictOf(reduced))
      return `Seed ${seed}: '${verdictOf(full)}', and reduced '${verdictOf(reduced)}'\n${text}`;
    for (const each of reduced.violations)
      if (!(await replay(subject, each)).recurs) return `Seed ${seed}: '${each.name}' does not replay\n${text}`;
    seen.nets++;
    seen.passed += full.passed;
    seen.smaller += reduced.states < full.states;
    seen.symmetric += reduced.reductions.some((each) => each.startsWith('Symmetry'));
  }
  return undefined;
}

const seedsFrom = (first, count) => range(count).map((i) => first + i);

async function expectAgreement(seeds) {
  const seen = { nets: 0, passed: 0, smaller: 0, symmetric: 0 };
  expect(await firstDisagreement(seeds, seen)).toBeUndefined();
  expect(Math.min(...Object.values(seen)), JSON.stringify(seen)).toBeGreaterThan(seeds.length / 10);
}

test('reduced and full searches agree on a hundred nets', () => expectAgreement(seedsFrom(100_001, 100)));
test('and on hundreds', LONG, () => expectAgreement(seedsFrom(200_001, 500)));
test('and on thousands', { ...LONG, timeout: 3_600_000 }, () => expectAgreement(seedsFrom(FIRST_SEED, SEEDS)));

// Each begins shortly before a seed that shows it, to save time.
test.each([
  [
    'stubborn sets forget what could enable a disabled event',
    640,
    () => vi.spyOn(StubbornSets.prototype, 'enablersOf').mockReturnValue({ events: [] }),
  ],
  [
    'a loop may put other steps off for ever',
    1570,
    () => vi.spyOn(ReducedSpace.prototype, 'isWhole', 'get').mockReturnValue(true),
  ],
  [
    'symmetry is blind to what events need',
    1,
    () => {
      const { link } = LabelledGraph.prototype;
      vi.spyOn(LabelledGraph.prototype, 'link').mockImplementation(function (from, label, to) {
        if (!['needs', 'removes'].includes(label)) link.call(this, from, label, to);
      });
    },
  ],
  [
    'invariants are taken to be symmetric',
    1260,
    () => vi.spyOn(LikeStates.prototype, 'agree').mockReturnValue(undefined),
  ],
])('the comparison notices when %s', FULL, async (_, firstSeed, plant) => {
  plant();
  expect(await firstDisagreement(seedsFrom(firstSeed, 3000)).catch(String)).toMatch(
    /^Seed|A renamed step does not exist/,
  );
});

async function expectPassesToEnd(seeds) {
  const seen = { passed: 0, 'passed with a loop': 0, 'never ending': 0 };
  for (const seed of seeds) {
    const { subject, text, hasEnd } = smallScenario(seed, 0.8);
    const report = hasEnd && (await fullReport(subject));
    if (!report) continue;
    seen['never ending'] += report.violations.some(({ kind }) => kind === 'endless');
    if (!report.passed) continue;
    seen.passed++;
    seen['passed with a loop'] += report.cyclic;
    for (const options of [{ seed: 1 }, { seed: 2 }, ...(report.cyclic ? [{ partitions: 3 }] : [])]) {
      const { status, violations } = await simulate(subject, { ...options, maxFirings: 100_000 });
      expect([status, violations], `Seed ${seed}, ${JSON.stringify(options)}: ${status}\n${text}`).toEqual([
        'finished',
        [],
      ]);
    }
  }
  expect(Math.min(...Object.values(seen)), JSON.stringify(seen)).toBeGreaterThan(seeds.length / 50);
}

test('what passes ends properly in the simulator, and keeps its invariants', () =>
  expectPassesToEnd(seedsFrom(100_001, 100)));
test('and so do hundreds', FULL, () => expectPassesToEnd(seedsFrom(200_001, 500)));
test('and so do thousands', { ...LONG, timeout: 3_600_000 }, () => expectPassesToEnd(seedsFrom(FIRST_SEED, SEEDS)));

test('like domains, targets and proxies are found by themselves, and a figure that is lost is null', async () => {
  expect(await verify(crawl, { reduce: true, set: { domains: 3, targets: 6 } })).toMatchObject({
    ...{ passed: true, bounds: null, deadMarkings: null, deadTransitions: null, live: null, cyclic: null },
    // The domains in any order, each domain's two targets, and the two proxies.
    reductions: [expect.any(String), expect.stringContaining(`up to ${6 * 2 ** 3 * 2} `)],
  });
});

test('a ring of 30 accounts is searched for deadlock', async () => {
  const alone = { ...ring, build: (params) => ({ ...ring.build(params), invariants: {} }) };
  expect(await verify(alone, { reduce: true, set: { n: 30 } })).toMatchObject({ passed: true });
});
