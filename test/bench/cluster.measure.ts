/** `npm run bench:cluster`: fail-over times and memory under back pressure, with real processes on default settings. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Command, netFile, signal } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { range, scratchFile } from '../support/scratch.js';
import { startGateway, startWorkers } from '../support/workers.js';

const REPEATS = 3;
const FLOOD_SECONDS = 60;

/** A standby that sees its owner die on the same machine need not wait for the lease, so each gets a name of its own. */
const onHost = (name) =>
  scratchFile('host.cjs', `require('os').hostname = () => '${name}'; require('module').syncBuiltinESMExports();`);

test('from the signal until the standby owns a partition that has an effect running', async () => {
  const { url } = await ownNats();
  const start = (host) =>
    new Command(
      [
        'worker',
        netFile('scheduler'),
        '--scenario',
        'crawl',
        '--set',
        'fetchMs=1e7',
        '--partition',
        'only',
        '--nats',
        url,
      ],
      {
        env: { NODE_OPTIONS: `--require ${onHost(host)}` },
      },
    );
  let [owner, host] = [start('first'), 'first'];
  await owner.says(/Owning/);
  const rows = [];
  for (const [fault, where] of [
    ['SIGTERM', 'another host'],
    ['SIGKILL', 'the same host'],
    ['SIGKILL', 'another host'],
  ]) {
    const times = [];
    for (const i of range(REPEATS)) {
      if (where === 'another host') host = `${fault}-${i}`;
      const standby = start(host);
      await standby.says(/Standing by/);
      // The standby needs some seconds to hear the owner's pulse. The rest lets the signal fall anywhere between two renewals of the lease.
      await sleep(4000 + 700 * i);
      const signalled = Date.now();
      signal(owner.child.pid, fault);
      times.push(Number((await standby.says(/"time":(\d+).*Owning/))[1]) - signalled);
      owner = standby;
    }
    rows.push({ fault, 'standby on': where, ms: times.sort((a, b) => a - b).join(', ') });
  }
  console.table(rows);
  expect(rows).toHaveLength(3);
});

test('memory of a producer, and of a consumer a hundred times slower on another partition', async () => {
  const { url } = await ownNats();
  const workers = await startWorkers(netFile('flood'), url, ['p1', 'p2']);
  const api = (await startGateway(url))('flood');
  const megabytes = ({ child }) =>
    Math.round(Number(execFileSync('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024);
  const rows = [];
  for (const i of range(6)) {
    await sleep((FLOOD_SECONDS / 6) * 1000);
    const { places, firings } = await api.get('/marking');
    const [producer, consumer] = workers.map(megabytes);
    rows.push({
      seconds: ((i + 1) * FLOOD_SECONDS) / 6,
      'producer MB': producer,
      'consumer MB': consumer,
      waiting: places.queue,
      consumed: firings.consume,
    });
  }
  console.table(rows);
  expect(rows.at(-1).consumed).toBeGreaterThan(rows[0].consumed);
});
