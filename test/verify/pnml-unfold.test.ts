import { verifyPnml } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { readPnml } from '../../libs/verify/pnml/read.js';
import { unfold } from '../../libs/verify/pnml/unfold.js';
import { Command } from '../support/command.js';
import { range, scratchFile } from '../support/scratch.js';
import { plainNet, randomSymmetricNet, tableNet, wideNet } from './pnml-nets.js';

/** By brute force: the bindings that pass their guards, and those of them whose tokens can all be supplied. */
function bindingsOf({ places, transitions }) {
  const all = transitions.flatMap(({ terms, guard, arcs }, transition) =>
    terms.variables
      .reduce((heads, { sort }) => heads.flatMap((head) => range(sort.size).map((colour) => [...head, colour])), [[]])
      .filter((colouring) => guard.every(({ term }) => term.of(colouring)))
      .map((colouring) => {
        const tokens = (taken) =>
          arcs
            .filter(({ takes }) => takes === taken)
            .flatMap(({ place, bag }) => [...bag(colouring).keys()].map((colour) => `${place.name} ${colour}`));
        return { name: `${transition}: ${colouring}`, takes: tokens(true), puts: tokens(false) };
      }),
  );
  const tokens = new Set(
    places.flatMap(({ name, initial }) => [...initial.keys()].map((colour) => `${name} ${colour}`)),
  );
  for (;;) {
    const before = tokens.size;
    const possible = all.filter(({ takes }) => takes.every((token) => tokens.has(token)));
    for (const token of possible.flatMap(({ puts }) => puts)) tokens.add(token);
    if (tokens.size === before) return [all, possible].map((some) => some.map(({ name }) => name));
  }
}

test('unfolding keeps each binding that could fire, once, and none that a guard refuses', () => {
  let leftOut = 0;
  for (const seed of range(1000)) {
    const net = readPnml(randomSymmetricNet(seed));
    const [all, possible] = bindingsOf(net);
    const found = unfold(net).steps.map(({ transition, colouring }) => `${transition}: ${colouring}`);
    const missing = possible.filter((name) => !found.includes(name));
    const wrong = found.filter((name, i) => !all.includes(name) || found.indexOf(name) !== i);
    expect({ seed, missing, wrong }).toEqual({ seed, missing: [], wrong: [] });
    leftOut += all.length - found.length;
  }
  expect(leftOut).toBeGreaterThan(1000);
});

test('variables are bound from a table, and not from their 500 ** 8 colourings', async () => {
  expect(await verifyPnml(tableNet(500, 7), { maxStates: 1000 })).toMatchObject({
    passed: true,
    states: 500,
    edges: 500,
  });
});

test('a small limit on states does not stop a net with more bindings than states', async () => {
  const net = plainNet(
    [1],
    range(20).map(() => [[0], [0]]),
  );
  expect(await verifyPnml(net, { maxStates: 1 })).toMatchObject({ complete: true, edges: 20 });
});

test('the limit on states also bounds the colourings that a guard refuses', async () => {
  expect((await verifyPnml(wideNet(4000, 2, true), { maxStates: 1000 })).limit).toMatch(/10,000,000 tried/);
});

describe.each([false, true])('with reduce: %s, a net that is too large to unfold', (reduce) => {
  const stopped = (limit) => ({
    passed: false,
    complete: false,
    states: 0,
    proved: [],
    limit: expect.stringMatching(limit),
  });

  test.each([
    ['bindings', wideNet(100, 5), { maxStates: 1000 }, /not unfolded. With 'make'.* 100,000 bindings/],
    ['memory', wideNet(100, 5), { maxBytes: 2 ** 22 }, /not unfolded.*memory limit of 4 MiB/],
  ])('stops at the limit on %s', async (_, source, options, limit) => {
    expect(await verifyPnml(source, { ...options, reduce })).toMatchObject(stopped(limit));
  });

  test('shows progress, and heeds a signal', async () => {
    const controller = new AbortController();
    const seen = [];
    const onProgress = (progress) => {
      if (seen.push(progress) === 2) setImmediate(() => controller.abort());
    };
    const report = await verifyPnml(wideNet(100, 5), { reduce, signal: controller.signal, onProgress });
    expect(report).toMatchObject(stopped(/interrupted/));
    expect(seen).toMatchObject([{ phase: 'unfolding' }, { phase: 'unfolding' }]);
    expect(seen[1].states).toBeGreaterThan(seen[0].states);
  });

  test('is not read to its end after a signal, or beyond the memory', async () => {
    // Reading it to the end would give an error.
    const broken = plainNet(range(20_000), []).slice(0, -5);
    expect(await verifyPnml(broken, { reduce, signal: AbortSignal.abort() })).toMatchObject(stopped(/interrupted/));
    expect(await verifyPnml(broken, { reduce, maxBytes: 2 ** 20 })).toMatchObject(stopped(/memory limit/));
  });
});

test('the command shows that it unfolds, and reports on Ctrl-C', async () => {
  const command = new Command(['verify', scratchFile('wide.pnml', wideNet(100, 40, true)), '--json']);
  await command.says(/Unfolding: /);
  const { status, json } = await command.interrupt();
  expect([status, json.complete, json.limit]).toEqual([130, false, 'The net was not unfolded. It was interrupted.']);
});
