/** `npm run bench:cluster`: how fast keys move, and what that costs those that stay. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { netFile } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range } from '../support/scratch.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const PULSE = netFile('pulse');
const BATCH = 20_000;

const megabytes = ({ child }) => Math.round(Number(execFileSync('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024);

async function filled(partitions, count, keyOf) {
  const { url } = await ownNats();
  const workers = await startWorkers(PULSE, url, partitions);
  const api = (await startGateway(url))('pulse');
  for (const batch of range(count / BATCH)) {
    const items = range(BATCH).map((i) => batch * BATCH + i);
    const tokens = items.map((n) => ({ key: keyOf(n), url: `https://${keyOf(n)}/page/${n}` }));
    await eventually('a put landed', async () => (await api.put('backlog', tokens, `put ${batch}`)).status === 200);
  }
  const since = Date.now() + 5000;
  await api.put(
    'pulses',
    range(40).map((i) => ({ key: `pulse-${i}`, since, last: 0, longestMs: 0 })),
  );
  await sleep(since - Date.now() + 3000);
  return { url, workers, api };
}

/** Times the move that `begin` starts, and returns the longest silences of the pulses. */
async function timed(api, begin, meanwhile = () => {}) {
  const pulses = async () => (await api.get('/places/pulses/tokens')).tokens;
  const longest = (tokens) => Math.round(Math.max(0, ...tokens.map(({ value }) => value.longestMs)));
  const before = await pulses();
  const { epoch } = await api.get('/partitions');
  await begin();
  let began = 0;
  for (let view = { epoch }; view.epoch === epoch || view.moving; await sleep(100)) {
    const asked = performance.now();
    view = await api.get('/partitions');
    if (view.epoch > epoch) began ||= asked;
    meanwhile();
  }
  const seconds = Number(((performance.now() - began) / 1000).toFixed(2));
  await sleep(500);
  const stayed = ({ value, partition }) =>
    before.some((old) => old.value.key === value.key && old.partition === partition);
  const after = await pulses();
  expect(after).toHaveLength(40);
  return {
    seconds,
    'longest silence before, ms': longest(before),
    'of keys that stay, ms': longest(after.filter(stayed)),
    'of keys that move, ms': longest(after.filter((token) => !stayed(token))),
  };
}

test('a fourth partition joins three that hold 600,000 keys of one token each', async () => {
  const keys = 600_000;
  const { url, api } = await filled(['a', 'b', 'c'], keys, (n) => `host-${n}.test`);
  const move = await timed(api, () => startWorker(PULSE, url, 'd'));
  const { places, partitions } = await api.get('/marking');
  const moved = partitions.d.places.backlog;
  console.table({ 'share moved': moved / keys, 'keys/s': Math.round(moved / move.seconds), ...move });
  expect(places.backlog).toBe(keys);
});

test('one key with a million tokens is pinned to another partition', { timeout: 600_000 }, async () => {
  const tokens = 1_000_000;
  const { workers, api } = await filled(['a', 'b'], tokens, () => 'hot.test');
  const [from, to] = (await api.get('/marking')).partitions.a.places.backlog > 0 ? [0, 1] : [1, 0];
  const before = workers.map(megabytes);
  let most = before;
  const move = await timed(
    api,
    () => api.send('PUT', '/pins?key=hot.test', { partition: 'ab'[to] }),
    () => {
      most = workers.map((worker, i) => Math.max(most[i], megabytes(worker)));
    },
  );
  console.table({
    'tokens/s': Math.round(tokens / move.seconds),
    ...move,
    'old owner before, MB': before[from],
    'old owner at most, MB': most[from],
    'new owner at most, MB': most[to],
  });
  expect((await api.get('/marking')).partitions['ab'[to]].places.backlog).toBe(tokens);
});
