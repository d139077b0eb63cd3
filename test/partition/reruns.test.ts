import { net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Random } from '../../libs/sim/random.js';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

const Job = z.object({ id: z.number() });
const [jobs, done] = ['jobs', 'done'].map((name) => place(name, Job));
const work = transition('work')
  .take('job', jobs)
  .effect(async () => {})
  .put({ done }, ({ job }) => ({ done: job }));

function started(count) {
  const driven = new Driven(net('n', { transitions: [work], inputs: [jobs] }));
  driven.put(jobs, ...range(count).map((id) => ({ id })));
  return driven;
}

/** Each effect takes `msOf(id)`, and then ends the process if it is a culprit. Returns how many crashes it took. */
function runToRest(driven, msOf, culprits, random) {
  let crashes = 0;
  for (let ends = new Map(); driven.partition.running.length > 0; ) {
    for (const firing of driven.launched)
      if (!ends.has(firing)) ends.set(firing, driven.now + msOf(firing.binding.job.id));
    const next = Math.min(...driven.launched.map((firing) => ends.get(firing)), driven.partition.nextWake);
    driven.now = Math.max(driven.now, next);
    const due = driven.launched.filter((firing) => ends.get(firing) <= driven.now);
    if (due.some((firing) => culprits.includes(firing.binding.job.id))) {
      expect(++crashes).toBeLessThan(40);
      if (random.chance(0.5)) driven.compact();
      driven.restart();
      ends = new Map();
    } else for (const firing of due) driven.partition.finish(firing, { ok: true }, driven.now);
    driven.step();
  }
  return crashes;
}

test('S9: whatever the effects take, just the ones that end the process become incidents', () => {
  for (let seed = 1; seed <= 60; seed++) {
    const random = new Random(seed);
    const count = random.pick([1, 5, 200]);
    const times = range(count).map(() => random.pick([1, 50, 900, 5000, 30_000]));
    const culprits = [...new Set(range(random.integer(1, 2)).map(() => random.integer(0, count - 1)))];
    const driven = started(count);
    runToRest(driven, (id) => times[id], culprits, random);
    const blamed = driven.incidents.map(({ tokens }) => tokens[0].value.id);
    expect([seed, blamed.sort(), driven.values(done).length]).toEqual([seed, culprits.sort(), count - culprits.length]);
  }
});

test('one quick culprit among a thousand costs four crashes', () => {
  expect(runToRest(started(1000), () => 1, [617], new Random(1))).toBe(4);
});

test('ten thousand slow and harmless effects are all running again half a minute after two crashes', () => {
  const driven = started(10_000);
  for (const _ of range(2)) driven.restart().step();
  expect(driven.launched).toHaveLength(1);
  expect(driven.warnings).toEqual([/10000 firing\(s\) have been interrupted by repeated crashes/]);
  for (const _ of range(30)) driven.wait(1000);
  expect(driven.launched).toHaveLength(10_000);
});

test.each([
  ['clean stops', (driven) => driven.partition.stopCleanly()],
  ['crashes that are far apart', (driven) => driven.wait(3000) && driven.wait(600_000)],
])('%s blame no effect', (_, beforeEnd) => {
  const driven = started(1);
  for (const _ of range(10)) {
    beforeEnd(driven);
    driven.step();
    driven.restart().step();
    expect(driven.launched).toHaveLength(1);
  }
  expect([driven.incidents, driven.warnings]).toEqual([[], []]);
});
