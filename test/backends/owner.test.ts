/** What an owner guarantees, on the streams of every backend. */

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { net, place, transition } from 'petrimesh';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { PetrimeshError } from '../../libs/net/errors.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { encode } from '../../libs/partition/stored/codec.js';
import { HISTORY } from '../../libs/partition/stored/history.js';
import { frame } from '../../libs/partition/stored/records.js';
import { firstTable } from '../../libs/partition/stored/routing-table.js';
import { DEFAULT_TIMING } from '../../libs/runtime/environment.js';
import { MARKERS } from '../../libs/runtime/history/index-records.js';
import { Owner } from '../../libs/runtime/owner.js';
import { Retrier } from '../../libs/runtime/retrier.js';
import { readArchive } from '../../libs/runtime/storage/archive-reader.js';
import { Follower } from '../../libs/runtime/storage/follower.js';
import { relayed } from '../../libs/runtime/storage/stream.js';
import { systemClock } from '../../services/worker/clock.js';
import { environmentOf } from '../../services/worker/hosting.js';
import { backendsOn, deployedOn, readAll } from '../support/backends.js';
import { useNats } from '../support/nats.js';
import { usePostgres } from '../support/postgres.js';
import { eventually, range, silentLog } from '../support/scratch.js';

const server = useNats();

const backends = backendsOn(server, usePostgres());

async function streamsOn(kind) {
  const { backend, member } = await deployedOn(await backends[kind]());
  return backend.streams(member);
}

const bytes = (text) => Buffer.from(text);

const Note = z.object({ id: z.number(), body: z.instanceof(Uint8Array).optional() });
const [inbox, kept] = ['inbox', 'kept'].map((name) => place(name, Note, { key: 'id' }));
const filed = place('filed', Note, { archive: true });

async function open(store, { limits = {}, timing = {}, segmentRecords, effect = async () => {} } = {}) {
  const file = transition('file')
    .take('note', inbox)
    .effect(effect)
    .put({ kept, filed }, ({ note }) => ({ kept: note, filed: note }));
  const model = modelOf(net('n', { transitions: [file], inputs: [inbox] }));
  const self = { name: 'p1', id: 'aa' };
  const table = firstTable('n', [self]);
  const hosting = { model, limits: limitsWith(limits), log: silentLog };
  const environment = environmentOf(
    hosting,
    { keepsLogs: true, streams: () => store },
    { ...DEFAULT_TIMING, ...timing },
  );
  const retrier = new Retrier(systemClock);
  const owner = await Owner.open(
    { ...environment, segmentRecords },
    {
      table,
      self,
      retrier,
      follower: new Follower(environment, self, retrier),
    },
  );
  onTestFinished(() => owner.end(undefined));
  return Object.assign(owner, {
    put: (...tokens) => owner.ask({ is: 'put', place: 'n\ninbox', tokens }),
    compact: () => owner.store.compact(),
    async contents() {
      await eventually('it finished', async () => (await owner.ask({ is: 'report' })).status === 'finished');
      await owner.ask({ is: 'flush' });
      const archived = [];
      for await (const { value } of readArchive(store.archive, 'n\nfiled')) archived.push(value);
      const { tokens } = await owner.ask({ is: 'tokens', place: 'n\nkept', from: 0, limit: 1e6 });
      return { kept: tokens.map(({ value }) => value), archived };
    },
  });
}

const notes = (count) => range(count).map((id) => ({ id }));
const both = (values) => ({ kept: values, archived: values });
const withAppend = (stream, append) => ({ ...relayed(stream, (operation) => operation()), append });

/** A log whose appends wait between `close` and `lift`. */
function gated(stream) {
  let [gate, open] = [Promise.resolve(), () => {}];
  return {
    log: withAppend(stream, (...args) => gate.then(() => stream.append(...args))),
    lift: () => open(),
    close() {
      gate = new Promise((resolve) => {
        open = resolve;
      });
    },
  };
}

describe.each(Object.keys(backends))('%s', (kind) => {
  test('puts that come together share a commit, and all are there after a crash', async () => {
    const store = await streamsOn(kind);
    const first = await open(store);
    await Promise.all(notes(200).map((note) => first.put(note)));
    first.end(undefined);
    expect(await store.log.last()).toBeLessThan(20);
    expect(await (await open(store)).contents()).toEqual(both(notes(200)));
  });

  test('nothing is answered or run before it is durable', async () => {
    const store = await streamsOn(kind);
    const { log, close, lift } = gated(store.log);
    const [effect, answered] = [vi.fn(async () => {}), vi.fn()];
    const owner = await open({ ...store, log }, { effect });
    close();
    const calls = [owner.put({ id: 0 }).then(answered), owner.ask({ is: 'report' }).then(answered)];
    await eventually('the firing started', () => owner.partition.running.length > 0);
    await sleep(30);
    expect([effect.mock.calls, answered.mock.calls]).toEqual([[], []]);
    lift();
    await Promise.all(calls);
    expect(await owner.contents()).toEqual(both(notes(1)));
  });

  test('snapshots let the log be trimmed, and lose nothing', async () => {
    const store = await streamsOn(kind);
    const first = await open(store, { limits: { snapshotBytes: 5000 } });
    for (const note of notes(100)) await first.put(note);
    await eventually('the log was trimmed', async () => !((await store.log.read(1))[0]?.sequence < 50));
    first.end(undefined);
    expect((await store.snapshots.read(1))[0].sequence).toBeGreaterThan(1);
    expect(await (await open(store)).contents()).toEqual(both(notes(100)));
  });

  test('where the snapshots have a size, the pieces of those that were never finished are dropped', async () => {
    const store = await streamsOn(kind);
    const sized = (stream, append = (...args) => stream.append(...args)) => ({
      ...withAppend(stream, append),
      maxBytes: 1e6,
    });
    const crashing = sized(store.snapshots, async (topic, ...rest) => {
      if (topic === 'end') throw new Error('crashed');
      return store.snapshots.append(topic, ...rest);
    });
    const first = await open({ ...store, snapshots: sized(store.snapshots) });
    const large = { id: 0, body: new Uint8Array(100_000) };
    await first.put(large);
    await first.compact();
    for (const _ of range(5)) await expect((await open({ ...store, snapshots: crashing })).compact()).rejects.toThrow();
    expect((await readAll(store.snapshots)).filter(([, record]) => record.length > 50_000)).toHaveLength(2);
    expect((await (await open(store)).contents()).kept).toHaveLength(1);
  });

  test('a batch larger than a record is split, and counts only when whole', async () => {
    const store = await streamsOn(kind);
    const large = { id: 0, body: new Uint8Array(randomBytes(5e6)) };
    const first = await open(store);
    await first.put(large);
    await first.contents();
    first.end(undefined);
    let parts = 0;
    const log = withAppend(store.log, async (topic, record, after) => {
      if (record.length > 1000 && ++parts === 2) throw new Error('crashed');
      return store.log.append(topic, record, after);
    });
    await expect((await open({ ...store, log })).put({ ...large, id: 1 })).rejects.toThrow(/crashed/);
    const { kept, archived } = await (await open(store)).contents();
    expect([...kept, ...archived].map(({ id, body }) => [id, Buffer.compare(body, large.body)])).toEqual([
      [0, 0],
      [0, 0],
    ]);
  });

  test('an append whose answer is lost is neither repeated nor taken for a fence', async () => {
    const store = await streamsOn(kind);
    const losing = (stream) =>
      withAppend(stream, async (...args) => {
        if (await stream.append(...args)) throw new PetrimeshError('unavailable', 'The answer was lost.');
        return false;
      });
    const first = await open({ ...store, log: losing(store.log), archive: losing(store.archive) });
    for (const note of notes(5)) await first.put(note);
    expect(await first.contents()).toEqual(both(notes(5)));
    expect(await (await open(store)).contents()).toEqual(both(notes(5)));
  });

  test('while the store stays behind, new puts are refused, and a retry of one that was accepted is not', async () => {
    const store = await streamsOn(kind);
    const { log, close, lift } = gated(store.log);
    const owner = await open({ ...store, log }, { limits: { batchBytes: 1000 }, timing: { putWaitMs: 50 } });
    const put = (key) =>
      owner.ask({
        is: 'put',
        place: 'n\ninbox',
        tokens: [{ id: 0, body: new Uint8Array(2000) }],
        idempotency: { key, digest: '' },
        epoch: firstTable('n', []).epoch,
      });
    close();
    const first = put('a');
    await eventually('the store was behind', () => owner.store.saturated);
    await expect(put('b')).rejects.toThrow(/Nothing was put/);
    const retry = put('a');
    lift();
    expect([await first, await retry]).toEqual([{ repeated: false }, { repeated: true }]);
  });

  test.each(['log', 'archive'])('a put waits while the %s catches up', async (name) => {
    const store = await streamsOn(kind);
    const { log: slow, close, lift } = gated(store[name]);
    const owner = await open(
      { ...store, [name]: slow },
      { limits: { batchBytes: 1000 }, timing: { putWaitMs: 60_000 } },
    );
    close();
    const first = owner.put({ id: 0, body: new Uint8Array(2000) });
    if (name === 'archive') await first;
    await eventually('the store was behind', () => owner.store[name === 'log' ? 'committer' : 'archiver'].bytes > 1000);
    const second = owner.put({ id: 1 });
    lift();
    await Promise.all([first, second]);
    expect((await owner.contents()).archived.map(({ id }) => id)).toEqual([0, 1]);
  });

  test('an owner that ends with an append in flight trims nothing that its archive lacks', async () => {
    const store = await streamsOn(kind);
    const { log, close, lift } = gated(store.log);
    const slow = { ...log, last: () => sleep(150).then(log.last) };
    const owner = await open({ ...store, log: slow }, { limits: { snapshotBytes: 1 }, effect: async () => close() });
    await owner.put({ id: 0 });
    await eventually(
      'the firing finished',
      () => owner.partition.running.length === 0 && owner.store.committer.bytes > 0,
    );
    owner.end(new PetrimeshError('damaged', 'on purpose'));
    lift();
    await owner.ended;
    expect(await (await open(store)).contents()).toEqual(both(notes(1)));
  });

  test('a fenced owner stores nothing, answers nothing and aborts its effects', async () => {
    const store = await streamsOn(kind);
    const signals = [];
    const effect = (_, { signal }) => new Promise(() => signals.push(signal));
    const first = await open(store, { effect });
    await first.put({ id: 0 });
    const heir = await open(store);
    await expect(first.put({ id: 1 })).rejects.toThrow(/Another process has taken this partition over/);
    expect([(await first.ended).code, signals[0].aborted]).toEqual(['fenced', true]);
    expect(await heir.contents()).toEqual(both(notes(1)));
    await open(store);
    await expect(heir.ask({ is: 'report' })).rejects.toThrow(/taken this partition over/);
  });

  const appendBatch = async (log, facts, format) => {
    const last = await log.last();
    await log.append(
      'batch',
      frame('00', { part: 0, last: true, mark: last + 1, payload: encode(facts) }, format),
      last,
    );
  };
  test.each([
    ['a gap', (log) => log.trim(3), /Record 1 of the .* is missing/],
    ['a lost tail', async (log) => log.trim((await log.last()) + 1), /Record 1 of the .* is missing/],
    [
      'a bad checksum',
      async (log) => log.append('batch', bytes('not a record'), await log.last()),
      /Record \d+ of the .* fails its checksum/,
    ],
    [
      'a record out of place',
      async (log) => log.append('batch', (await log.read(2))[0].record, await log.last()),
      /was written as record 2/,
    ],
    [
      'a newer format',
      (log) => appendBatch(log, [], 200),
      /is in format 200, and this release reads formats 1 to \d+\. Use the release that wrote it/,
    ],
    [
      'a fact of a later release',
      (log) => appendBatch(log, [[200, 'new']], 1),
      /holds a fact of the kind 200, .* Run that release, or a later one\.$/,
    ],
  ])('%s stops the partition, says where, and changes nothing', async (_, harm, message) => {
    const store = await streamsOn(kind);
    const first = await open(store);
    for (const note of notes(3)) await first.put(note);
    await first.stop(1000);
    await harm(store.log);
    const before = await readAll(store.log);
    await expect(open(store)).rejects.toThrow(
      expect.objectContaining({ code: 'damaged', message: expect.stringMatching(message) }),
    );
    expect(await readAll(store.log)).toEqual(before);
  });
});

test("puts slow down to the pace of the history's index, so that its backlog stays bounded", async () => {
  const store = await streamsOn('memory');
  const appended = { [HISTORY]: 0, [MARKERS]: 0 };
  let mostBehind = 0;
  const archive = withAppend(store.archive, async (topic, ...rest) => {
    if (topic in appended) appended[topic]++;
    else if (topic.startsWith(HISTORY)) await sleep(3);
    mostBehind = Math.max(mostBehind, appended[HISTORY] - appended[MARKERS]);
    return store.archive.append(topic, ...rest);
  });
  const limits = { historyMs: 60_000, batchBytes: 1000 };
  const owner = await open({ ...store, archive }, { limits, timing: { putWaitMs: 60_000 }, segmentRecords: 1 });
  for (const round of range(6)) await owner.put(...range(200).map((i) => ({ id: 200 * round + i })));
  expect((await owner.contents()).archived).toHaveLength(1200);
  expect(mostBehind).toBeLessThanOrEqual(3);
});
