import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { eventually, range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const fresh = (name) => join(scratch(), name);

async function run(net, ...flags) {
  const command = new Command(['run', netFile(net), '--port', 0, ...flags]);
  return Object.assign(new Api(await command.url(), net), { command });
}

test('a backup taken during transfers on four partitions restores on one, with the money conserved', FULL, async () => {
  const [bank, random, file, data] = [
    await run('bank', '--partitions', 4, '--data', scratch()),
    new Random(1),
    fresh('bank.backup'),
    fresh('one'),
  ];
  await bank.put(
    'accounts',
    range(40).map((i) => ({ id: `a${i}`, balance: 1e6 })),
  );
  const orders = [];
  const backingUp = new Command(['backup', file, '--url', bank.gateway]);
  for (
    ;
    backingUp.status === undefined && orders.length < 200_000;
    await bank.until('there was room', ({ places }) => places.orders < 300)
  ) {
    const batch = range(200).map((i) => {
      const from = random.integer(0, 39);
      return {
        ref: `r${orders.length + i}`,
        from: `a${from}`,
        to: `a${(from + random.integer(1, 39)) % 40}`,
        amount: random.integer(1, 9),
      };
    });
    orders.push(...batch);
    await bank.put('orders', batch);
  }
  expect(await backingUp.ended).toMatchObject({ status: 0 });
  bank.command.killAll();
  expect(statSync(file).mode & 0o077).toBe(0);

  // As the route gives it, and into a link to an empty folder.
  writeFileSync(file, gunzipSync(readFileSync(file)));
  symlinkSync(scratch(), data);
  expect(await petrimesh(['restore', file, '--data', data])).toMatchObject({ status: 0 });
  const restored = await run('bank', '--data', data);
  expect(await restored.rest()).toMatchObject({ status: 'finished', places: { accounts: 40, orders: 0 } });
  const settled = await restored.values('settled', 'limit=1000');
  const balanceOf = (id) =>
    settled.reduce((sum, { from, to, amount }) => sum + amount * (Number(to === id) - Number(from === id)), 1e6);
  const accounts = await restored.values('accounts');
  expect(accounts).toEqual(accounts.map(({ id }) => ({ id, balance: balanceOf(id) })));
  // Whole puts, and none after one that is missing.
  expect(settled.map(({ ref }) => ref).sort()).toEqual(
    orders
      .slice(0, Math.ceil(settled.length / 200) * 200)
      .map(({ ref }) => ref)
      .sort(),
  );
  expect(settled.length).toBeGreaterThan(0);
});

test('from SQLite to NATS it keeps firings, incidents, pauses, archives and idempotency keys; and it refuses what it should', async () => {
  const [old, file, { url }] = [scratch(), fresh('yard.backup'), await ownNats()];
  const yard = await run('yard', '--data', old);
  await yard.put('cranes', [{ most: 10 }, { most: 10 }]);
  const loads = [
    { key: 'a', tons: 0 },
    { key: 'b', tons: -1 },
    { key: 'c', tons: 1, hang: true },
    { key: 'paused', tons: 1 },
  ];
  await yard.send('PUT', '/pauses?key=paused');
  await yard.put('loads', loads, 'once');
  const before = await yard.until(
    'all was in place',
    ({ incidents, running, places }) => incidents === 1 && running === 1 && places.dropped === 1,
  );
  const [firing] = (await yard.get('/firings')).firings;
  yard.command.killAll();
  await yard.command.ended;
  expect(await petrimesh(['backup', file, '--data', old])).toMatchObject({
    status: 0,
    stdout: /6 tokens, 1 archived, 1 running firing, 1 incident/,
  });

  expect(await petrimesh(['restore', file, '--nats', url, '--partitions', 3])).toMatchObject({ status: 0 });
  const restored = await run('yard', '--nats', url);
  expect((await restored.put('loads', loads, 'once')).status).toBe(200);
  expect(await restored.get('/marking')).toMatchObject({
    places: before.places,
    firings: before.firings,
    incidents: 1,
    running: 1,
  });
  expect((await restored.get('/firings')).firings).toMatchObject([{ id: firing.id, binding: firing.binding }]);
  const [{ id, tokens }] = (await restored.get('/incidents')).incidents;
  await restored.post(`/incidents/${id}/release`, { discard: [tokens[0].id] });
  await restored.send('DELETE', `/firings/${firing.id}`);
  await restored.send('DELETE', '/pauses?key=paused');
  await eventually('it went on', async () => (await restored.values('lifted')).length === 1);
  expect((await restored.rest()).places).toMatchObject({ loads: 0, cranes: 3, dropped: 2 });

  const [cut, data] = [fresh('cut.backup'), fresh('none')];
  writeFileSync(cut, readFileSync(file).subarray(0, -60));
  const refusals = [
    [file, '--nats', url],
    [file, '--data', old],
    [cut, '--data', data],
  ].map((args) => petrimesh(['restore', ...args]));
  expect(await Promise.all(refusals)).toMatchObject(
    [/has a net 'yard' already/, /is not empty/, /as a whole backup/].map((stderr) => ({ status: 2, stderr })),
  );
  expect(existsSync(data)).toBe(false);
});
