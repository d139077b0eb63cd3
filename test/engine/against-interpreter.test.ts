import assert from 'node:assert/strict';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Driven } from '../support/driven.js';
import { generateNets, generateToken } from '../support/reference/generate.js';
import { describeNote, noteOf, Referee } from '../support/reference/referee.js';
import { sweepAsFor } from '../support/reference/sweeping.js';
import { FULL, LONG } from '../support/tiers.js';

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 2000);
const DISK_SEEDS = Number(process.env.SEEDS ?? 200);

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();

/** The enabled bindings' transitions that neither `concurrency` nor back pressure holds. */
function startable(referee, now) {
  const runningOf = (transition) => [...referee.net.running.values()].filter((each) => each.transition === transition);
  return referee
    .enabled(now)
    .map(({ transition }) => transition)
    .filter((each) => !referee.net.isHeldBack(each) && !(runningOf(each).length >= each.effect?.concurrency));
}

/** S15: no startable transition has a higher priority, and no enabled binding has a better first token. */
function checkChoice(referee, note) {
  const { net } = referee;
  const choices = startable(referee, note.now);
  const transition = choices.find(({ id }) => id === note.transition);
  assert.ok(transition, 'it started although it was not enabled, or was held back');
  assert.equal(
    transition.priority,
    Math.max(...choices.map((each) => each.priority)),
    'a higher priority was passed over',
  );
  const [first] = transition.inputs;
  if (first.count !== undefined) return;
  const rank = ({ value }) => (first.order ? value[first.order.by] * (first.order.direction === 'desc' ? -1 : 1) : 0);
  const only = (token) => (arc) => (arc === first ? [token] : net.present(arc.place));
  const fires = (token) => [...net.bindings(transition, note.now, only(token))].some((binding) => !binding.fault);
  const best = net
    .present(first.place)
    .sort((a, b) => rank(a) - rank(b))
    .find(fires);
  assert.deepEqual(note.bound[0].value, best.value, 'a better first token was passed over');
}

function checkMarking(driven, referee) {
  for (const { id } of driven.model.places.filter((place) => !place.archive)) {
    const { tokens } = driven.ask({ is: 'tokens', place: id, from: 0, limit: Infinity }, 0);
    const stateOf = ({ locked, at }) => (locked ? 'locked' : at > driven.now ? 'delayed' : 'available');
    const expected = referee.net.present(id).map((token) => [token.value, stateOf(token)]);
    assert.deepEqual(sorted(tokens.map(({ value, state }) => [value, state])), sorted(expected));
  }
}

function play(seed, history, seen, hasDisk) {
  sweepAsFor(seed);
  const random = new Random(seed);
  const { nets, owners, keys, text } = hasDisk
    ? generateNets(random, 1, random.pick([6, 12]), 0.7)
    : generateNets(random);
  history.push(...text);
  const referee = new Referee(nets);
  const observer = (happening, now) => {
    const note = noteOf(happening, now);
    history.push(`${now}: ${describeNote(note)}`);
    seen.add(note.result?.error?.kind ?? note.is);
    if (note.is === 'start') checkChoice(referee, note);
    referee.follow(note);
  };
  // Its restarts are no effect's doing, so no firing is put on probation for them.
  const limits = { crashesPerFiring: 1000, ...(hasDisk && { diskCacheBytes: random.pick([1, 1, 700, 2000]) }) };
  const driven = new Driven(nets[0], { observer, limits, hasDisk });
  let checkpoint: Generator | undefined;
  for (let puts = 6; ; ) {
    while (hasDisk && random.chance(0.8)) {
      checkpoint ??= driven.checkpoint(random.chance(0.3));
      if (checkpoint.next().done) checkpoint = undefined;
    }
    driven.step(random.pick([1, 3, 1000]));
    if (driven.partition.parts.engine.pager?.places.some(({ absent }) => absent > 0)) seen.add('tokens only on disk');
    assert.ok(history.push('step') < 20_000, 'it never came to rest');
    const { partition, launched } = driven;
    if (!partition.busy)
      assert.deepEqual(
        startable(referee, driven.now).map(({ name }) => name),
        [],
        'a binding was missed',
      );
    if (random.chance(0.2)) checkMarking(driven, referee);
    const idle = !partition.busy && driven.launched.length === 0 && partition.nextWake === Infinity;
    if (idle && puts === 0) break;
    if (puts > 0 && random.chance(0.2)) {
      puts--;
      const tokens = Array.from({ length: random.integer(1, 3) }, () => generateToken(random, keys));
      const place = driven.model.placeOf(random.pick(owners[0].inputs)).id;
      partition.ask({ is: 'put', place, tokens }, () => {}, driven.now);
    } else if (random.chance(0.04)) {
      if (random.chance(0.5) && !hasDisk) driven.compact();
      const losesCopy = hasDisk && random.chance(0.3);
      history.push(`restart${losesCopy ? ' without the local copy' : ''}${checkpoint ? ' during a checkpoint' : ''}`);
      seen.add(history.at(-1));
      checkpoint = undefined;
      driven.restart(undefined, { losesCopy });
    } else if (launched.length > 0 && random.chance(0.7)) {
      partition.finish(random.pick(launched), { ok: true, value: random.integer(0, 2) }, driven.now);
    } else driven.now += random.pick([1, 5, 30, 200]);
  }
  // Asking may start a search that takes several steps.
  for (let asked = 0; hasDisk && asked < 1000 && driven.status === 'running'; ) asked++;
  referee.checkAtRest(driven.status);
  seen.add(driven.status);
  checkMarking(driven, referee);
  assert.deepEqual(sorted(driven.archived), sorted(referee.net.archived));
}

function playAll(first, count, hasDisk = false) {
  const seen = new Set();
  for (let seed = first; seed < first + count; seed++) {
    const history = [];
    try {
      play(seed, history, seen, hasDisk);
    } catch (error) {
      error.message = `FIRST_SEED=${seed} SEEDS=1\n${history.filter((line) => line !== 'step').join('\n')}\n${error.message}`;
      throw error;
    }
  }
  return seen;
}

test('on generated nets the engine fires only what the interpreter allows, in order, and misses nothing', () => {
  expect([...playAll(1e6, 300)]).toContain('finished');
});

test('it does so with places on disk and a cache of a few tokens', () => {
  const reached = ['tokens only on disk', 'restart without the local copy', 'restart during a checkpoint'];
  expect([...playAll(2e6, 200, true)]).toEqual(expect.arrayContaining(reached));
});

test.each([
  ['a batch fires when its wait ends, though it joins no earlier arc', 294],
  ['two searches that fail do not wake each other by loading tokens', 426],
])('on disk, %s', (_, seed) => {
  expect([...playAll(seed, 1, true)]).toContain('tokens only on disk');
});

test(`with places on disk it does so on ${DISK_SEEDS} more`, FULL, () => {
  expect([...playAll(FIRST_SEED, DISK_SEEDS, true)]).toContain('tokens only on disk');
});

test(`it does so on ${SEEDS} more, which reach every rare case`, LONG, () => {
  const seen = playAll(FIRST_SEED, SEEDS);
  const rare = ['fault', 'incident', 'timeout', 'cancelled', 'interrupted', 'stuck', 'finished'];
  if (SEEDS >= 1000) expect([...seen]).toEqual(expect.arrayContaining(rare));
});
