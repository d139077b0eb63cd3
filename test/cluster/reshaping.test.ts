/**
 * 1 → 4 → 8 → 2 partitions under load, with real processes and kill -9 in mid-move.
 *
 * @module-tag full
 * @module-tag long
 */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Api } from '../support/api.js';
import { hostOf, leastGap, site } from '../support/applications/web.js';
import { Command, netFile, readLines, signal } from '../support/command.js';
import { eventually, range, scratch } from '../support/scratch.js';

const TIMEOUT = { timeout: 400_000 };
/** It takes minutes, so `npm run soak:moves` runs it. */
const SOAK_ONLY = { ...TIMEOUT, skip: import.meta.env.MODE !== 'soak' };
/** So that a move takes long enough to be interrupted. */
const SMALL_CHUNKS = ['--limit', 'moveChunkBytes=1000'];

/** Every other move loses a worker that has yet to play its part: an old owner and a new one in turn. */
async function reshape(api, workDone) {
  const adds = [2, 3, 4, 5, 6, 7, 8].map((n) => ['PUT', `p${n}`, n]);
  const removals = [1, 8, 3, 6, 2, 7].map((n, i) => ['DELETE', `p${n}`, 7 - i]);
  let kills = 0;
  for (const [i, [method, name, count]] of [...adds, ...removals].entries()) {
    const before = workDone();
    expect(await api.send(method, `/partitions/${name}`)).toMatchObject({ status: 200, body: { moving: true } });
    const stages = kills % 2 === 0 ? /sending|firings|to land/ : /receiving/;
    const busy = ({ move, pid, caretaker }) => pid && !caretaker && stages.test(move?.stage);
    for (let view = { moving: i % 2 === 0 }; view.moving; ) {
      view = await api.get('/partitions');
      const victim = view.partitions.find(busy);
      if (!victim) continue;
      signal(victim.pid, 'SIGKILL');
      kills++;
      break;
    }
    await api.settled(count);
    await eventually('the work went on', () => workDone() > before);
  }
  expect(kills).toBeGreaterThan(0);
  expect((await api.get('/partitions')).partitions.map(({ name }) => name)).toEqual(['p4', 'p5']);
}

test(
  'during a crawl: each page is stored once, and no host gets two requests within its delay',
  SOAK_ONLY,
  async () => {
    const DELAY_MS = 300;
    const [visits, linked, origins] = [[], new Set(), []];
    let endless = true;
    for (const host of range(24)) {
      const serve = async (request, response) => {
        const visit = { url: origins[host] + request.url, arrived: performance.now() };
        visits.push(visit);
        if (request.url === '/robots.txt') return void response.writeHead(404).end();
        const next = Number(request.url.slice(1)) + 1;
        const links = endless ? [host, (host + next) % 24].map((other) => `${origins[other]}/${next}`) : [];
        // Slow enough that a move always finds fetches to wait for.
        await sleep(200);
        const html = links.map((link) => `<a href="${link}">next</a>`).join('');
        response.writeHead(200, { 'content-type': 'text/html' }).end(html);
        linked.add(visit.url);
      };
      origins.push(await site(serve));
    }
    const out = join(scratch(), 'out.jsonl');
    const flags = ['--delay', `${DELAY_MS}ms`, '--allow-private', '--out', out, '--partitions', 1, '--port', 0];
    const command = new Command(['crawl', ...origins.map((origin) => `${origin}/0`), '--data', scratch(), ...flags]);
    await reshape(new Api(await command.url(), 'crawl'), () => visits.length);
    endless = false;

    expect(await command.ended).toMatchObject({ status: 0 });
    const lines = readLines(out);
    const stored = lines.map(({ url }) => url).sort();
    expect(stored).toEqual([...linked].sort());
    expect(stored).toEqual(expect.arrayContaining(lines.flatMap(({ links }) => links)));
    expect(new Set(lines.map(({ status }) => status))).toEqual(new Set([200]));
    expect(leastGap(visits, hostOf, 'arrived')).toBeGreaterThanOrEqual(DELAY_MS);
  },
);

test('during bank transfers: money is conserved, and a put that is sent again lands once', TIMEOUT, async () => {
  const flags = ['--data', scratch(), '--partitions', 1, '--port', 0, ...SMALL_CHUNKS];
  const api = new Api(await new Command(['run', netFile('bank'), ...flags]).url(), 'bank');
  const put = (place, tokens, key) =>
    eventually(`put ${key} was acknowledged`, async () => (await api.put(place, tokens, key)).status === 200);
  const balances = Object.fromEntries(range(3000).map((i) => [`account-${i}`, 1_000_000]));
  const opened = Object.entries(balances).map(([id, balance]) => ({ id, balance }));
  await put('accounts', opened, 'accounts');

  const puts = [];
  let ordering = true;
  const customers = range(3).map(async (customer) => {
    const random = new Random(customer);
    for (let n = 0; ordering; n++, await sleep(100)) {
      const orders = range(3).map((i) => {
        const from = random.integer(0, 39);
        const to = (from + random.integer(1, 39)) % 40;
        return { ref: `${customer}-${n}-${i}`, from: `account-${from}`, to: `account-${to}`, amount: 1 + i };
      });
      await put('orders', orders, `${customer}-${n}`);
      puts.push([orders, `${customer}-${n}`]);
      // An old one, whose receipt may have moved many times since, or be moving now.
      await put('orders', ...random.pick(puts));
    }
  });
  await reshape(api, () => puts.length);
  ordering = false;
  await Promise.all(customers);
  await put('accounts', opened, 'accounts');

  expect(await api.rest()).toMatchObject({ status: 'finished', places: { accounts: 3000, orders: 0 } });
  const acknowledged = puts.flatMap(([orders]) => orders);
  const refs = (orders) => orders.map(({ ref }) => ref).sort();
  expect(refs(await api.values('settled', 'limit=1000'))).toEqual(refs(acknowledged));
  for (const { from, to, amount } of acknowledged)
    [balances[from], balances[to]] = [balances[from] - amount, balances[to] + amount];
  const accounts = await api.values('accounts', 'limit=1000');
  expect(Object.fromEntries(accounts.map(({ id, balance }) => [id, balance]))).toEqual(balances);
});
