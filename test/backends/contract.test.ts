/** The contract of `Backend`, which every backend must keep. `owner.test.ts` then runs a partition on each. */
import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PetrimeshError } from '../../libs/net/errors.js';
import { withAdded } from '../../libs/partition/routing/changes.js';
import { newId } from '../../services/worker/hosting.js';
import { backendsOn, deployedOn, readAll } from '../support/backends.js';
import { useNats } from '../support/nats.js';
import { usePostgres } from '../support/postgres.js';
import { eventually, range } from '../support/scratch.js';

const backends = backendsOn(useNats(), usePostgres());
const bytes = (text) => Buffer.from(text);
const noOwners = async () => new Map();

async function mailIn(inbox, after = 0) {
  const found = [];
  for (let page = await inbox.read(after); page.length > 0; page = await inbox.read(page.at(-1).sequence))
    found.push(...page.filter(({ envelope }) => envelope));
  return found;
}

describe.each(Object.keys(backends))('%s', (kind) => {
  const deployed = async () => deployedOn(await backends[kind]());
  const streams = async () => {
    const { backend, member } = await deployed();
    return backend.streams(member);
  };

  test('a stream keeps records in order, by topic too', async () => {
    const { snapshots } = await streams();
    const topics = ['a.b', '*', '> 😀\n'];
    expect([await snapshots.last(), await snapshots.read(1), await snapshots.latest('*')]).toEqual([0, [], undefined]);
    for (const i of range(300)) expect(await snapshots.append(topics[i % 3], bytes(`r${i}`), i)).toBe(true);
    expect(await readAll(snapshots)).toEqual(range(300).map((i) => [i + 1, `r${i}`]));
    expect(await readAll(snapshots, 294, '*')).toEqual([
      [296, 'r295'],
      [299, 'r298'],
    ]);
    expect((await snapshots.latest('a.b')).sequence).toBe(298);
  });

  test('of racing appends just one lands, and the fence outlasts a trim of everything', async () => {
    const { log } = await streams();
    for (const after of range(20)) {
      const landed = await Promise.all(range(4).map((i) => log.append('t', bytes(`w${i}`), after)));
      expect(landed.filter(Boolean)).toHaveLength(1);
    }
    await log.trim(1);
    expect(await readAll(log)).toHaveLength(20);
    await log.trim(19);
    expect((await readAll(log)).map(([sequence]) => sequence)).toEqual([19, 20]);
    await log.trim(21);
    expect([await log.append('t', bytes('late'), 0), await log.last(), await readAll(log)]).toEqual([false, 20, []]);
    expect(await log.append('t', bytes('next'), 20)).toBe(true);
  });

  test('a stream is trimmed by topic, and keeps its other records', async () => {
    const { snapshots } = await streams();
    for (const i of range(6)) await snapshots.append(i % 2 ? 'odd' : 'even', bytes(`r${i}`), i);
    await snapshots.trim(5, 'even');
    expect([await readAll(snapshots, 1, 'even'), (await readAll(snapshots, 1, 'odd')).length]).toEqual([
      [[5, 'r4']],
      3,
    ]);
  });

  test('callers that race to create a net all get the same, and its description can be replaced', async () => {
    const { registry } = await backends[kind]();
    const net = `*.> ${newId()}`;
    expect(await registry.deployment(net)).toBeUndefined();
    const made = await Promise.all(
      ['a', 'b', 'c'].map((name) => registry.create(net, [registry.newMember(name, false)], [])),
    );
    expect(new Set(made.map(({ table }) => JSON.stringify(table))).size).toBe(1);
    expect(await registry.nets()).toContain(net);
    await registry.describe({ net, places: [{ id: 'p' }], transitions: [] });
    expect(await registry.deployment(net)).toMatchObject({
      table: made[0].table,
      places: [{ id: 'p' }],
      transitions: [],
    });
  });

  test('an edit that changes nothing, or throws, leaves the table as it is', async () => {
    const {
      backend: { registry },
      net,
      table,
    } = await deployed();
    expect(await registry.change(net, (now) => now)).toEqual(table);
    await expect(registry.change(net, (now) => withAdded(now, [registry.newMember('', false)]))).rejects.toThrow(
      /name/,
    );
    expect((await registry.deployment(net)).table).toEqual(table);
  });

  if (kind === 'SQLite')
    test('a second partition is refused, with the remedy', async () => {
      const {
        backend: { registry },
        net,
      } = await deployed();
      await expect(registry.change(net, (now) => withAdded(now, [registry.newMember('p2', false)]))).rejects.toThrow(
        /--partitions/,
      );
    });
  else
    test('racing changes are all kept and announced, and a partition that is admitted has streams', async () => {
      const { backend, net } = await deployed();
      const { registry } = backend;
      const changed = vi.fn();
      onTestFinished(registry.watch(net, changed));
      await Promise.all(
        range(8).map((i) => registry.change(net, (now) => ({ ...now, removedNames: [...now.removedNames, `r${i}`] }))),
      );
      expect((await registry.deployment(net)).table.removedNames).toHaveLength(8);
      await eventually('it was announced', () => changed.mock.calls.length > 0);
      const member = registry.newMember('p2', false);
      await registry.change(net, (now) => withAdded(now, [member]));
      expect(await registry.admit(net)).toMatchObject({
        epoch: 2,
        joining: [],
        partitions: [{}, member],
        move: { done: [] },
      });
      expect(await backend.streams(member).log.append('t', bytes('first'), 0)).toBe(true);
    });

  test("a removed partition's remains are not replaced by those of a deposed owner", async () => {
    const {
      backend: { registry },
      member,
    } = await deployed();
    expect(await registry.remains(member.id)).toBeUndefined();
    for (const epoch of [2, 3, 1]) await registry.leave(member.id, { through: 10 * epoch, report: { epoch } });
    expect((await registry.remains(member.id)).through).toBe(30);
  });

  test('an inbox announces envelopes of any size, gives them back in order, and forgets what is trimmed', async () => {
    const { backend, member } = await deployed();
    const [sending, reading] = [backend.inbox(member.id), backend.inbox(member.id)];
    const announced = [];
    onTestFinished(reading.watch(({ sequence }) => announced.push(sequence)));
    // PostgreSQL says that it has begun to listen, with no number.
    if (kind === 'PostgreSQL') await eventually('it listens', () => announced.pop());
    const envelopes = [bytes('first'), randomBytes(2e6), ...range(80).map((i) => bytes(`e${i}`))];
    for (const envelope of envelopes) await sending.send(envelope, newId(), 1);
    const mail = await mailIn(reading);
    expect(mail.map(({ envelope }, i) => Buffer.compare(envelope, envelopes[i]))).toEqual(envelopes.map(() => 0));
    await eventually('all were announced', () => announced.length === envelopes.length);
    expect(announced).toEqual(mail.map(({ sequence }) => sequence));
    await reading.trim(mail[79].sequence, noOwners);
    expect((await mailIn(backend.inbox(member.id))).map(({ envelope }) => Buffer.from(envelope).toString())).toEqual([
      'e78',
      'e79',
    ]);
    await reading.trim(mail[81].sequence, noOwners);
    expect([await reading.read(0), await reading.last()]).toEqual([[], mail[81].sequence]);
  });

  test('of racing writes to a lease just one lands', async () => {
    const {
      backend: { leases },
      member,
    } = await deployed();
    for (const _ of range(3)) {
      const { revision } = await leases.read(member.id);
      const written = await Promise.all(
        range(4).map((leaseMs) => leases.swap(member.id, { holder: null, leaseMs }, revision)),
      );
      const winner = written.findIndex(Boolean);
      expect(written.filter(Boolean)).toHaveLength(1);
      expect(await leases.read(member.id)).toMatchObject({ value: { leaseMs: winner }, revision: written[winner] });
    }
  });

  test('a holder is connected for just as long as it says', async () => {
    const { leases } = await backends[kind]();
    const holder = newId();
    const disconnect = leases.connect(holder);
    expect(await leases.isConnected(holder)).toBe(true);
    disconnect();
    expect(await leases.isConnected(holder)).toBe(false);
  });

  test("requests reach the partition's server, with large answers and errors, and fail as unavailable without one", async () => {
    const {
      backend: { requests },
      member,
    } = await deployed();
    const ask = async ({ is, limit }) => {
      if (is !== 'incidents') throw new PetrimeshError('not-found', 'On purpose.');
      return ['x'.repeat(limit)];
    };
    const unserve = requests.serve(member, { ask, presence: () => ({ pid: 7, host: 'here' }) }, () => {});
    expect(await requests.presence(member)).toEqual({ pid: 7, host: 'here' });
    expect((await requests.ask(member, { is: 'incidents', limit: 3e6 }))[0].length).toBe(3e6);
    await expect(requests.ask(member, { is: 'sync' })).rejects.toMatchObject({
      code: 'not-found',
      message: 'On purpose.',
    });
    unserve();
    await expect(requests.ask(member, { is: 'sync' })).rejects.toMatchObject({
      code: 'unavailable',
      message: /'p1' does not answer/,
    });
  });
});

test('JetStream: a large envelope whose sending fails leaves no parts behind to fill the inbox', async () => {
  const { backend, member } = await deployedOn(await backends.JetStream());
  const { js } = backend.nats;
  const publish = js.publish.bind(js);
  const failing = vi
    .spyOn(js, 'publish')
    .mockImplementation((subject, data) =>
      subject.endsWith('.mail') ? Promise.reject(new Error('lost')) : publish(subject, data),
    );
  const inbox = backend.inbox(member.id);
  const send = () => inbox.send(new Uint8Array(3e6), newId(), 1);
  for (const _ of range(3)) await expect(send()).rejects.toThrow(/lost/);
  failing.mockRestore();
  await send();
  expect(await mailIn(inbox)).toHaveLength(1);
});
