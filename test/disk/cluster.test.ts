/** Changes of code, and disks that fail, with owners and standbys in the cluster simulator. */
import { migration, net, place, transition } from 'petrimesh';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { PetrimeshError, unlessDown } from '../../libs/net/errors.js';
import { modelOf } from '../../libs/net/net.js';
import { injectFaults } from '../../libs/sim/faults.js';
import { Random } from '../../libs/sim/random.js';
import { Disks } from '../sim/disks.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';

const Note = z.object({ from: z.number(), to: z.number() });
const NOTES = range(120).map((from) => ({ from, to: from % 7 }));
const LIMITS = { diskCacheBytes: 3000, snapshotBytes: 2000 };

function holding(options, { extra = [], migrates = false } = {}) {
  const notes = place('notes', Note, { key: 'from', ...options });
  const pings = place('pings', Note);
  const drop = transition('drop')
    .take('ping', pings)
    .put({}, () => ({}));
  return net('n', {
    transitions: [drop],
    inputs: [notes, pings, ...extra],
    migrations: migrates ? [migration('notes', notes)] : [],
  });
}

function simulated(partitions, seed = 1, open = (disks) => disks.open) {
  const random = new Random(seed);
  const disks = new Disks(random, () => {});
  onTestFinished(() => disks.close());
  const options = { random, openStore: open(disks), oneMachine: false, timing: { leaseMs: 1000, trimDelayMs: 100 } };
  return Object.assign(new Simulated(holding({ disk: true }), partitions, LIMITS, options), { random });
}

async function fill({ cluster, client }, place = 'notes') {
  for (const note of NOTES)
    while ((await unlessDown(client.put(place, [note]).catch(() => {}))) === undefined) await cluster.time.sleep(50);
}

async function expectWhole(net) {
  expect(await net.rest()).toMatchObject({ status: 'finished', places: { notes: NOTES.length } });
  const { tokens } = await net.client.page('notes', { limit: 1000 });
  expect(tokens.map(({ value }) => value).sort((a, b) => a.from - b.from)).toEqual(NOTES);
}

test.each(range(12))(
  'a migration to another key loses and doubles nothing, whatever fails meanwhile: seed %i',
  async (seed) => {
    const net = simulated(2, seed);
    const { cluster } = net;
    await net.run(async () => {
      await fill(net);
      const next = modelOf(holding({ key: 'to', version: 2, disk: seed % 3 > 0 }, { migrates: true }));
      for (const member of cluster.members) cluster.upgrade(member, next);
      await injectFaults(cluster, net.random, 1500);
      await cluster.time.sleep(10_000);
      await expectWhole(net);
    });
  },
);

test('a standby that has followed disk being turned off does not go on from pieces that were trimmed', async () => {
  const net = simulated(1);
  const { cluster } = net;
  const [member] = cluster.members;
  await net.run(async () => {
    await fill(net);
    cluster.upgrade(member, modelOf(holding({ disk: false })));
    await cluster.time.sleep(3000);
    const slot = cluster.slotOf(member);
    const [owner] = slot.workers;
    slot.model = modelOf(holding({ disk: false }, { extra: [place('more', Note, { disk: true })] }));
    cluster.start(slot, false);
    await cluster.time.sleep(1000);
    await fill(net, 'pings');
    await cluster.time.sleep(1000);
    owner.stop(0);
    await cluster.time.sleep(1000);
    await fill(net, 'pings');
    for (const _ of range(5)) {
      cluster.crash(member);
      await cluster.time.sleep(3000);
    }
    await expectWhole(net);
  });
});

test('a standby that cannot write its copy leaves the partition to a worker that can', async () => {
  let broken: unknown;
  const net = simulated(1, 1, (disks) => (worker, partition, process) => {
    if (process === broken) throw new PetrimeshError('full', 'The disk is full.');
    return disks.open(worker, partition, process);
  });
  const { cluster } = net;
  await net.run(async () => {
    await fill(net);
    const slot = cluster.slotOf(cluster.members[0]);
    const [owner] = slot.workers;
    broken = cluster.start(slot, false).process;
    await cluster.time.sleep(1000);
    owner.stop(0);
    await cluster.time.sleep(1000);
    cluster.start(slot, false);
    await expectWhole(net);
  });
});
