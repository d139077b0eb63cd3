import { check, simulate, verify } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { diamond } from '../../services/databuild/net/scenario.js';
import { FULL } from '../support/tiers.js';

// A run may always fail, time out or be interrupted. `done` asks that every want has ended and no token is astray.
const SOUND = { passed: true, complete: true, doomedStates: 0 };

test.each([
  { cancel: true, taint: 'left' },
  { taint: 'base' },
  { retries: 1 },
  { cancel: true, slow: 'orders recalls returns dealt releases' },
  { slow: 'demands withdrawals' },
  { slow: 'settle drop_stray_answer resume_build' },
])('the diamond, with %j: no ref has two runs at once, and every want can end', async (set) => {
  expect(await verify(diamond, { set })).toMatchObject(SOUND);
});

test.each([
  { graph: '', cancel: true, taint: 'top', slow: 'all' },
  { graph: 'top:base', slow: 'all' },
  { graph: 'top:base', cancel: true, taint: 'base top', slow: 'demands withdrawals awaited' },
  { graph: 'a:a', want: 'a', slow: 'all' },
  { graph: 'a:b b:c c:a', want: 'a c', cancel: true, slow: 'probes deepenings demands' },
  { graph: 'a:x x:b', want: 'a+b', batch: 2, slow: 'pass_probe' },
  { graph: 'b:a', want: 'a+b', batch: 2 },
  { graph: 'a:in b:in', want: 'a b', batch: 2, cancel: true },
])('and with %j', FULL, async (set) => {
  expect(await verify(diamond, { set })).toMatchObject(SOUND);
});

test('the verifier would see a second build of a ref', async () => {
  const careless = {
    ...diamond,
    build(params) {
      const situation = diamond.build(params);
      const [part, ...others] = situation.net.parts;
      const transitions = part.transitions.map((each) =>
        each.name === 'begin_build'
          ? { ...each, inputs: each.inputs.filter(({ place }) => place?.name !== 'building') }
          : each,
      );
      const prompt = situation.prompt.map((each) => transitions[part.transitions.indexOf(each)] ?? each);
      return { ...situation, prompt, net: { ...situation.net, parts: [{ ...part, transitions }, ...others] } };
    },
  };
  const { violations } = await verify(careless, { stopAtFirst: true });
  expect(violations.map(({ name }) => name)).toEqual(['a ref is in one state']);
});

test('on three partitions that fail, the diamond ends soundly', FULL, async () => {
  for (const seed of [1, 2, 3, 4, 5]) {
    const set = { want: 'top left+right top', cancel: true, taint: 'base left top', batch: 2 };
    expect(await simulate(diamond, { set, seed, faults: true })).toMatchObject({ violations: [] });
  }
  expect(check(diamond).warnings).toEqual([]);
});
