/** Orders of events that real commands make slow to arrange. The net runs in this process, and the test ends each run. */
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Refs } from '../../services/databuild/client/refs.js';
import { Wants } from '../../services/databuild/client/wants.js';
import { Jobs } from '../../services/databuild/jobs/jobs.js';
import { Runner } from '../../services/databuild/jobs/runner.js';
import { databuildParts } from '../../services/databuild/net/net.js';
import { startEmbedded } from '../../services/worker/embedded.js';
import { eventually, scratch, silentLog } from '../support/scratch.js';

const JOB = { concurrency: 9, retries: 0, backoff: 0, timeout: 1e9 };
const JOBS = [
  { ...JOB, name: 'a', match: /^a\// },
  { ...JOB, name: 'old', match: /^old\// },
  { ...JOB, name: 'patient', match: /^patient\//, retries: 1, backoff: 1e7 },
  { ...JOB, name: 'pair', match: /^pair\//, batch: { max: 2, wait: 1e7 } },
  { ...JOB, name: 'timed', match: /^timed\//, timeout: 20 },
];

async function start({ jobs = JOBS, data = undefined, log = undefined } = {}) {
  const open = [];
  vi.spyOn(Runner.prototype, 'run').mockImplementation(
    ({ refs }, signal) => new Promise((resolve) => open.push({ refs: refs.join(' '), signal, resolve })),
  );
  const model = modelOf(databuildParts(new Jobs(jobs, [/^raw\//], ''), { log }).net);
  const started = await startEmbedded({ model, limits: limitsWith(undefined), log: silentLog }, data);
  onTestFinished(() => started.stop(0));
  const client = new NetClient(started.backend, model.name);
  const [wants, refs] = [new Wants(client), new Refs(client)];
  /** Resolves to the runs that are open once no more transitions fire. */
  const rest = async () => {
    for (let [before, same] = ['', 0]; same < 3; await new Promise((resolve) => setTimeout(resolve, 1))) {
      const now = JSON.stringify((await client.marking()).firings);
      [before, same] = [now, now === before ? same + 1 : 0];
    }
    return open.filter(({ signal }) => !signal.aborted).map(({ refs }) => refs);
  };
  /** Each step is the refs of a run that must be open, its outcome, and what it misses. */
  const end = async (...steps) => {
    for (const [names, outcome = 'built', ...missed] of steps) {
      expect(await rest()).toContain(names);
      const [{ resolve }] = open.splice(
        open.findLastIndex(({ refs }) => refs === names),
        1,
      );
      resolve({ outcome, missed, read: [], reason: outcome === 'failed' ? 'It broke' : null, exitStatus: 0, text: '' });
    }
    await rest();
  };
  const want = async (...names) => (await wants.make({ refs: names })).id;
  const statusOf = async (id) => (await wants.get(id)).status;
  return { client, wants, refs, open, rest, end, want, statusOf, stop: () => started.stop(0) };
}

describe('a cascade is not lost on a ref that has missed the input', () => {
  const upToSecondRun = async (top) => {
    const build = await start();
    const id = await build.want(top);
    await build.end([top, 'missed', 'a/in'], ['a/in']);
    return { ...build, id, cascade: () => build.refs.taint(['a/in'], { cascade: true }) };
  };

  test('and waits for another', async () => {
    const { end, cascade, rest, statusOf, id } = await upToSecondRun('a/top');
    await end(['a/top', 'missed', 'a/other']);
    expect(await cascade()).toEqual({ refs: ['a/in', 'a/top'], ignored: [] });
    await end(['a/other']);
    expect(await rest()).toEqual(['a/in']);
    await end(['a/in'], ['a/top']);
    expect(await statusOf(id)).toBe('satisfied');
  });

  test('and has failed on it', async () => {
    const { end, cascade, rest, want } = await upToSecondRun('a/top');
    await end(['a/top', 'failed']);
    await cascade();
    await want('a/top');
    expect(await rest()).toEqual(['a/in']);
  });

  test('and waits to be tried again', async () => {
    const { end, cascade, rest } = await upToSecondRun('patient/top');
    await end(['patient/top', 'failed']);
    await cascade();
    expect(await rest()).toEqual(['a/in']);
  });

  test('and is about to fail on it', async () => {
    const { end, cascade, statusOf, id } = await upToSecondRun('a/top');
    await cascade();
    await end(['a/top', 'failed'], ['a/in'], ['a/top']);
    expect(await statusOf(id)).toBe('satisfied');
  });
});

test('a ref waits for a second tainted input, although it waits for a first already', async () => {
  const { want, end, refs, rest } = await start();
  await want('a/top');
  await end(['a/top', 'missed', 'a/one', 'a/two'], ['a/one'], ['a/two'], ['a/top']);
  await refs.taint(['a/one'], { cascade: true });
  await want('a/top');
  expect(await rest()).toEqual(['a/one']);
  await refs.taint(['a/two'], { cascade: true });
  await end(['a/one']);
  expect(await rest()).toEqual(['a/two']);
});

test('the failure of a run whose ref was tainted meanwhile does not count, and the next one does', async () => {
  const { want, end, refs, rest, statusOf } = await start();
  const id = await want('a/1');
  await rest();
  await refs.taint(['a/1'], {});
  await end(['a/1', 'failed'], ['a/1', 'failed']);
  expect(await statusOf(id)).toBe('failed');
});

test('a cascade passes through a ref whose job has gone', async () => {
  const data = scratch();
  const before = await start({ data });
  await before.want('a/top');
  await before.end(['a/top', 'missed', 'old/mid'], ['old/mid', 'missed', 'a/in'], ['a/in'], ['old/mid'], ['a/top']);
  await before.stop();
  const { refs, want, end, statusOf } = await start({ data, jobs: JOBS.slice(0, 1) });
  expect((await refs.taint(['a/in'], { cascade: true })).refs).toEqual(['a/in', 'old/mid', 'a/top']);
  const id = await want('a/top');
  await end(['a/top']);
  expect(await statusOf(id)).toBe('satisfied');
});

test('a cascade makes no ref wait for what another of its batch missed, and was never built', async () => {
  const { want, end, refs, statusOf } = await start();
  await Promise.all([want('pair/1'), want('pair/2')]);
  await end(['pair/1 pair/2', 'missed', 'a/bad'], ['a/bad', 'missed', 'a/in'], ['a/in'], ['a/bad', 'failed']);
  await end(['pair/1'], ['pair/2', 'failed']);
  await refs.taint(['a/in'], { cascade: true });
  const id = await want('pair/1', 'pair/3');
  await end(['pair/1 pair/3']);
  expect(await statusOf(id)).toBe('satisfied');
});

test('a batch goes on for a ref that was let go and is wanted again', async () => {
  const { want, wants, rest, open } = await start();
  const [one, two] = [await want('pair/1'), await want('pair/2')];
  await rest();
  await wants.cancel(one);
  await rest();
  const again = await want('pair/1');
  await rest();
  await wants.cancel(two);
  expect(await rest()).toEqual(['pair/1 pair/2']);
  await wants.cancel(again);
  expect([await rest(), open.length]).toEqual([[], 1]);
});

test.each([
  ['tainted', 'taint', 'publish', 'live'],
  ['live', 'publish', 'taint', 'tainted'],
])('for a ref that is %s, %s and then %s keep their order behind a backlog', async (state, first, second, last) => {
  const { client, refs, rest } = await start();
  await refs.publish(['raw/1']);
  if (state === 'tainted') await rest().then(() => refs.taint(['raw/1'], {}));
  await rest();
  const send = (what) => (what === 'taint' ? refs.taint(['raw/1'], {}) : refs.publish(['raw/1']));
  await client.setPaused({ key: 'raw/1' }, true);
  await send(first);
  const sent = send(second);
  await rest();
  await client.setPaused({ key: 'raw/1' }, false);
  await sent;
  await rest();
  expect((await refs.get('raw/1')).state).toBe(last);
});

test('runs that fail or time out are logged, and no others', async () => {
  const lines = [];
  const { want, end } = await start({ log: { warn: (_, line) => lines.push(line) } });
  await want('a/top');
  await end(['a/top', 'missed', 'a/in'], ['a/in'], ['a/top', 'failed']);
  await want('timed/1');
  await eventually('both were logged', () => lines.length > 1);
  expect(lines).toEqual([/^Run \S+ for a\/top failed: It broke/, /for timed\/1 failed: Job 'timed' timed out/]);
});

test('an error that is published for a live ref is not held against it after a taint', async () => {
  const { refs, want, rest, statusOf } = await start();
  await refs.publish(['raw/1']);
  const id = await want('raw/1', 'raw/never');
  await refs.publish(['raw/1'], 'It was down');
  await refs.taint(['raw/1'], {});
  await rest();
  expect([await statusOf(id), (await refs.get('raw/1')).state]).toEqual(['active', 'tainted']);
});
