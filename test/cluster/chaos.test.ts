/**
 * Bank transfers on real workers and a real three-node NATS, while both are killed and frozen and connections cut.
 *
 * @module-tag full
 * @module-tag long
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { Random } from '../../libs/sim/random.js';
import { netFile, signal } from '../support/command.js';
import { natsCluster } from '../support/nats-cluster.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { startGateway, startWorker } from '../support/workers.js';

const FAULTS = import.meta.env.MODE === 'soak' ? 200 : 5;
const PARTITIONS = ['a', 'b', 'c'];
const ACCOUNTS = range(24).map((i) => `account-${i}`);
const OPENING_BALANCE = 1_000_000;

test.for(['memory', 'disk'])(
  `money is conserved and every acknowledged order settles once, through ${FAULTS} faults, with tokens in %s`,
  {
    timeout: 300_000 + FAULTS * 20_000,
  },
  async (where) => {
    const limits = where === 'disk' ? ['--limit', 'diskCacheBytes=4000', '--limit', 'snapshotBytes=20000'] : [];
    const random = new Random(Number(process.env.SEED ?? 1));
    const nats = await natsCluster();
    let over = false;
    onTestFinished(() => {
      over = true;
    });

    // Each partition has two workers, and one that is killed is started again, as Kubernetes would, sometimes on an empty disk.
    const workers = new Set();
    const failures = [];
    const keep = async (name) => {
      for (let diskDir = scratch(); !over; ) {
        if (random.chance(0.3)) diskDir = scratch();
        const flags = ['--partitions', PARTITIONS.join(','), '--lease', '3s', '--disk-dir', diskDir, ...limits];
        const worker = startWorker(netFile('bank'), nats.url, name, flags, { env: { BANK: where } });
        workers.add(worker);
        const { status, stderr } = await worker.ended;
        workers.delete(worker);
        if (status !== 'SIGKILL' && !/Cannot connect/.test(stderr)) failures.push(stderr);
        await sleep(300);
      }
    };
    for (const name of [...PARTITIONS, ...PARTITIONS]) keep(name);
    const api = (await startGateway(nats.url))('bank');
    const put = (place, tokens, key) =>
      eventually(
        () => `put ${key} was acknowledged`,
        async () => (await api.put(place, tokens, key)).status === 200,
        180_000,
      );
    await put(
      'accounts',
      ACCOUNTS.map((id) => ({ id, balance: OPENING_BALANCE })),
      'accounts',
    );

    const acknowledged = [];
    let ordering = true;
    const customers = range(3).map(async (customer) => {
      const own = new Random(customer);
      for (let n = 0; ordering; n++) {
        const orders = range(4).map((i) => {
          const from = own.pick(ACCOUNTS);
          return {
            ref: `${customer}-${n}-${i}`,
            from,
            to: own.pick(ACCOUNTS.filter((id) => id !== from)),
            amount: own.integer(1, 9),
          };
        });
        await put('orders', orders, `${customer}-${n}`);
        acknowledged.push(...orders);
        await sleep(150);
      }
    });

    const owner = async () => {
      const pids = ((await api.get('/partitions')).partitions ?? []).flatMap(({ pid }) => pid ?? []);
      return random.pick(pids.length > 0 ? pids : [...workers].map(({ child }) => child.pid));
    };
    const freeze = async (pid, ms) => {
      signal(pid, 'SIGSTOP');
      await sleep(ms);
      signal(pid, 'SIGCONT');
    };
    const faults = [
      async () => signal(await owner(), 'SIGKILL'),
      async (node) => {
        signal(nats.nodes[node].pid, 'SIGKILL');
        await sleep(random.integer(100, 2000));
        await nats.restart(node);
      },
      async () => freeze(await owner(), random.integer(500, 5000)),
      (node) => freeze(nats.nodes[node].pid, random.integer(500, 6000)),
      async () => {
        for (const relay of nats.relays) relay.cut();
      },
    ];
    for (const i of range(FAULTS)) {
      // Each kind once, and then any. The next may come before the last has healed, but not before some work is done.
      const { length } = acknowledged;
      await (faults[i] ?? random.pick(faults))(random.integer(0, 2));
      await eventually(
        () => `an order was acknowledged after fault ${i}. ${failures}`,
        () => acknowledged.length > length,
        180_000,
      );
      await sleep(random.integer(0, 500));
    }
    ordering = false;
    await Promise.all(customers);

    expect(await api.rest()).toMatchObject({ status: 'finished', places: { accounts: ACCOUNTS.length, orders: 0 } });
    const read = (place) => eventually(`${place} could be read`, () => api.values(place, 'limit=1000').catch(() => {}));
    const refs = (orders) => orders.map(({ ref }) => ref).sort();
    expect(refs(await read('settled'))).toEqual(refs(acknowledged));
    const balances = Object.fromEntries(ACCOUNTS.map((id) => [id, OPENING_BALANCE]));
    for (const { from, to, amount } of acknowledged)
      [balances[from], balances[to]] = [balances[from] - amount, balances[to] + amount];
    expect(Object.fromEntries((await read('accounts')).map(({ id, balance }) => [id, balance]))).toEqual(balances);
    expect(failures).toEqual([]);
    over = true;

    const client = await Nats.connect(nats.url, 'test');
    const streams = await eventually('NATS listed its streams', () =>
      client.manager.streams
        .list()
        .next()
        .catch(() => {}),
    );
    await client.close();
    expect(new Set(streams.map(({ config }) => config.num_replicas))).toEqual(new Set([3]));
    console.log(`${acknowledged.length} orders settled through ${FAULTS} faults`);
  },
);
