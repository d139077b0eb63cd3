import { many, net, place, tokens, transition } from 'petrimesh';
import { check } from 'petrimesh/verify';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { demo } from '../../services/scraper/net/scenario.js';
import bank from '../nets/bank.js';
import scheduler from '../nets/scheduler.js';
import { range } from '../support/scratch.js';

const [Job, Slot] = [z.object({ job: z.number() }), z.object({ slot: z.number() })];
const [jobs, held, done] = [place('jobs', Job), place('held', Job), place('done', Job, { archive: true })];
const [slots, benched] = [place('slots', Slot), place('benched', z.object({ slot: z.number() }), { archive: true })];
const unused = () => ({});
const checked = (...transitions) =>
  check(net('n', { transitions, inputs: [jobs], initial: [tokens(slots, [{ slot: 1 }])] }));
const warned = (...transitions) => checked(...transitions).warnings.map(({ kind, place }) => `${kind} ${place}`);

test('the example nets: invariants in words, and each join with its index', () => {
  expect(check(scheduler)).toMatchObject({
    warnings: [],
    invariants: [
      {},
      { text: "available_proxies + running scrape_target is constant, but for outside puts to 'available_proxies'" },
    ],
  });
  expect(check(bank).joins).toMatchObject([
    { arc: 'payer', on: ['id = order.from'], index: ['id'], crossesPartitions: false },
    { arc: 'payee', on: ['id = order.to'], index: ['id'], crossesPartitions: true },
  ]);
  expect(check(demo).warnings).toEqual([]);
});

test('an invariant has weights, and leaves out a place whose counts only the data can tell', () => {
  const acquire = (count) =>
    transition('acquire').take('job', jobs).take('slots', slots, { count }).put({ held }, unused);
  const release = (count) =>
    transition('release')
      .take('job', held)
      .put({ slots: many(slots, count) }, unused);
  const texts = (...transitions) => checked(...transitions).invariants.map(({ text }) => text);
  expect(texts(acquire(2), release(2))).toEqual(['slots + 2 × held is constant']);
  expect(texts(acquire(2), release(1))).toEqual([]);
  expect(texts(acquire(2), release(undefined))).toEqual([]);
  expect(texts(acquire({ max: 2, wait: 1 }), release(2))).toEqual([]);
});

test('a net with exponentially many invariants lists some, and says so', () => {
  const pairs = range(16).map((i) => ['x', 'y'].map((side) => place(side + i, Job)));
  const transitions = pairs.map(([x, y], i) => {
    const [nextX, nextY] = pairs[(i + 1) % 16];
    return transition(`t${i}`).take('x', x).take('y', y).put({ nextX, nextY }, unused);
  });
  const { invariants, allInvariants } = check(net('n', { transitions }));
  expect([allInvariants, invariants.length]).toEqual([false, 500]);
});

test('a resource that one outcome drops is a leak; work that is retried, or a resource passed on, is not', () => {
  for (const use of [
    transition('t').take('job', jobs).take('slot', slots),
    transition('t').take('slot', slots).take('job', jobs),
  ]) {
    const ok = { done, slots };
    expect(warned(use.branch({ ok, retry: { jobs } }, unused))).toEqual(['leak slots']);
    expect(warned(use.branch({ ok, fail: { done } }, unused))).toEqual(['leak slots']);
    expect(warned(use.branch({ ok, retry: { jobs, slots } }, unused))).toEqual([]);
    expect(warned(use.branch({ ok, bench: { jobs, benched } }, unused))).toEqual([]);
  }
  const both = transition('t').take('job', jobs).take('a', slots).take('b', slots);
  expect(warned(both.branch({ ok: { a: slots, b: slots }, fail: { a: slots } }, unused))).toEqual(['leak slots']);
});

test('so is one that a later transition never sends on its way back', () => {
  const used = place('used', Job);
  const acquire = transition('acquire').take('slot', slots).take('job', jobs).put({ held }, unused);
  const release = transition('release').take('job', used).put({ slots, done }, unused);
  const warnedOf = (outcomes) =>
    warned(
      acquire,
      transition('use')
        .take('job', held)
        .branch({ ok: { used }, ...outcomes }, unused),
      release,
    );
  expect(warnedOf({ fail: { done } })).toEqual(['leak slots']);
  expect(warnedOf({ fail: {}, retry: { jobs } })).toEqual(['leak slots']);
  expect(warnedOf({ fail: { done, slots }, retry: { jobs, slots }, bench: { benched } })).toEqual([]);
});

test('places that are never filled, also for want of another, and never drained', () => {
  const [lost, seen] = [place('lost', Job), place('seen', Job, { unique: ['job'] })];
  const starved = transition('starved').take('x', lost).put({ done }, unused);
  const fill = transition('fill').take('job', jobs).put({ held, seen }, unused);
  const { warnings } = checked(starved, fill);
  expect(warnings.map(({ kind, place }) => `${kind} ${place}`)).toEqual([
    'never filled lost',
    'never filled done',
    'never drained held',
  ]);
  expect(warnings[0].message).toMatch(/so 'starved' can never fire/);
});
