/** The real 0.1.0 beside this release. */

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { netFile, petrimesh } from '../support/command.js';
import { ownNats, withManager } from '../support/nats.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';
import { hasHistory, release } from './release.js';

const NAMES = ['a', 'b', 'c'];
const ACCOUNTS = range(30).map((i) => ({ id: `a${i}`, balance: 1e6 }));

/** Outside any project, so that each release gives it its own copy of the package. */
function outside(name) {
  const file = join(scratch(), `${name}.ts`);
  copyFileSync(netFile(name), file);
  return file;
}

/** Puts orders until it is stopped. Each is sent again until it is acknowledged. */
function load(api) {
  const random = new Random(1);
  const orders = [];
  let stopped = false;
  const sending = (async () => {
    for (let batch = 0; !stopped && batch < 5000; batch++) {
      const some = range(10).map((i) => {
        const from = random.integer(0, 29);
        return {
          ref: `${batch}-${i}`,
          from: `a${from}`,
          to: `a${(from + random.integer(1, 29)) % 30}`,
          amount: random.integer(1, 9),
        };
      });
      await eventually(
        'a put was acknowledged',
        async () => (await api.put('orders', some, `batch${batch}`)).status === 200,
      );
      orders.push(...some);
      await sleep(30);
    }
  })();
  return {
    async progress() {
      const before = (await api.until('all answered', ({ missing }) => missing.length === 0)).places.settled;
      await api.until('more was settled', ({ places }) => places.settled >= before + 30);
    },
    async stop() {
      stopped = true;
      await sending;
      return orders;
    },
  };
}

describe.runIf(hasHistory)('0.1.0', () => {
  test(
    "has its workers replaced one at a time under the bank's load, and is never given what it cannot read",
    FULL,
    async () => {
      const old = release('0.1.0');
      const bank = outside('bank');
      const { url } = await ownNats();
      // Small, so that each release reads snapshots of the other's.
      const flags = ['--limit', 'snapshotBytes=40000'];
      const workers = await startWorkers(bank, url, NAMES, flags, old);
      const [oldApi, api] = (await Promise.all([startGateway(url, [], old), startGateway(url)])).map((gateway) =>
        gateway('bank'),
      );
      await oldApi.put('accounts', ACCOUNTS);
      const traffic = load(oldApi);
      const replace = async (i, options, how) => {
        const next = startWorker(bank, url, NAMES[i], flags, options);
        await next.says(/Standing by/);
        workers[i].child.kill(how);
        await next.says(/Owning partition/);
        workers[i] = next;
        await traffic.progress();
      };
      const oldBackup = () => petrimesh(['backup', join(scratch(), 'backup'), '--url', oldApi.gateway], old);

      await replace(0, {}, 'SIGTERM');
      await replace(1, {}, 'SIGKILL');
      expect(await api.send('PUT', '/format')).toMatchObject({
        status: 422,
        body: { detail: /workers of 'c' cannot read format 2/ },
      });
      // A standby of 0.1.0 takes over from this release, as in a rollback.
      await replace(0, old, 'SIGKILL');
      await replace(0, {}, 'SIGTERM');
      await replace(2, {}, 'SIGTERM');
      expect(await oldBackup()).toMatchObject({ status: 0 });
      expect(await petrimesh(['format', '--url', api.gateway])).toMatchObject({
        stdout: /stored in format 1\. The latest is 2/,
      });

      expect(await petrimesh(['format', 'raise', '--url', api.gateway])).toMatchObject({
        status: 0,
        stdout: /stored in format 2/,
      });
      await traffic.progress();
      await eventually('the old gateway refused a backup', async () =>
        /is in format 2.*Use the release that wrote it/.test((await oldBackup()).stderr),
      );
      await workers[1].interrupt();
      expect(await startWorker(bank, url, 'b', flags, old).ended).toMatchObject({
        status: 1,
        stderr: /is in format 2/,
      });
      await startWorker(bank, url, 'b', flags).says(/Owning partition/);

      const orders = await traffic.stop();
      expect(await api.rest()).toMatchObject({ status: 'finished', places: { orders: 0, settled: orders.length } });
      const change = (id) =>
        orders.reduce((sum, { from, to, amount }) => sum + (to === id ? amount : from === id ? -amount : 0), 0);
      const balances = Object.fromEntries((await api.values('accounts')).map(({ id, balance }) => [id, balance]));
      expect(balances).toEqual(Object.fromEntries(ACCOUNTS.map(({ id, balance }) => [id, balance + change(id)])));
      expect(new Set((await api.values('settled')).map(({ ref }) => ref)).size).toBe(orders.length);
    },
  );

  test(
    'exchanges answers of several messages with this release, and its lost routing table is rebuilt',
    FULL,
    async () => {
      const old = release('0.1.0');
      const hoard = outside('hoard');
      const { url } = await ownNats();
      const workers = [startWorker(hoard, url, 'a', ['--partitions', 'a,b'], old)];
      await workers[0].says(/Owning partition/);
      workers[1] = startWorker(hoard, url, 'b');
      const apis = (await Promise.all([startGateway(url, [], old), startGateway(url)])).map((gateway) =>
        gateway('hoard'),
      );
      for (const [i, api] of apis.entries())
        expect(
          (
            await api.put(
              'items',
              range(8).map((n) => ({ id: 8 * i + n, text: 'x'.repeat(500_000) })),
            )
          ).status,
        ).toBe(200);
      for (const api of apis) expect(await api.values('items')).toHaveLength(16);

      await Promise.all(workers.map((worker) => worker.interrupt()));
      await withManager(url, (manager) => manager.streams.delete('KV_petrimesh'));
      expect(await petrimesh(['repair', 'hoard', '--nats', url])).toMatchObject({
        status: 0,
        stdout: /Rebuilt .* 'a', 'b'/,
      });
      await startWorkers(hoard, url, ['a', 'b'], [], old);
      expect(await apis[1].values('items')).toHaveLength(16);
    },
  );
});
