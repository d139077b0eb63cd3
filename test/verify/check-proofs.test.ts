import { atMost, many, mock, net, ownKey, place, scenario, tokens, transition } from 'petrimesh';
import { check, verify } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { buildScenario } from '../../libs/net/scenarios/build.js';
import { Random } from '../../libs/sim/random.js';
import { provedByArcs } from '../../libs/verify/check/proofs.js';
import { range } from '../support/scratch.js';

const SEEDS = Number(process.env.SEEDS ?? 300);
const KEYS = [0, 1];
const Item = z.object({ k: z.number(), other: z.number() });
const item = (k) => ({ k, other: 1 - k });

/** Most of its transitions put as many tokens as they take, under their own key. The rest are there to mislead a proof. */
function generate(random) {
  const places = range(random.integer(2, 4)).map((i) =>
    place(`p${i}`, Item, i > 0 && random.chance(0.15) ? {} : { key: 'k', ...(random.chance(0.2) && { unique: [] }) }),
  );
  const keyed = places.filter(({ key }) => key);
  let hasIncidents = false;
  const transitions = range(random.integer(1, 3)).map((i) => {
    const first = random.pick(keyed);
    let draft = transition(`t${i}`)[random.chance(0.9) ? 'take' : 'read']('first', first);
    let taken = 1;
    if (random.chance(0.5)) {
      const second = random.pick(places);
      const remote = second.key && !second.options.unique && random.chance(0.3);
      const count = random.pick([undefined, undefined, 2, { max: 2, wait: 0 }]);
      draft = draft.take('second', second, { count, ...(remote && { on: { k: 'first.other' } }) });
      taken += count === 2 ? 2 : 1;
    }
    if (random.chance(0.7)) draft = draft.effect(async () => {}, random.chance(0.2) ? { retry: { attempts: 2 } } : {});
    const outcome = () =>
      range(taken + random.pick([0, 0, 0, 0, 0, -1, 1])).map(() => {
        const to = random.chance(0.4) ? first : random.pick(places);
        const declared = to.key && random.chance(0.8);
        const strays = random.chance(declared ? 0.05 : 0.6);
        hasIncidents ||= declared && strays;
        const target = declared ? ownKey(to) : to;
        const list = random.pick([undefined, undefined, undefined, undefined, many(target, 1), many(target)]);
        const token = ({ k, other }) => item(strays ? other : k);
        return { arc: list ?? target, of: (bound) => (list ? [token(bound)] : token(bound)) };
      });
    const outcomes = [outcome(), ...(random.chance(0.3) ? [outcome()] : [])];
    return draft.branch(
      { ...outcomes.map((puts) => ({ ...puts.map(({ arc }) => arc) })) },
      ({ first }, { result, to }) => {
        const chosen = result?.ok ? 0 : outcomes.length - 1;
        return to[chosen]({ ...outcomes[chosen].map(({ of }) => of(first)) });
      },
    );
  });
  const initial = places.map((each) =>
    tokens(
      each,
      KEYS.flatMap((k) => range(random.pick([0, 1, 1, 2])).map(() => item(k))),
    ),
  );
  const effectful = transitions.filter(({ effect }) => effect);
  const mocks = effectful.map((each) => mock(each, () => [{ value: undefined }]));
  return { whole: net('n', { transitions, initial }), places, effectful, mocks, hasIncidents };
}

/** One that `check` lists as proved, as a test of a marking. */
function asTest({ weights, atMost: most }, { places, effectful, hasIncidents }) {
  const keysOf = (m, name) => {
    const found = places.find((each) => each.name === name);
    if (found) return m.in(found).map(({ k }) => k);
    return m.running(effectful.find((each) => `running ${each.name}` === name)).map(({ first }) => first.k);
  };
  // An incident, an absorbed token and a wait between tries each hide part of the sum from the marking.
  const hides = (each) =>
    (each.options?.unique || each.effect?.retry) && (weights[each.name] || weights[`running ${each.name}`]);
  const isExact = most === null && !hasIncidents && ![...places, ...effectful].some(hides);
  let first = null;
  return (m) => {
    const sums = KEYS.map((key) =>
      Object.entries(weights).reduce(
        (sum, [name, weight]) => sum + weight * keysOf(m, name).filter((k) => k === key).length,
        0,
      ),
    );
    first ??= sums;
    return sums.every((sum, key) => (isExact ? sum === first[key] : sum <= (most ?? first[key])));
  };
}

test('nothing that is proved from the arcs is broken in a search', async () => {
  const seen = {
    'complete searches': 0,
    'sums for each key': 0,
    'bounds by unique': 0,
    'tight proofs for each key': 0,
    'tight proofs for the net': 0,
  };
  for (const seed of range(SEEDS)) {
    const generated = generate(new Random(seed));
    const { whole, places, effectful, mocks } = generated;
    const bounds = [...places, ...effectful].flatMap((counted) =>
      (places.includes(counted) && !counted.key ? [undefined] : [undefined, 'key']).flatMap((each) =>
        range(6).map((limit) => ({
          name: `${counted.name} ${each} ${limit}`,
          below: `${counted.name} ${each} ${limit - 1}`,
          each,
          holds: atMost(limit, counted, { each }),
        })),
      ),
    );
    const subject = (invariants) =>
      scenario({}, () => ({ net: whole, mocks, invariants: Object.fromEntries(invariants), done: () => true }));
    const entries = (some) => some.map(({ name, holds }) => [name, holds]);
    const proved = provedByArcs(buildScenario(subject(entries(bounds))));
    const least = bounds.filter(({ name, below }) => proved.has(name) && !proved.has(below));
    const sums = check(whole).keyInvariants.filter(({ provided }) => provided.length === 0);

    // Each test only notes what it sees, so that the search goes on past a bound that is rightly unproved.
    const broken = new Set();
    const tests = [
      ...entries(bounds.filter(({ name }) => least.some((each) => each.name === name || each.below === name))),
      ...sums.map((sum) => [sum.text, asTest(sum, generated)]),
    ];
    const look = (m) => {
      for (const [name, holds] of tests) if (!holds(m)) broken.add(name);
      return true;
    };
    const stop = new AbortController();
    const onProgress = ({ phase }) => phase !== 'search' && stop.abort();
    const { complete } = await verify(subject([['look', look]]), {
      maxStates: 1500,
      liveness: false,
      signal: stop.signal,
      onProgress,
    });
    const claims = [...proved.keys(), ...sums.map(({ text }) => text)];
    expect(
      claims.filter((name) => broken.has(name)),
      `seed ${seed}`,
    ).toEqual([]);

    if (!complete) continue;
    seen['complete searches']++;
    for (const { atMost } of sums) seen[atMost ? 'bounds by unique' : 'sums for each key']++;
    for (const { each, below } of least)
      seen[each ? 'tight proofs for each key' : 'tight proofs for the net'] += broken.has(below);
  }
  expect(Object.entries(seen).filter(([, count]) => count < SEEDS / 20)).toEqual([]);
});
