/** Balancing, and cancelling a move, as an operator does it. */
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh, signal } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { LONG } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

const FILE = netFile('metronomes');
const beats = (keys, each) => keys.flatMap((key) => range(each).map(() => ({ key })));
const KEYS = range(40).map((i) => `k${i}`);

async function ownersOf(api) {
  const { tokens } = await api.get('/places/beats/tokens?limit=1000');
  return Object.fromEntries(tokens.map(({ value, partition }) => [value.key, partition]));
}

test('balance proposes pins, and makes them only when told to', async () => {
  const api = new Api(
    await new Command(['run', FILE, '--partitions', 2, '--data', scratch(), '--port', 0]).url(),
    'metronomes',
  );
  const command = (...args) => petrimesh(['partitions', ...args, '--url', api.gateway]);
  expect((await command('balance')).stdout).toMatch(/Nothing has fired lately/);
  expect(await command('cancel')).toMatchObject({ status: 2, stderr: expect.stringMatching(/nothing to cancel/) });
  await api.put('beats', beats(KEYS, 1));
  const owners = await ownersOf(api);
  await api.put(
    'beats',
    beats(
      KEYS.filter((key) => owners[key] === 'p1'),
      9,
    ),
  );
  await eventually('the skew showed', async () => (await api.get('/balance')).busiest.now > 1.6);
  expect((await command('balance')).stdout).toMatch(/"k\d+" +p1 +p2 .*With these pins it should have .*--apply/s);
  expect((await api.get('/partitions')).pins).toEqual([]);
  const { moves, moving } = (await command('balance', '--apply', '--json')).json;
  expect([moving, moves.length > 3]).toEqual([false, true]);
  expect(await ownersOf(api)).toEqual({ ...owners, ...Object.fromEntries(moves.map(({ key }) => [key, 'p2'])) });
});

test('a cancelled pin, addition or removal leaves every key where it was', LONG, async () => {
  const { url } = await ownNats();
  const [, , { child }] = await startWorkers(FILE, url, ['a', 'b', 'c'], ['--lease', '1m']);
  const api = (await startGateway(url))('metronomes');
  const command = (...args) => petrimesh(['partitions', ...args, '--url', api.gateway]);
  await api.put('beats', beats(KEYS, 2));
  await command('pin', 'k0', 'b');
  const [owners, { pins }] = [await ownersOf(api), await api.get('/partitions')];
  for (const begin of [
    () => api.send('PUT', '/pins?key=k0', { partition: 'a' }),
    () => api.send('DELETE', '/partitions/b'),
    () => startWorker(FILE, url, 'd').says(/Owning/),
  ]) {
    // A move needs every partition, so it lasts for as long as one is frozen.
    signal(child.pid, 'SIGSTOP');
    await begin();
    expect((await command('cancel', '--no-wait')).status).toBe(0);
    expect(await command('pin', 'k9', 'a')).toMatchObject({ stderr: expect.stringMatching(/one change at a time/) });
    const waiting = command('cancel');
    expect(await api.get('/partitions')).toMatchObject({ moving: true, cancelled: true });
    signal(child.pid, 'SIGCONT');
    expect((await waiting).stdout).toBe('The change is cancelled, and every key is where it was.\n');
    const view = await api.get('/partitions');
    expect([view.pins, view.partitions.map(({ name }) => name).sort(), view.cancelled]).toEqual([
      pins,
      ['a', 'b', 'c'],
      false,
    ]);
    expect([await ownersOf(api), (await api.get('/marking')).places.beats]).toEqual([owners, 80]);
  }
  await api.send('PUT', '/partitions/never', {});
  expect((await command('cancel', '--json')).json.moving).toBe(false);
});
