/** Waiting for tokens and replies, and parts among real processes. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'petrimesh/client';
import { run } from 'petrimesh/run';
import { expect, onTestFinished, test, vi } from 'vitest';
import { pageWhenAny } from '../../libs/admin/client/waiting.js';
import { Partition } from '../../libs/partition/partition.js';
import { SimProcess } from '../../libs/sim/sim-process.js';
import { answers, counterWith, latest, questions } from '../nets/counter.js';
import { Api } from '../support/api.js';
import { hasBrowser, openPage } from '../support/browser.js';
import { Command, netFile, petrimesh, signal } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';
import { FULL } from '../support/tiers.js';
import { mostWithin } from './support.js';

const BY_ID = { reply: answers, on: 'id' };

async function embedded(options = {}) {
  const running = await run(counterWith({}), options);
  onTestFinished(() => running.stop());
  return running;
}

async function served(...flags) {
  const command = new Command(['run', netFile('counter'), '--port', 0, ...flags]);
  const url = await command.url();
  return Object.assign(new Api(url, 'counter'), { command, remote: connect(counterWith({}), { url }) });
}

test.each([
  ['an archive', answers],
  ['a place', latest],
])('a request gets its reply from %s, and the same one again', async (_, reply) => {
  const running = await embedded({ data: scratch() });
  const ask = (id) => running.request(questions, { id, failures: 1 }, { reply, on: 'id' });
  const [first, twin, other] = await Promise.all([ask(1), ask(1), ask(2)]);
  expect([first, twin, await ask(1), other.id]).toEqual([
    expect.objectContaining({ id: 1, tries: 2 }),
    first,
    first,
    2,
  ]);
  expect(await running.values(reply)).toHaveLength(2);
  await expect(running.request(questions, { id: 1 }, { reply, on: 'id' })).rejects.toMatchObject({ code: 'conflict' });
  await expect(running.request(questions, { id: 3 }, { reply, on: 'nothing' })).rejects.toThrow("'nothing' is not one");
});

test('10,000 waiting callers are one request to the partition; a time-out and a stop end them', async () => {
  const running = await embedded();
  const ask = vi.spyOn(Partition.prototype, 'ask');
  await running.pause();
  const replies = Promise.all(range(10_000).map((id) => running.request(questions, { id }, BY_ID)));
  await eventually('all were put', async () => (await running.marking()).places.questions === 10_000);
  await expect(running.request(questions, { id: -1 }, { ...BY_ID, timeout: 50 })).rejects.toThrow(
    'The request is stored',
  );
  const others = ask.mock.calls.filter(([{ is }]) => is !== 'put' && is !== 'report');
  expect(others.length).toBeLessThan(100);
  await running.resume();
  expect((await replies).map(({ id }) => id)).toEqual(range(10_000));

  await running.pause();
  const cutOff = expect(running.request(questions, { id: -2 }, BY_ID)).rejects.toMatchObject({ code: 'unavailable' });
  await running.stop();
  await cutOff;
});

test('run() has claims', async () => {
  const running = await embedded();
  await running.request(questions, { id: 1 }, BY_ID);
  const claim = await running.claim(latest);
  expect([claim.tokens.length, await running.claim(latest)]).toEqual([1, undefined]);
  await claim.confirm();
  expect(await running.values(latest, { wait: 10 })).toEqual([]);
});

test('on three workers: a listing waits, requests outlast a kill and a move, and the rate limit holds', async () => {
  const api = await served('--partitions', 3, '--data', scratch(), '--set', 'limit=20');
  const waiting = ['answers', 'latest'].map((place) => api.get(`/places/${place}/tokens?where=id=7&wait=3m`));
  expect(await api.get('/places/answers/tokens?key=7&wait=100ms')).toEqual({ tokens: [], next: null, missing: [] });
  expect((await api.call('/places/answers/tokens?wait=1h')).body.detail).toMatch(/at most 4m/);
  const ask = (id) => api.remote.request(questions, { id, tenant: `t${id % 4}` }, { ...BY_ID, timeout: '3m' });
  const replies = await Promise.all(range(100).map(ask));
  expect(replies.map(({ id }) => id)).toEqual(range(100));
  expect(
    mostWithin(
      replies.map(({ began }) => ({ at: began })),
      500,
    ),
  ).toBeLessThanOrEqual(20);
  for (const page of await Promise.all(waiting)) expect(page.tokens).toMatchObject([{ value: replies[7] }]);

  await api.remote.pause();
  const later = Promise.all(range(40).map((id) => ask(100 + id)));
  await api.until('all were put', ({ places }) => places.questions === 40);
  signal((await api.get('/partitions')).partitions[1].pid, 'SIGKILL');
  expect((await petrimesh(['partitions', 'add', 'p4', '--url', api.gateway])).status).toBe(0);
  await api.settled(4);
  await api.remote.resume();
  expect((await later).map(({ id }) => id - 100)).toEqual(range(40));
  expect(await api.remote.values(answers, { key: 139, wait: '1s' })).toHaveLength(1);
});

test('a backup keeps a firing that waits for another try, with its count and its key', FULL, async () => {
  const first = await served('--partitions', 2, '--data', scratch(), '--set', 'backoffMs=4000');
  await first.put(
    'questions',
    range(6).map((id) => ({ id, failures: 1 })),
  );
  await first.until('all had failed', ({ places }) => places['answer.retry.waiting'] === 6);
  await first.remote.pause();
  const { firings } = await first.get('/firings');
  expect(firings).toMatchObject(range(6).map(() => ({ attempt: 2, waiting: true })));
  const [file, data] = [join(scratch(), 'backup'), join(scratch(), 'data')];
  expect((await petrimesh(['backup', file, '--url', first.gateway])).status).toBe(0);
  expect((await petrimesh(['restore', file, '--data', data])).status).toBe(0);
  const second = await served('--data', data);
  await second.remote.resume();
  await second.rest();
  expect((await second.values('answers')).map(({ key, tries }) => [key, tries]).sort()).toEqual(
    firings.map(({ id }) => [id, 2]).sort(),
  );
});

test.runIf(hasBrowser)('the dashboard shows a subnet as one box that opens and closes', async () => {
  const { page, errors } = await openPage((await served()).gateway);
  const names = () => page.locator('.node').evaluateAll((nodes) => nodes.map((node) => node.dataset.name).sort());
  await page.locator('.node.subnet[data-name=rate]').waitFor();
  const closed = await names();
  expect(closed).toEqual(['answer', 'answer.retry', 'answers', 'latest', 'questions', 'rate', 'slots']);
  await page.locator('.node.subnet[data-name=rate]').click();
  await page.locator('.node.place[data-name="rate.changes"]').waitFor();
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/subnets.png` });
  await page.getByRole('button', { name: 'Close rate' }).click();
  await page.locator('.node.subnet[data-name=rate]').waitFor();
  expect([await names(), errors]).toEqual([closed, []]);
});

test('a silent partition does not hold up a wait for a token that another has', async () => {
  const simulated = new Simulated(
    counterWith({}),
    3,
    {},
    {
      effects: (_, clock) => (firing, _context, end) =>
        clock.soon(() => end(firing, { ok: true, value: { id: 1, tries: 1, began: 0, key: '' } })),
    },
  );
  const { cluster } = simulated;
  await simulated.run(async (client) => {
    await simulated.rest();
    await client.put('questions', [{ id: 1 }]);
    await simulated.rest();
    const [{ partition }] = (await client.page('latest')).tokens;
    cluster.freeze(
      cluster.members.find(({ name }) => name !== partition),
      60_000,
    );
    const began = cluster.time.now;
    const { tokens } = await pageWhenAny(
      client,
      'latest',
      { partition },
      { clock: new SimProcess(cluster.time, 0), ms: 10_000 },
    );
    expect([tokens.length, cluster.time.now - began < 1000]).toEqual([1, true]);
  });
});

test('simulate --from starts with the parts that running firings hold given back', FULL, async () => {
  const api = await served('--data', scratch());
  await api.put(
    'questions',
    range(60).map((id) => ({ id, hangs: true })),
  );
  await api.until('the semaphore was full', ({ running }) => running === 50);
  // A copy outside any project, which gets the command's own parts.
  const file = scratchFile('counter.ts', readFileSync(netFile('counter')));
  const { json } = await petrimesh(['simulate', file, '--scenario', 'quick', '--from', api.gateway, '--json']);
  expect(json).toMatchObject({ status: 'finished', violations: [], firings: { answer: 60 } });
});
