/** Real commands, judged from their own log. Cases that do not disturb each other share a service, which is slow to start. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Workshop } from '../support/applications/databuild.js';
import { isAlive, signal } from '../support/command.js';
import { eventually, range } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const JOBS = {
  a: { concurrency: 20 },
  two: { concurrency: 2 },
  one: { concurrency: 1 },
  day: { batch: { max: 30, wait: '1h' } },
  pair: { batch: { max: 2, wait: '300ms' } },
  retried: { retries: 2 },
  timed: { timeout: '3s' },
  mixed: { batch: { max: 2, wait: '1h' } },
  patient: { retries: 1, backoff: '1h' },
  both: { match: '^a/both' },
};

const PLAN = {
  'a/shared': { needs: ['a/input'], gate: 'shared' },
  'a/raced': { needs: ['raw/raced'], gate: 'raced' },
  ...Object.fromEntries(range(8).map((i) => [`two/${i}`, { takes: 100, gate: 'two' }])),
  'one/0': { gate: 'never' },
  'a/x': { needs: ['a/y', 'raw/never'] },
  'a/y': { needs: ['a/z'] },
  'a/z': { needs: ['a/x'] },
  'a/liar': { misses: ['a/truth'] },
  'a/lost': { needs: ['nowhere'] },
  'a/long': { gate: 'never', child: true, stubborn: true },
  'a/spoilt': { gate: 'spoilt' },
  'retried/late': { needs: ['a/early'], fails: 3 },
  'retried/never': { fails: 9 },
  'a/above': { needs: ['retried/never'] },
  'timed/out': { gate: 'never' },
  'mixed/bad': { fails: 9 },
  'patient/1': { fails: 1 },
  'pair/2': { needs: ['pair/1'] },
  'pair/3': { needs: ['raw/3'] },
  'pair/4': { needs: ['raw/4'] },
  'pair/5': { needs: ['a/between'] },
  'a/between': { needs: ['pair/6'] },
  'a/top': { needs: ['a/left', 'a/right'] },
  'a/left': { needs: ['a/base'] },
  'a/right': { needs: ['a/base'] },
};

const CASES = {
  async 'two wants share a run that misses, and one rerun satisfies both'(shop) {
    const ids = [await shop.want('a/shared'), await shop.want('a/shared')];
    shop.write('shared');
    for (const id of ids) expect(await shop.ended(id)).toMatchObject({ status: 'satisfied', failure: null });
    expect([shop.history('a/shared'), shop.history('a/input')]).toEqual([['miss', 'built'], ['built']]);
  },

  async 'an input turns live between the miss and the wait for it'(shop) {
    const id = await shop.want('a/raced');
    await shop.started('a/raced');
    await shop.publish('raw/raced');
    shop.write('raced');
    expect([(await shop.ended(id)).status, shop.history('a/raced')]).toEqual(['satisfied', ['miss', 'built']]);
  },

  async 'a want that is sent again is the same want'({ api }) {
    const send = (refs) => api.post('/wants', { refs }, { 'idempotency-key': 'once' });
    const answers = [...(await Promise.all([send(['raw/once']), send(['raw/once'])])), await send(['raw/once'])];
    const { wants } = await api.get('/wants?limit=1000');
    const made = wants.filter(({ refs }) => refs[0] === 'raw/once').map(({ id }) => id);
    expect(answers.map(({ body }) => [body.id])).toEqual([made, made, made]);
    expect((await send(['raw/other'])).status).toBe(422);
  },

  async 'a limit holds for the whole cluster'(shop) {
    const id = await shop.want(range(8).map((i) => `two/${i}`));
    const log = () => shop.log().filter(({ refs }) => refs[0].startsWith('two/'));
    await eventually('two had started', () => log().length >= 2);
    shop.write('two');
    await shop.ended(id);
    let open = 0;
    expect(Math.max(...log().map(({ what }) => (what === 'start' ? ++open : --open)))).toBe(2);
  },

  async 'thirty days are one run'(shop) {
    await shop.built('day/2026-01-15..2026-02-13');
    expect(shop.log('start', 'day/2026-02-01').map(({ refs }) => refs.length)).toEqual([30]);
  },

  async 'a cycle fails its wants by name, although one of its refs waits for more'(shop) {
    for (const id of await Promise.all([shop.want('a/y'), shop.want('a/z')])) {
      const { status, failure } = await shop.ended(id);
      expect([status, failure.reason]).toEqual([
        'failed',
        expect.stringMatching(/cycle: (a\/[xyz]) → a\/. → a\/. → \1$/),
      ]);
    }
  },

  async 'a job that keeps missing what is live, or misses what nothing builds, fails'(shop) {
    const [liar, lost] = [await shop.ended(await shop.want('a/liar')), await shop.ended(await shop.want('a/lost'))];
    expect(liar.failure).toMatchObject({
      reason: /keeps reporting a miss of 'a\/truth', which is live/,
      upstream: false,
    });
    expect(shop.history('a/liar')).toEqual(['miss', 'miss', 'miss']);
    expect(lost.failure).toMatchObject({ culprit: 'nowhere', reason: /matches none of the jobs/, upstream: true });
  },

  async 'a want is refused, with the reason'({ api }) {
    for (const [body, detail] of [
      [{ refs: ['a/fine', 'a/both'] }, /^'a\/both' matches the jobs 'a', 'both'/],
      [{ refs: ['other'] }, /^'other' matches none of the jobs 'a', 'two'/],
      [{ refs: ['a/fine'], dataTime: '2020-01-01', ttl: '1d' }, /already past its TTL.*2020-01-02/],
      [{ refs: ['a/2026-02-27..2026-02-30'] }, /no day 2026-02-30/],
      [{ refs: ['a/2026-02-27..a/2026-02-28'] }, /is no range/],
      [{ refs: ['--help'] }, /may not begin with -/],
      [{ refs: ['a/../../x'] }, /\.\. as a part/],
    ])
      expect(await api.post('/wants', body)).toMatchObject({ status: 400, body: { detail } });
    expect(await api.post('/publications', { refs: ['a/fine'] })).toMatchObject({
      status: 400,
      body: { detail: /not external/ },
    });
    expect(await api.get('/ref?name=a/fine')).toMatchObject({ state: 'missing' });
  },

  async "a ref reaches its job as text, and the worker's settings do not"(shop) {
    const refs = ['a/$(touch pwned)', 'a/"; touch pwned; "', 'a/*.> 😀', 'a/__proto__'];
    await shop.built(refs);
    for (const ref of refs)
      expect(shop.log('start', ref)).toEqual([{ what: 'start', refs: [ref], beside: false, pid: expect.any(Number) }]);
    expect(existsSync(join(shop.folder, 'pwned'))).toBe(false);
  },

  async 'a run goes on until its last want is cancelled, and then its whole group is killed'(shop) {
    const [first, second] = [await shop.want('a/long'), await shop.want('a/long')];
    const { pid, child } = await shop.started('a/long');
    expect((await shop.api.send('DELETE', `/wants/${first}`)).body.status).toBe('cancelled');
    await shop.built('a/meanwhile');
    expect([isAlive(pid), isAlive(child)]).toEqual([true, true]);
    await shop.api.send('DELETE', `/wants/${second}`);
    const [run] = await eventually('the run was logged', async () => {
      const { runs } = await shop.api.get('/ref?name=a/long');
      return runs.length > 0 && runs;
    });
    expect([isAlive(pid), isAlive(child)]).toEqual([false, false]);
    expect(await shop.api.get(`/runs/${run.id}`)).toMatchObject({
      outcome: 'cut',
      exitStatus: 'SIGKILL',
      output: 'building a/long\n',
    });
  },

  async 'the result of a run whose ref was tainted meanwhile does not count'(shop) {
    const id = await shop.want('a/spoilt');
    await shop.started('a/spoilt');
    await shop.api.post('/taints', { refs: ['a/spoilt'] });
    shop.write('spoilt');
    expect([(await shop.ended(id)).status, shop.history('a/spoilt')]).toEqual(['satisfied', ['built', 'built']]);
  },

  async 'a miss costs no retry; failures and time-outs end a want, and a later want tries again'(shop) {
    const timed = await shop.want('timed/out');
    await shop.built('retried/late');
    expect(shop.history('retried/late')).toEqual(['miss', 'fail', 'fail', 'built']);
    const { failure } = await shop.ended(await shop.want('a/above'));
    expect(failure).toMatchObject({ culprit: 'retried/never', reason: "Job 'retried' exited with 3", upstream: true });
    expect(await shop.api.get(`/runs/${failure.run}`)).toMatchObject({ exitStatus: 3, output: /out of luck/ });
    await shop.ended(await shop.want('a/above'));
    expect(shop.history('retried/never')).toHaveLength(6);
    expect((await shop.ended(timed)).failure.reason).toBe("Job 'timed' timed out after 3 s");
  },

  async 'a ref that fails its batch fails no other, and a new want cuts a backoff short'(shop) {
    const ids = await Promise.all([shop.want('mixed/good'), shop.want('mixed/bad')]);
    expect(await Promise.all(ids.map(async (id) => (await shop.ended(id)).status))).toEqual(['satisfied', 'failed']);
    const first = await shop.want('patient/1');
    await shop.until(first, ({ waitsFor }) =>
      /failed \(Job 'patient' exited with 3\), and it is tried again at/.test(waitsFor[0].why),
    );
    await shop.built('patient/1');
  },

  async 'a TTL ends a want, and an SLA marks it'(shop) {
    expect(await shop.ended(await shop.want('raw/ttl', { ttl: '300ms', sla: '1h' }))).toMatchObject({
      status: 'expired',
      late: false,
    });
    const id = await shop.want('raw/sla', { dataTime: '2020-01-01', sla: '1d' });
    expect(await shop.api.get(`/wants/${id}`)).toMatchObject({
      status: 'active',
      late: true,
      dueAt: '2020-01-02T00:00:00.000Z',
    });
  },

  async 'a batch that misses one of its own is no cycle, and one that a ref leaves goes on without its needs'(shop) {
    await shop.built(['pair/1', 'pair/2']);
    await shop.built(['pair/5', 'pair/6']);
    const ids = await Promise.all([shop.want('pair/3'), shop.want('pair/4')]);
    await shop.until(ids[0], ({ waitsFor }) => waitsFor[0].state === 'waiting');
    await shop.api.send('DELETE', `/wants/${ids[1]}`);
    await shop.publish('raw/3');
    expect((await shop.ended(ids[0])).status).toBe('satisfied');
  },

  async 'a cascade rebuilds inputs first: when next wanted, or at once for an active want'(shop) {
    const built = () =>
      shop
        .log('built')
        .map(({ refs }) => refs[0])
        .filter((ref) => /^a\/(top|left|right|base)$/.test(ref));
    const taint = async (more) =>
      (await shop.api.post('/taints', { refs: ['a/base'], cascade: true, ...more })).body.refs;
    await shop.built('a/top');
    expect(await taint({ dryRun: true })).toEqual(['a/base', 'a/left', 'a/right', 'a/top']);
    await shop.built('a/top');
    expect(built()).toHaveLength(4);
    await eventually('the want had let go', async () => (await shop.api.values('demands', 'key=a/top')).length === 0);
    await taint();
    expect((await shop.api.get('/ref?name=a/top')).state).toBe('tainted');
    await shop.want(['a/top', 'raw/never']);
    await eventually('it was built again', () => built().length === 8);
    await shop.built('a/top');
    await taint();
    await eventually('it was built at once', () => built().length === 12);
    const side = expect.stringMatching(/left|right/);
    expect(built()).toEqual(range(3).flatMap(() => ['a/base', side, side, 'a/top']));
  },
};

/** 5,000 runs behind a limit hold up no other job, and are dropped with their want. Alone, since it loads the machine. */
async function longQueue(shop) {
  await shop.want('one/0');
  await shop.started('one/0');
  const id = await shop.want(range(5000).map((i) => `one/${i + 1}`));
  await shop.api.until('they were queued', ({ places }) => places.orders >= 5000);
  await shop.built('a/quick');
  await shop.api.send('DELETE', `/wants/${id}`);
  await shop.api.until('they were gone', ({ places }) => places.queued + places.ready === 0);
  expect(shop.log().filter(({ refs }) => refs[0].startsWith('one/'))).toHaveLength(1);
}

describe.each([[[]], [['--partitions', 3]]])('with %j', (flags) => {
  test('every case', FULL, async () => {
    const shop = new Workshop(JOBS, PLAN);
    const service = await shop.serve(...flags);
    const attempt = ([name, play]) =>
      play(shop).then(
        () => [],
        (error) => `${name}: ${error.stack}`,
      );
    expect((await Promise.all(Object.entries(CASES).map(attempt))).flat().join('\n\n')).toBe('');
    await longQueue(shop);
    expect(await shop.api.get('/marking')).toMatchObject({ incidents: 0 });
    const { pid } = await shop.started('one/0');
    const { stderr } = await service.interrupt();
    expect(stderr).toMatch(/Run \S+ for retried\/never failed: Job 'retried' exited with 3/);
    expect(isAlive(pid)).toBe(false);
  });
});

test('a killed worker takes its commands with it, and nothing live is built again', async () => {
  const shop = new Workshop(JOBS, { 'a/top': { needs: ['a/done', 'a/slow'] }, 'a/slow': { gate: 'go', child: true } });
  const command = shop.start('--want', 'a/top', '--partitions', 2);
  const { child } = await shop.started('a/slow');
  await eventually(
    'one input was live',
    async () =>
      (await (await fetch(`${await command.url()}/v1/nets/databuild/ref?name=a/done`)).json()).state === 'live',
  );
  for (const { pid } of command.descendants().filter((each) => / worker /.test(each.command))) signal(pid, 'SIGKILL');
  expect(await shop.started('a/slow', 2)).toMatchObject({ beside: false });
  expect(isAlive(child)).toBe(false);
  shop.write('go');
  expect(await command.ended).toMatchObject({ status: 0 });
  expect(['a/done', 'a/slow', 'a/top'].map((ref) => shop.history(ref))).toEqual([
    ['built'],
    ['built'],
    ['miss', 'built'],
  ]);
});

test('a command that has outlived its worker and the orphan killer is killed before its rerun', FULL, async () => {
  const shop = new Workshop(JOBS, { 'a/slow': { gate: 'go' } });
  const first = shop.start('--want', 'a/slow');
  const { pid } = await shop.started('a/slow');
  signal(first.descendants().find(({ command }) => command.includes('orphan-killer.js')).pid, 'SIGKILL');
  signal(first.child.pid, 'SIGKILL');
  await first.ended;
  expect(isAlive(pid)).toBe(true);
  const second = shop.start('--want', 'a/slow');
  expect(await shop.started('a/slow', 2)).toMatchObject({ beside: false });
  shop.write('go');
  expect(await second.ended).toMatchObject({ status: 0 });
});
