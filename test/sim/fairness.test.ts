/** S14 under load that never ends, in virtual time: no partition's work is starved by another's. */
import { after, net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Router } from '../../libs/partition/routing/router.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';

const Job = z.object({ key: z.number(), to: z.number() });
const [jobs, accounts, timers] = ['jobs', 'accounts', 'timers'].map((name) => place(name, Job, { key: 'key' }));
const pool = place('pool', Job);
const idle = async () => {};
const at = (key, to = key) => ({ key, to });

/** Keys that the given partition of `count` owns. */
function keysOf(partition, count) {
  const router = new Router(
    firstTable(
      'n',
      range(count).map((i) => ({ name: `n${i + 1}`, id: '' })),
    ),
  );
  return range(400).filter((key) => router.ownerOf(key).name === `n${partition}`);
}
const [[near], [far, far2]] = [keysOf(1, 2), keysOf(2, 2)];

/** Starts the net, and counts the starts of `work` by the key of its first token. */
function launch(count, transitions, initial) {
  const starts = new Map();
  const cluster = new SimCluster({
    ...{ random: new Random(1), limits: DEFAULT_LIMITS, latencyMs: 1, skewMs: 0, restartMs: 1, stepBudget: 1000 },
    ...{ recordBytes: 1e6, inboxEnvelopes: 1e6 },
    effects: (_, clock) => (firing, _context, done) => clock.after(10, () => done(firing, { ok: true })),
    observe(_, { is, transition, bound }) {
      if (is !== 'start' || transition.name !== 'work') return;
      const { key } = bound[0].value;
      starts.set(key, (starts.get(key) ?? 0) + 1);
    },
    committed() {},
  });
  const { partitions } = cluster.deploy(modelOf(net('n', { transitions, initial })), count);
  return {
    cluster,
    partitions,
    /** The starts by key in the next so many seconds. */
    async during(seconds) {
      starts.clear();
      await cluster.time.runUntil(() => cluster.failure, seconds * 1000);
      expect(cluster.failure).toBeUndefined();
      return (key) => starts.get(key) ?? 0;
    },
  };
}

const work = transition('work').take('job', jobs);
const account = (options = {}) => work.take('account', accounts, { on: { key: 'job.to' }, ...options });
const putBack = (draft, change = (token) => token) =>
  draft.put({ job: jobs, account: accounts }, ({ job, account }) => ({ job, account: change(account) }));

test.each([1, 2])('a pool of just %i serves eight partitions that each need all of it', async (size) => {
  const keys = range(8).map((i) => keysOf(i + 1, 8)[0]);
  const using = work
    .take('all', pool, { count: size })
    .effect(idle)
    .put({ job: jobs, a: pool, ...(size > 1 && { b: pool }) }, ({ job, all: [a, b] }) => ({ job, a, ...(b && { b }) }));
  const run = launch(
    8,
    [using],
    [
      tokens(
        jobs,
        keys.map((key) => at(key)),
      ),
      tokens(
        pool,
        range(size).map((i) => at(i)),
      ),
    ],
  );
  await run.during(2);
  expect(Math.min(...keys.map(await run.during(20)))).toBeGreaterThan(20);
});

test('a busy pool costs far less than a message a firing, and spreads out from one partition', async () => {
  const keys = [1, 2, 3].map((partition) => keysOf(partition, 3).slice(0, 30));
  const fill = transition('fill')
    .take('seed', accounts)
    .put({ token: pool }, ({ seed }) => ({ token: seed }));
  const using = work
    .take('token', pool)
    .effect(idle)
    .put({ job: jobs, token: pool }, (binding) => ({ ...binding }));
  const run = launch(
    3,
    [fill, using],
    [
      tokens(
        jobs,
        keys.flat().map((key) => at(key)),
      ),
      tokens(
        accounts,
        range(30).map(() => at(keys[0][0])),
      ),
    ],
  );
  await run.during(1);
  const messages = () =>
    [...run.cluster.counters].reduce((sum, [what, count]) => sum + (what.startsWith("'") ? count : 0), 0);
  const before = messages();
  const starts = await run.during(5);
  const shares = keys.map((own) => own.reduce((sum, key) => sum + starts(key), 0));
  expect(Math.min(...shares)).toBeGreaterThan(Math.max(...shares) / 2);
  expect(messages() - before).toBeLessThan((shares[0] + shares[1] + shares[2]) / 10);
});

test.each([
  ['in constant use at home', putBack(account().effect(idle))],
  ['and the borrower is at its concurrency', putBack(account().effect(idle, { concurrency: 1 }))],
  ['and always delayed', putBack(account({ early: true }).effect(idle), (token) => after('1m', token))],
])("another key's token is lent although it is %s", async (_, working) => {
  const run = launch(
    2,
    [working],
    [tokens(jobs, [at(near), at(far, near), at(far2)]), tokens(accounts, [at(near), at(far2)])],
  );
  await run.during(2);
  expect(Math.min(...[near, far, far2].map(await run.during(10)))).toBeGreaterThan(10);
});

test('a full place is shared between a producer beside it and one elsewhere', async () => {
  const queue = place('queue', Job, { key: 'key', capacity: 5 });
  const make = work.put({ job: jobs, item: queue }, ({ job }) => ({
    job: job.key === far ? after(5, job) : job,
    item: at(near),
  }));
  const use = transition('use')
    .take('item', queue)
    .effect(idle, { concurrency: 1 })
    .put({}, () => ({}));
  const run = launch(2, [make, use], [tokens(jobs, [at(near), at(far)])]);
  await run.during(2);
  expect(Math.min(...[near, far].map(await run.during(10)))).toBeGreaterThan(50);
});

test('a transition that back pressure holds for good does not keep another from a pool that they share', async () => {
  const full = place('full', Job, { key: 'key', capacity: 1 });
  const back = ({ job, token }) => ({ job, token });
  const held = transition('held').take('job', accounts).take('token', pool).put({ job: full, token: pool }, back);
  const block = transition('block')
    .take('job', timers)
    .put({ job: full }, ({ job }) => ({ job }));
  const using = work.take('token', pool).effect(idle).put({ job: jobs, token: pool }, back);
  const run = launch(
    2,
    [held, block, using],
    [
      tokens(jobs, [at(near), after(3000, at(far))]),
      tokens(accounts, [at(far)]),
      tokens(timers, [after(50, at(far))]),
      tokens(pool, [at(0)]),
    ],
  );
  await run.during(4);
  expect((await run.during(5))(far)).toBeGreaterThan(10);
});

test("a pool's tokens are drawn from elsewhere although the consumer's own partition never runs out", async () => {
  const make = transition('make')
    .take('job', jobs)
    .put({ job: jobs, item: pool }, ({ job }) => ({ job: after(8, job), item: job }));
  const use = transition('work').take('item', pool).take('user', accounts).effect(idle);
  const run = launch(
    2,
    [make, use.put({ user: accounts }, ({ user }) => ({ user }))],
    [tokens(jobs, [at(near), at(far)]), tokens(accounts, [at(near)])],
  );
  await run.during(2);
  expect(Math.min(...[near, far].map(await run.during(20)))).toBeGreaterThan(100);
});

test('a holder that goes silent delays local work once, not once for each of its tokens', async () => {
  const remote = keysOf(1, 2).slice(0, 20);
  const go = place('go', Job, { key: 'key' });
  const working = account()
    .read('go', go)
    .effect(idle, { concurrency: 1 })
    .put({}, () => ({}));
  const run = launch(
    2,
    [working],
    [
      tokens(jobs, [...remote.map((key) => at(far, key)), at(far2)]),
      tokens(
        accounts,
        [...remote, far2].map((key) => at(key)),
      ),
      // Until then the borrower gathers copies, and can claim none.
      tokens(go, [after(900, at(far)), after(1000, at(far2))]),
    ],
  );
  await run.cluster.time.runUntil(() => run.cluster.counters.get("'offer'") === 20, 800);
  await run.cluster.time.runUntil(() => false, 100);
  run.cluster.freeze(run.partitions[0], 3_600_000);
  expect((await run.during(5))(far2)).toBe(1);
});
