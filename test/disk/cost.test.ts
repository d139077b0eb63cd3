/** What ordinary nets read from disk must not grow with their backlog. Reads are counted, and nothing is timed. */
import { after, net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

const BACKLOG = 5000;
const Job = z.object({ tenant: z.string(), user: z.number() });
const jobs = place('jobs', Job, { key: 'tenant', disk: true });
const slots = place('slots', z.object({ tenant: z.string() }), { key: 'tenant' });
const locks = place('locks', Job, { key: 'tenant' });
const job = (user = 0) => ({ tenant: 'a', user });
const SLOT = { tenant: 'a' };

class Counted extends Driven {
  /** The most that one step has read. */
  most = 0;

  constructor(transitions, outputs = []) {
    const inputs = [jobs, slots, locks];
    super(net('n', { transitions, inputs, outputs }), { hasDisk: true, limits: { diskCacheBytes: 256_000 } });
  }

  get pager() {
    return this.partition.parts.engine.pager;
  }

  settle() {
    do {
      const { cost } = this.pager;
      this.step(256);
      this.most = Math.max(this.most, this.pager.cost - cost);
    } while (this.partition.busy);
  }

  fill(tokenOf, delayMs = 0) {
    const place = this.model.placeOf(jobs).id;
    for (let at = 0; at < BACKLOG; at += 250) {
      this.ask({ is: 'put', place, tokens: range(250).map((i) => tokenOf(at + i)), delays: Array(250).fill(delayMs) });
      this.compact();
      this.settle();
    }
  }

  give(place, ...tokens) {
    this.ask({ is: 'put', place: this.model.placeOf(place).id, tokens }, 0);
    this.settle();
  }

  costOf(work) {
    const { cost } = this.pager;
    work();
    return this.pager.cost - cost;
  }

  finishOldest(count) {
    for (const _ of range(count)) {
      this.finish(this.launched[0], undefined, 0);
      this.settle();
    }
  }
}

const working = (draft) => draft.effect(async () => {}).put({ slot: slots }, ({ slot }) => ({ slot }));
const jobFirst = working(transition('work').take('job', jobs).take('slot', slots));
const slotFirst = working(transition('work').take('slot', slots).take('job', jobs));

test("one user's blocked backlog is not read whenever the tenant's slot returns", () => {
  const work = transition('work')
    .take('job', jobs)
    .take('slot', slots)
    .take('lock', locks, { on: { user: 'job.user' } })
    .effect(async () => {})
    .put({ slot: slots, lock: locks }, ({ slot, lock }) => ({ slot, lock }));
  const driven = new Counted([work]);
  driven.fill((i) => job(i < BACKLOG - 250 ? 0 : 1));
  driven.give(locks, job(0), job(1));
  driven.give(slots, SLOT, SLOT);
  expect(driven.costOf(() => driven.finishOldest(6))).toBeLessThan(BACKLOG);
  expect(driven.launched.map(({ binding }) => binding.job.user).sort()).toEqual([0, 1]);
});

test.each([
  ['first', jobFirst],
  ['later', slotFirst],
])('delayed tokens at a %s arc are passed over once, and a few in each step', (_, work) => {
  const driven = new Counted([work]);
  driven.fill(() => job(), 1e6);
  driven.restart();
  driven.give(slots, SLOT);
  expect(driven.most).toBeLessThan(BACKLOG / 2);
  const fireOne = () => {
    driven.give(jobs, job(1));
    driven.finishOldest(1);
  };
  fireOne();
  expect(driven.costOf(() => range(5).map(fireOne))).toBeLessThan(200);
});

test('a transition fires while many delays end in a place that it does not use', () => {
  const other = transition('other')
    .take('lock', locks)
    .effect(async () => {})
    .put({}, () => ({}));
  const driven = new Counted([jobFirst, other]);
  driven.fill(() => job(), 1000);
  driven.now += 1000;
  driven.put(locks, job());
  expect([driven.pager.behind, driven.launched.length]).toEqual([true, 1]);
});

test('an `unless` on a queue that drains does not read what has been removed again', () => {
  const close = transition('close')
    .take('lock', locks)
    .unless(jobs)
    .put({}, () => ({}));
  const driven = new Counted([slotFirst, close]);
  driven.fill(() => job());
  driven.restart();
  driven.give(locks, job());
  driven.give(slots, SLOT);
  expect(driven.costOf(() => driven.finishOldest(500))).toBeLessThan(500 * 100);
});

test('a claim reads nothing if every token is delayed', () => {
  const later = transition('later')
    .take('slot', slots)
    .put({ job: jobs }, () => ({ job: after(1, job()) }));
  const driven = new Counted([later], [jobs]);
  driven.fill(() => job(), 1e6);
  const claim = () => driven.ask({ is: 'claim', place: driven.model.placeOf(jobs).id, count: 1, ms: 1000 });
  expect(driven.costOf(() => expect(claim().values).toEqual([]))).toBe(0);
});
