/** Backups, migrations and claims in the cluster simulator, while workers crash, keys move and logs are trimmed. */
import { migration, net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { backUp } from '../../libs/admin/backup/backup.js';
import { readCut } from '../../libs/admin/backup/cut.js';
import { headerOf, itemsOf } from '../../libs/admin/backup/items.js';
import { stateFrom } from '../../libs/admin/backup/restore.js';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { finish } from '../../libs/engine/slices.js';
import { unlessDown } from '../../libs/net/errors.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Router } from '../../libs/partition/routing/router.js';
import { DurableState } from '../../libs/partition/stored/durable-state.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import { survey } from '../../libs/partition/upgrade/survey.js';
import { relayed } from '../../libs/runtime/storage/stream.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { injectFaults } from '../../libs/sim/faults.js';
import { Random } from '../../libs/sim/random.js';
import { SimProcess } from '../../libs/sim/sim-process.js';
import bank from '../nets/bank.js';
import { range } from '../support/scratch.js';

const SEEDS = Number(process.env.SEEDS ?? 15);

async function simulated(random, limits, story) {
  const cluster = new SimCluster({
    random,
    skewMs: 20,
    latencyMs: 5,
    restartMs: 100,
    stepBudget: 4,
    recordBytes: 1000,
    inboxEnvelopes: 1000,
    limits: limitsWith(limits),
    effects: () => () => {},
    observe() {},
    committed() {},
  });
  let ended = false;
  const told = story(cluster, random).finally(() => {
    ended = true;
  });
  told.catch(() => {});
  await cluster.time.runUntil(() => ended || cluster.failure !== undefined, 3_600_000, 2_000_000);
  expect({ ended, failure: cluster.failure }).toEqual({ ended: true, failure: undefined });
  return told;
}

async function cutsOf(cluster, random) {
  cluster.deploy(modelOf(bank), 4);
  const client = new NetClient(cluster.backend, 'bank');
  const put = async (place, tokens) => {
    while ((await unlessDown(client.put(place, tokens, { key: place }))) === undefined) await cluster.time.sleep(50);
  };
  await put(
    'accounts',
    range(12).map((i) => ({ id: `a${i}`, balance: 1000 })),
  );
  await put(
    'orders',
    range(120).map((i) => ({
      ref: `r${i}`,
      from: `a${i % 12}`,
      to: `a${(i + random.integer(1, 11)) % 12}`,
      amount: 1 + (i % 7),
    })),
  );
  void injectFaults(cluster, random, 1500);
  // Each read takes its time, so the logs are seen at different moments.
  const slowly = (stream) => relayed(stream, (read) => cluster.time.sleep(random.next() * 4).then(read));
  const sources = (await cluster.backend.registry.deployment('bank')).table.partitions.map((member) => {
    const { log, snapshots, archive } = cluster.backend.streams(member);
    return { ...member, streams: { log: slowly(log), snapshots: slowly(snapshots), archive } };
  });
  const found = [];
  for (const _ of range(8)) {
    await cluster.time.sleep(random.next() * 150);
    const cut = await readCut(sources, [], (ms) => cluster.time.sleep(ms));
    const values = { accounts: [], orders: [], settled: [] };
    for await (const item of itemsOf(cut, headerOf(cut, cluster.time.now), true))
      values[item.place?.split('\n')[1]]?.push(...(item.values ?? item.tokens.map(([value]) => value)));
    found.push({ ...values, inTransit: cut.inTransit.length });
  }
  return found;
}

test('every cut has each account and each order once, and its balances follow from its receipts', async () => {
  let inTransit = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = new Random(seed);
    const limits = { snapshotBytes: random.pick([60_000, 1e9]) };
    for (const { accounts, orders, settled, ...cut } of await simulated(random, limits, cutsOf)) {
      const balanceOf = (id) =>
        settled.reduce((sum, { from, to, amount }) => sum + amount * (Number(to === id) - Number(from === id)), 1000);
      expect(accounts.map(({ id, balance }) => `${id} ${balance}`).sort(), `seed ${seed}`).toEqual(
        range(12)
          .map((i) => `a${i} ${balanceOf(`a${i}`)}`)
          .sort(),
      );
      expect([...orders, ...settled].map(({ ref }) => ref).sort()).toEqual(
        range(120)
          .map((i) => `r${i}`)
          .sort(),
      );
      inTransit += cut.inTransit;
    }
  }
  expect(inTransit).toBeGreaterThan(SEEDS);
});

const Note = z.object({ from: z.number(), to: z.number() });
const NOTES = range(60).map((from) => ({ from, to: from % 6 }));
const notes = place('notes', Note, { key: 'from' });

/** A net that only holds what is put to it. */
function holding(held, migrations = [], outputs = [], transitions = undefined) {
  const idle = transition('idle')
    .take('nothing', place('nothing', Note))
    .put({}, () => ({}));
  return modelOf(net('n', { transitions: transitions ?? [idle], inputs: [held], outputs, migrations }));
}

function operated(model, count, story) {
  return simulated(new Random(1), { moveChunkBytes: 1 }, async (cluster) => {
    const { partitions } = cluster.deploy(model, count);
    const settle = () => cluster.time.sleep(5000);
    await settle();
    const upgrade = (member, model) => {
      cluster.upgrade(member, model);
      return settle();
    };
    const backedUp = async () =>
      (await stateFrom(backUp(cluster.backend, 'n', { clock: new SimProcess(cluster.time, 0), withArchives: true })))
        .durable;
    await story({ cluster, client: new NetClient(cluster.backend, 'n'), partitions, settle, upgrade, backedUp });
  });
}

test('a backup describes a place as its holders do, whatever a removed or empty partition ran', () =>
  operated(holding(place('notes', Note, { key: 'to' })), 2, async ({ client, partitions, ...net }) => {
    await client.partitions.remove('n2');
    await net.settle();
    await net.upgrade(partitions[0], holding(notes));
    await client.put('notes', NOTES);
    expect(finish(survey(await net.backedUp(), holding(notes))).problems).toEqual([]);
  }));

test('a backup keeps a token in transit to a place that every worker has since migrated', async () => {
  const next = holding(place('letters', Note, { key: 'to' }), [migration('notes', null)]);
  const durable = Object.assign(new DurableState(), { structure: structureOf(next), phase: 'begun' });
  const cut = {
    durables: [{ source: { id: 'a' }, durable }],
    inTransit: [[holding(notes).placeOf(notes).id, NOTES[0], 0]],
  };
  const restored = (await stateFrom(itemsOf(cut, headerOf(cut, 0), true))).durable;
  expect([...restored.incidents.values()]).toMatchObject([{ strays: [[/notes/, 1, NOTES[0], 0]] }]);
});

/** Some notes stay idle, some are held by running firings, and some by incidents. */
const snagging = transition('snag')
  .take('note', notes)
  .guard('it snags', ({ note }) => (note.to === 0 ? note.no.such : note.to === 1))
  .effect(async () => {})
  .put({}, () => ({}));

test.each([
  { key: 'to', unique: [] },
  { key: 'to', archive: true },
])('tokens that move from old code to new are migrated as any others: %j', (options) =>
  operated(holding(notes, [], [], [snagging]), 2, async ({ cluster, client, partitions, settle, upgrade }) => {
    const letters = place('letters', Note, options);
    const [staying, leaving] = partitions;
    const own = NOTES.filter(({ from }) => new Router(cluster.tables[0]).ownerOf(from).id === leaving.id);
    await client.put('notes', own);
    await upgrade(staying, holding(letters, [migration('notes', letters)]));
    await client.partitions.remove('n2');
    while ((await client.deployment()).table.move) await settle();
    for (const { id } of (await client.incidents()).incidents) await client.release(id);
    expect((await client.page('letters')).tokens).toHaveLength(options.unique ? 6 : own.length);
  }),
);

test('a confirmation can be sent again after a crash and after a move', () =>
  operated(holding(notes, [], [notes]), 3, async ({ cluster, client, partitions, settle }) => {
    await client.put('notes', NOTES);
    const ids = [];
    for (const _ of NOTES) ids.push((await client.claim('notes', { count: 1, ms: 60_000 })).id);
    const confirm = () => Promise.all(ids.map((id) => client.settle('notes', id, 'confirmation')));
    await confirm();
    await cluster.add('n', 'n4', false);
    await settle();
    for (const member of partitions) cluster.crash(member);
    await settle();
    await confirm();
  }));

test.each([notes, place('notes', Note)])('claims strand no token on a partition that is being drained: %#', (held) =>
  operated(holding(held, [], [held]), 2, async ({ cluster, client, partitions: [, leaving], settle }) => {
    const id = holding(held).placeOf(held).id;
    await cluster.backend.requests.ask(leaving, {
      is: 'put',
      place: id,
      tokens: NOTES,
      idempotency: keyAt(cluster, leaving),
    });
    const claim = () => cluster.backend.requests.ask(leaving, { is: 'claim', place: id, count: 1, ms: 60_000 });
    const claims = await Promise.all(range(20).map(claim));
    await client.partitions.remove('n2');
    while (!(await cluster.backend.requests.ask(leaving, { is: 'load' })).move?.sent);
    const release = ({ first, until }) =>
      cluster.backend.requests.ask(leaving, { is: 'settle', place: id, first, count: 1, until, how: 'release' });
    await Promise.allSettled([claim(), ...claims.map(release)]);
    await settle();
    expect(await client.marking()).toMatchObject({ partitions: { n1: { places: { notes: 60 } } } });
  }),
);

test('a place that is taken from early cannot be claimed, since a claim is only a delay', () => {
  const hasty = transition('hasty')
    .take('note', notes, { early: true })
    .put({}, () => ({}));
  return operated(holding(notes, [], [notes], [hasty]), 1, ({ client }) =>
    expect(client.claim('notes', { count: 1, ms: 1000 })).rejects.toThrow(/'hasty' takes from 'notes' early/),
  );
});

function keyAt({ tables: [table] }, member) {
  return {
    key: range(99)
      .map(String)
      .find((key) => new Router(table).ownerOf(key).id === member.id),
    digest: '',
  };
}
