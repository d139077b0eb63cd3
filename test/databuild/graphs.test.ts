/**
 * Random graphs on the production engine in virtual time. What each want should come to is worked out by plain recursion.
 *
 * @module-tag full
 */
import { mock, scenario, tokens } from 'petrimesh';
import { simulate } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Jobs } from '../../services/databuild/jobs/jobs.js';
import { databuildParts } from '../../services/databuild/net/net.js';
import { endedWants } from '../../services/databuild/net/places.js';
import { range } from '../support/scratch.js';

const SEEDS = Number(process.env.SEEDS ?? 40);

async function build(needs, wanted, { batch = 1, broken = [], ...options }) {
  const job = {
    name: 'any',
    match: /./,
    concurrency: 3,
    retries: 0,
    timeout: 1e9,
    batch: batch > 1 && { max: batch, wait: 50 },
  };
  const { net, inputs, run, reap } = databuildParts(new Jobs([job], [], ''));
  const [built, ends] = [new Set(), {}];
  const play = ({ run: { refs } }) => {
    const missed = [...new Set(refs.flatMap((ref) => needs[ref]))].filter((ref) => !built.has(ref));
    const outcome = missed.length > 0 ? 'missed' : refs.some((ref) => broken.includes(ref)) ? 'failed' : 'built';
    if (outcome === 'built') for (const ref of refs) built.add(ref);
    const value = { outcome, missed, read: [], text: '', exitStatus: 0, reason: 'broken' };
    return [10, 300].map((takes) => ({ value, takes }));
  };
  const situation = {
    net,
    marking: [
      tokens(
        inputs.requests,
        wanted.map((ref) => ({ id: ref, refs: [ref] })),
      ),
    ],
    mocks: [mock(run, play), mock(reap, () => [{ value: { exitStatus: null, text: '' } }])],
    done: (m) => m.all(endedWants).every((want) => Object.assign(ends, { [want.want]: want })),
  };
  const report = await simulate(
    scenario({}, () => situation),
    options,
  );
  expect(report.violations).toEqual([]);
  return { ends, firings: Object.values(report.firings).reduce((sum, count) => sum + count) };
}

test('a want is satisfied just if no cycle and no broken ref is below it', async () => {
  const seen = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = new Random(seed);
    const refs = range(random.integer(2, 14)).map((i) => `r${i}`);
    const needs = Object.fromEntries(
      refs.map((ref, i) => [ref, refs.filter((_, j) => random.chance(j < i ? 0.25 : 0.03))]),
    );
    const batch = random.pick([1, 3]);
    const broken = refs.filter(() => random.chance(0.05));
    const wanted = refs.filter((_, i) => i === 1 || random.chance(0.5));
    const sound = (ref, above) =>
      !above.includes(ref) && !broken.includes(ref) && needs[ref].every((input) => sound(input, [...above, ref]));
    const { ends } = await build(needs, wanted, { batch, broken, seed, ...(seed % 4 === 0 && { partitions: 3 }) });
    expect(
      wanted.map((ref) => ends[ref]?.status),
      `seed ${seed}`,
    ).toEqual(wanted.map((ref) => (sound(ref, []) ? 'satisfied' : 'failed')));
    for (const { failure } of Object.values(ends)) seen.add(failure?.reason.slice(0, 6));
  }
  expect(seen).toEqual(new Set([undefined, 'broken', 'Refs n']));
});

test('a cycle that is longer than a probe remembers is found, from outside it too', async () => {
  const needs = Object.fromEntries(range(120).map((i) => [`r${i}`, [`r${i < 119 ? i + 1 : 20}`]]));
  const { ends } = await build(needs, ['r0', 'r70'], {});
  expect([ends.r0.failure.reason, ends.r70.status]).toEqual([
    expect.stringMatching(/cycle: (r\d+) → … → .* → \1$/),
    'failed',
  ]);
});

test('a chain whose every link is wanted costs in proportion to its length', async () => {
  const cost = async (length) => {
    const needs = Object.fromEntries(range(length).map((i) => [`r${i}`, i > 0 ? [`r${i - 1}`] : []]));
    return (await build(needs, Object.keys(needs), {})).firings / length;
  };
  expect(await cost(400)).toBeLessThan(1.5 * (await cost(50)));
});
