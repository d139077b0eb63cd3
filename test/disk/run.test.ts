/** Disk places on SQLite, through `run()`, with a cache of about a hundred tokens. */

import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, migration, net, place, transition } from 'petrimesh';
import { run } from 'petrimesh/run';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { SqliteOrderedStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { openSqliteStore } from '../../libs/backends/sqlite/sqlite-store.js';
import { Marking } from '../../libs/engine/marking.js';
import { PieceWriter } from '../../libs/runtime/disk/pieces.js';
import { eventually, range, scratch } from '../support/scratch.js';

const Job = z.object({ queue: z.string(), n: z.number() });
const LIMITS = { diskCacheBytes: 40_000, snapshotBytes: 20_000 };
const jobsFrom = (first, count, queue = 'a') => range(count).map((i) => ({ queue, n: first + i }));

function queue({ colour = Job, migrations = undefined, guard = () => true, ...options } = {}) {
  const jobs = place('jobs', colour, { key: 'queue', disk: true, ...options });
  const slots = place('slots', z.object({ queue: z.string() }), { key: 'queue' });
  const done = place('done', colour, { archive: true });
  const work = transition('work')
    .take('job', jobs)
    .guard('it is wanted', ({ job }) => guard(job))
    .take('slot', slots)
    .put({ done }, ({ job }) => ({ done: job }));
  return {
    jobs,
    slots,
    done,
    net: net('n', { transitions: [work], inputs: [jobs, slots], migrations: migrations?.(jobs) }),
  };
}

async function start(data, { net, jobs, slots, done } = queue(), limits = {}) {
  const warnings = [];
  const log = {
    info() {},
    warn: (_, message) => warnings.push(message),
    error: (_, message) => warnings.push(message),
  };
  const running = await run(net, { data, log, limits: { ...LIMITS, ...limits } });
  onTestFinished(() => running.stop());
  return {
    ...running,
    warnings,
    waiting: (key) => running.values(jobs, { key }),
    add: (tokens, options) => running.put(jobs, tokens, options),
    async fill(tokens) {
      for (let at = 0; at < tokens.length; at += 100) await running.put(jobs, tokens.slice(at, at + 100));
    },
    /** Lets so many jobs be done, and returns all that have been. */
    async work(count, queue = 'a') {
      await running.put(slots, Array(count).fill({ queue }));
      await running.settled();
      return running.values(done);
    },
  };
}

async function filled(tokens, version = queue()) {
  const data = scratch();
  const running = await start(data, version);
  await running.fill(tokens);
  await running.stop();
  return data;
}

test('a place holds far more than the memory limit allows, and the same net without disk is told to use it', async () => {
  const limits = { memoryBytes: 300_000 };
  const jobs = jobsFrom(0, 5000);
  const running = await start(scratch(), queue(), limits);
  await running.fill(jobs);
  expect(await running.waiting()).toEqual(jobs);
  expect(await running.work(500)).toEqual(jobs.slice(0, 500));
  expect(running.warnings).toEqual([]);
  const inMemory = await start(scratch(), queue({ disk: false }), limits);
  await expect(inMemory.fill(jobs)).rejects.toThrow(/`disk: true`/);
});

test('a restart reads few of the tokens, and a guard that refuses the whole head causes no stall', async () => {
  const data = await filled(jobsFrom(0, 3000));
  const loads = vi.spyOn(Marking.prototype, 'load');
  const same = await start(data);
  expect(await same.work(1)).toEqual(jobsFrom(0, 1));
  expect(loads.mock.calls.length).toBeLessThan(300);
  await same.stop();
  const picky = await start(data, queue({ guard: ({ n }) => n >= 2990 }));
  expect((await picky.work(2)).slice(1)).toEqual(jobsFrom(2990, 2));
});

test('tokens that a guard has refused are asked again under new code', async () => {
  const data = await filled(jobsFrom(0, 1000), queue({ guard: () => false }));
  expect(await (await start(data)).work(1000)).toHaveLength(1000);
});

test("one key's tokens are listed from among many, and delays end on time after a restart", async () => {
  const data = await filled([
    after(1500, { queue: 'late', n: 1 }),
    ...range(2000).map((n) => ({ queue: `q${n % 500}`, n })),
  ]);
  const running = await start(data);
  expect((await running.waiting('q7')).map(({ n }) => n)).toEqual([7, 507, 1007, 1507]);
  expect(await running.work(1, 'late')).toEqual([{ queue: 'late', n: 1 }]);
});

test('disk can be turned on and off, and a new order takes effect, with no migration', async () => {
  const jobs = jobsFrom(0, 1000);
  const data = await filled(jobs, queue({ disk: false }));
  for (const [i, disk] of [true, false, true, false, false, true].entries()) {
    const running = await start(data, queue({ disk }));
    await running.fill(jobsFrom(1000 + 200 * i, 200));
    expect(await running.work(100)).toEqual(jobs.slice(0, 100 * (i + 1)));
    expect(await running.waiting()).toEqual(jobsFrom(100 * (i + 1), 1100 + 100 * i));
    await running.stop();
  }
  const reversed = await start(data, queue({ order: { by: 'n', direction: 'desc' } }));
  expect((await reversed.work(1)).at(-1)).toEqual({ queue: 'a', n: 2199 });
});

test('code is refused if tokens on disk would not fit its memory, or its colour', async () => {
  const data = await filled(jobsFrom(0, 3000));
  await expect(start(data, queue({ disk: false }), { memoryBytes: 300_000 })).rejects.toThrow(/from disk into memory/);
  await expect(start(data, queue({ colour: Job.extend({ n: z.number().max(2000) }) }))).rejects.toThrow(
    /does not fit 999 stored/,
  );
  expect(await (await start(data)).waiting()).toHaveLength(3000);
});

test('a migration converts more than fits in memory, in order, and goes on after a stop', async () => {
  const data = await filled(jobsFrom(0, 6000));
  const migrations = (jobs) => [migration('jobs', jobs, ({ queue, n }) => (n % 2 === 0 ? { queue, n: n / 2 } : null))];
  const limits = { memoryBytes: 2_000_000 };
  const first = await start(data, queue({ version: 2, migrations }), limits);
  await expect(first.add(jobsFrom(-1, 1))).rejects.toThrow(/is migrating/);
  await first.stop();
  await expect(start(data, queue({ version: 2 }))).rejects.toThrow(/has \d+ token\(s\) to go/);
  const second = await start(data, queue({ version: 2, migrations }), limits);
  expect((await second.settled()).places.jobs).toBe(3000);
  await second.stop();
  expect(await (await start(data, queue({ version: 2 }))).waiting()).toEqual(jobsFrom(0, 3000));
});

test.each([
  ['lost', (file) => rmSync(file)],
  ['overwritten', (file) => writeFileSync(file, 'something else'.repeat(1000))],
  [
    'changed in a token',
    (file) => writeFileSync(file, readFileSync(file, 'latin1').replaceAll('needle', 'noodle'), 'latin1'),
  ],
])('a local copy that is %s is rebuilt', async (_, harm) => {
  const jobs = [{ queue: 'needle', n: 0 }, ...jobsFrom(0, 2000)];
  const data = await filled(jobs);
  const files = readdirSync(join(data, 'disk')).filter((name) => /\.db(-wal)?$/.test(name));
  for (const name of files) harm(join(data, 'disk', name));
  const running = await start(data);
  expect(await eventually('it could list them', () => running.waiting().catch(() => {}))).toEqual(jobs);
});

test('what checkpoints write follows what has changed, and the store gives the room back', async () => {
  const appends = vi.spyOn(PieceWriter.prototype, 'append');
  const written = () => appends.mock.calls.splice(0).reduce((sum, [payload]) => sum + payload.length, 0);
  const data = scratch();
  const running = await start(data);
  await running.fill(jobsFrom(0, 5000, 'idle'));
  const forAll = written();
  const churn = async (rounds) => {
    for (const _ of range(rounds)) {
      await running.fill(jobsFrom(0, 250));
      await running.work(250);
    }
  };
  await churn(2);
  expect(written()).toBeLessThan(forAll / 4);
  await churn(80);
  expect(written()).toBeLessThan(4 * 3 * forAll);
  await running.stop();
  const store = openSqliteStore(data);
  let kept = 0;
  for (
    let page = await store.snapshots.read(1);
    page.length > 0;
    page = await store.snapshots.read(page.at(-1).sequence + 1)
  )
    for (const { record } of page) kept += record.length;
  store.close();
  expect(kept).toBeLessThan(4 * forAll);
  rmSync(join(data, 'disk'), { recursive: true });
  expect(await (await start(data)).waiting()).toEqual(jobsFrom(0, 5000, 'idle'));
});

test('idempotency keys go to disk even where no place does, and are recognised after a restart without the copy', async () => {
  const [data, inMemory] = [scratch(), queue({ disk: false, unique: ['n'] })];
  const first = await start(data, inMemory, { memoryBytes: 300_000 });
  for (const i of range(1500)) await first.add(jobsFrom(i % 2, 1), { idempotencyKey: `key ${i}` });
  await first.work(2);
  await first.stop();
  rmSync(join(data, 'disk'), { recursive: true });
  const second = await start(data, inMemory);
  for (const i of [0, 701, 1499]) await second.add(jobsFrom(i % 2, 1), { idempotencyKey: `key ${i}` });
  expect(await second.waiting()).toEqual([]);
  await expect(second.add(jobsFrom(5, 1), { idempotencyKey: 'key 3' })).rejects.toThrow(/used for other tokens/);
});

test('a net with no disk place runs on where its idempotency keys have no disk', async () => {
  const data = scratch();
  writeFileSync(join(data, 'disk'), '');
  const running = await start(data, queue({ disk: false }));
  for (const i of [...range(200), 0]) await running.add(jobsFrom(i, 1), { idempotencyKey: `key ${i}` });
  expect(await running.waiting()).toHaveLength(200);
  expect(running.warnings).toEqual([expect.stringMatching(/Cannot write the local copy .* keys stay in memory/)]);
});

test('large tokens are read a few at a time', async () => {
  const colour = Job.extend({ text: z.string() });
  const jobs = jobsFrom(0, 40).map((job) => ({ ...job, text: 'x'.repeat(2 ** 20) }));
  const data = scratch();
  const first = await start(data, queue({ colour }));
  for (const job of jobs) await first.add([job]);
  await first.stop();
  const scans = vi.spyOn(SqliteOrderedStore.prototype, 'scan');
  expect((await (await start(data, queue({ colour }))).work(1)).map(({ n }) => n)).toEqual([0]);
  const largeRows = scans.mock.results.map(({ value }) => value.filter(([, bytes]) => bytes.length > 2 ** 20).length);
  expect(Math.max(...largeRows)).toBe(16);
});

test('a small net makes no local copy', async () => {
  expect(existsSync(join(await filled(jobsFrom(0, 3)), 'disk'))).toBe(false);
});
