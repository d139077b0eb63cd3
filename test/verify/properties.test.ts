import { many, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { check, replay, verify } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { modelOf } from '../../libs/net/net.js';
import { Random } from '../../libs/sim/random.js';
import { Graph } from '../../libs/verify/search/graph.js';
import { Trial } from '../sim/trial.js';
import { generateNets, KEYS } from '../support/reference/generate.js';
import { range } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';

const SEEDS = Number(process.env.SEEDS ?? 800);
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const LIMITS = { maxStates: 2000, liveness: false };

function withoutWalks() {
  const stop = new AbortController();
  return { ...LIMITS, signal: stop.signal, onProgress: ({ phase }) => phase !== 'search' && stop.abort() };
}

/** A generated net whose every state the verifier can reach, with its effects mocked as the cluster simulator's. */
async function* smallNets() {
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const random = new Random(seed);
    const generated = generateNets(random, random.pick([1, 1, 2]), 3);
    const transitions = generated.whole.parts.flatMap((part) => part.transitions);
    const mocks = transitions
      .filter(({ effect }) => effect)
      .map((each) => mock(each, () => range(3).map((value) => ({ value }))));
    const subject = (invariants = {}) => scenario({}, () => ({ net: generated.whole, mocks, invariants }));
    const used = modelOf(generated.whole).places.map(({ ownName }) => ownName);
    const places = generated.owners
      .flatMap((owner) => [...owner.places, owner.archive])
      .filter(({ name }) => used.includes(name));
    let transit = false;
    const look = (m) => {
      const away = places.some((each) => !each.options.archive && m.all(each).length > m.in(each).length);
      transit ||= away && transitions.every((each) => m.running(each).length === 0);
      return true;
    };
    const report = await verify(subject({ look }), withoutWalks());
    // Transit is rare among them, so every net that has any is used.
    if (report.complete && report.states > 1 && (transit || seed % 8 === 0))
      yield { ...generated, seed, subject, report, transitions, places };
  }
}

test(
  'every marking that the cluster simulator comes to rest in is one that the verifier reached, by a trace that replays',
  LONG,
  async () => {
    const text = (values) =>
      values
        .map(({ k, g, n }) => JSON.stringify([k, g, n]))
        .sort()
        .join();
    const seen = { nets: 0, 'with several ends': 0, 'with transit': 0, 'with effects': 0 };
    for await (const { seed, nets, keys, subject, report, transitions, places } of smallNets()) {
      const trial = new Trial(seed, () => ({ deployed: nets, keys, pinnable: KEYS, text: [], puts: 0 }));
      const { net: last, incidents } = await trial.run();
      const restOf = ({ name }) =>
        [...last.tokens, ...last.archived].filter(({ place }) => place.endsWith(`\n${name}`));
      const rest = places.map((place) => restOf(place).map(({ value }) => value));
      const differs = (m) =>
        transitions.some((each) => m.running(each).length > 0) ||
        places.some((place, i) => text(m[incidents > 0 ? 'all' : 'in'](place)) !== text(rest[i]));
      // Reading the archives makes more states.
      const { violations } = await verify(subject({ differs }), { ...LIMITS, maxStates: 500_000 });
      expect(
        violations.map(({ name }) => name),
        `seed ${seed}`,
      ).toContain('differs');
      for (const violation of violations)
        expect((await replay(subject({ differs }), violation)).recurs, `seed ${seed}`).toBe(true);
      seen.nets++;
      seen['with several ends'] += report.deadMarkings > 1;
      seen['with transit'] += violations.some(({ trace }) => trace.some(({ is }) => is === 'deliver'));
      seen['with effects'] += violations.some(({ trace }) => trace.some(({ is }) => is === 'finish'));
    }
    if (SEEDS >= 800)
      expect(
        Object.values(seen).every((count) => count >= 3),
        JSON.stringify(seen),
      ).toBe(true);
  },
);

test("check's invariants hold in every state, and it finds the one that a net was built round", async () => {
  const Dot = z.object({});
  for (const seed of range(200)) {
    const random = new Random(seed);
    const places = range(random.integer(2, 5)).map((i) => ({
      place: place(`p${i}`, Dot),
      weight: random.integer(i === 0 ? 1 : 0, 2),
    }));
    const some = () => places.flatMap((each) => (random.chance(0.5) ? { ...each, count: random.integer(1, 2) } : []));
    const worth = (arcs) => arcs.reduce((sum, { weight, count }) => sum + weight * count, 0);
    const transitions = range(3).map((i) => {
      const takes = i === 0 ? [{ ...places[0], count: 1 }] : some();
      const outcome = () =>
        range(50)
          .map(some)
          .find((puts) => worth(puts) === worth(takes)) ?? takes;
      const outcomes = [outcome(), outcome()];
      const arcs = (puts, of) => Object.fromEntries(puts.map((each) => [each.place.name, of(each)]));
      const taking = takes.reduce(
        (draft, { place, count }) => draft.take(place.name, place, { count }),
        transition(`t${i}`),
      );
      return (random.chance(0.5) ? taking.effect(async () => {}) : taking).branch(
        { ...outcomes.map((puts) => arcs(puts, ({ place, count }) => many(place, count))) },
        (_, { result, to }) => {
          const chosen = Number(result?.ok ?? 0);
          return to[chosen](arcs(outcomes[chosen], ({ count }) => range(count).map(() => ({}))));
        },
      );
    });
    const whole = net('n', { transitions, initial: places.map(({ place }) => tokens(place, [{}, {}])) });
    const countOf = (m, name) => {
      const found = places.find(({ place }) => place.name === name);
      return (found ? m.in(found.place) : m.running(transitions[name.at(-1)])).length;
    };
    const { invariants } = check(whole);
    const holds = invariants.map(({ text, weights }) => {
      const sums = new Set();
      return [
        text,
        (m) =>
          sums.add(Object.entries(weights).reduce((sum, [name, weight]) => sum + weight * countOf(m, name), 0)).size ===
          1,
      ];
    });
    const mocks = transitions.filter(({ effect }) => effect).map((each) => mock(each, () => [{ value: undefined }]));
    const subject = scenario({}, () => ({ net: whole, mocks, invariants: Object.fromEntries(holds) }));
    const { violations } = await verify(subject, withoutWalks());
    expect(
      violations.filter(({ kind }) => kind !== 'deadlock'),
      `seed ${seed}`,
    ).toEqual([]);
    expect(
      invariants.some(({ weights }) => weights.p0 > 0),
      `seed ${seed}`,
    ).toBe(true);
  }
});

test('components, and where an end can be reached, are what plain reachability says', () => {
  for (const seed of range(500)) {
    const random = new Random(seed);
    const size = random.integer(1, 9);
    const edges = range(size).map(() => range(random.integer(0, 2)).map(() => random.integer(0, size - 1)));
    for (const state of range(size).slice(1)) edges[random.integer(0, state - 1)].push(state);
    const ends = range(size).filter(() => random.chance(0.15));
    const graph = new Graph();
    for (const targets of [...edges, []]) {
      graph.firsts.push(graph.targets.length);
      for (const target of targets) graph.targets.push(target);
    }
    for (const end of ends) graph.ends.push(end);
    const beyond = edges.map((targets) => new Set(targets));
    for (const reached of beyond) for (const state of reached) for (const target of edges[state]) reached.add(target);
    const inBottom = range(size).filter(
      (state) => beyond[state].size > 0 && [...beyond[state]].every((other) => beyond[other].has(state)),
    );

    const { bottoms, dead, canEnd, cyclic } = graph.components();
    expect(bottoms.flatMap((bottom) => [...bottom]).sort()).toEqual(inBottom);
    for (const bottom of bottoms) expect(new Set(bottom)).toEqual(beyond[bottom[0]]);
    expect(dead).toBe(edges.filter(({ length }) => length === 0).length);
    expect([...canEnd]).toEqual(
      range(size).map((state) => Number(ends.some((end) => end === state || beyond[state].has(end)))),
    );
    expect(cyclic).toBe(range(size).some((state) => beyond[state].has(state)));
  }
});
