/** Tokens go in by `petrimesh.put`, and come out in the view `petrimesh.archives`. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'petrimesh';
import { once, put } from 'petrimesh/postgres';
import { run } from 'petrimesh/run';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import net, { filed, notes, tray } from '../nets/notes.js';
import { Command, ROOT } from '../support/command.js';
import { clientOf, newDatabase, newRole, sql, usePostgres } from '../support/postgres.js';
import { project } from '../support/project.js';
import { eventually, range, silentLog } from '../support/scratch.js';

const server = usePostgres();
const NET = "it's; notes";

async function started(options = {}) {
  const url = options.postgres ?? (await newDatabase(server));
  const running = await run(net, { postgres: url, log: silentLog, ...options });
  onTestFinished(() => running.stop());
  const client = await clientOf(url);
  const putText = async (text, place = 'notes', key = null) =>
    (await client.query('select petrimesh.put($1, $2, $3, $4)', [NET, place, text, key])).rows[0].put;
  const ids = async () => (await running.settled()) && (await running.values(filed)).map(({ id }) => id);
  return { url, running, client, putText, ids };
}

test('a put counts if and only if its transaction commits, in whatever order transactions end', async () => {
  const { url, ids } = await started();
  const random = new Random(1);
  const clients = await Promise.all(range(6).map(() => clientOf(url)));
  const open = new Map();
  const committed = [];
  for (const id of range(300)) {
    const client = random.pick(clients);
    if (!open.has(client)) await client.query('begin').then(() => open.set(client, []));
    await client.query('savepoint one');
    await put(client, net, notes, [{ id }]);
    if (random.chance(0.1)) await client.query('rollback to one');
    else open.get(client).push(id);
    if (client === clients[0] ? id < 280 : random.chance(0.6)) continue;
    const commits = random.chance(0.7);
    await client.query(commits ? 'commit' : 'rollback');
    if (commits) committed.push(...open.get(client));
    open.delete(client);
    if (random.chance(0.1)) expect((await ids()).sort()).toEqual(committed.toSorted());
  }
  expect((await ids()).sort()).toEqual(committed.toSorted());
  expect(await sql(url, 'select from petrimesh.puts')).toEqual([]);
});

test('the list may be text, json or jsonb, and puts keep their order', async () => {
  const { client, ids } = await started();
  const lists = [`'[{"id": 1}]'`, `'[{"id": 2}]'::json`, `jsonb_build_array(jsonb_build_object('id', 3))`, `'[]'`];
  for (const list of lists) await client.query(`select petrimesh.put($1, 'notes', ${list})`, [NET]);
  await client.query(
    `select petrimesh.put($1, 'notes', json_build_array(json_build_object('id', n))) from generate_series(4, 3000) n`,
    [NET],
  );
  expect(await ids()).toEqual(range(3000).map((i) => i + 1));
});

test.each([
  [['other', 'notes', '[]', null], /There is no net 'other'/],
  [[NET, 'filed', '[]', null], /'filed' is not among the inputs .* notes, tray/],
  [[NET, 'notes', '{"id": 1}', null], /must be a JSON list/],
  [[NET, 'notes', null, null], /must be a JSON list/],
  [[NET, 'notes', '[{', null], /invalid input syntax/],
  [[NET, 'notes', '[]', ''], /1 to 255 characters/],
])('the call %j is refused at once', async (values, message) => {
  const { client } = await started();
  await expect(client.query('select petrimesh.put($1, $2, $3, $4)', values)).rejects.toThrow(message);
});

test('an idempotency key puts once, and is free again after a rollback', async () => {
  const { client, putText, ids } = await started();
  await client.query('begin');
  expect(await putText('[{"id": 0}]', 'notes', 'k')).toBe(true);
  await client.query('rollback');
  const again = () => put(client, net, notes, [{ id: 1 }], { idempotencyKey: 'k' });
  expect([await again(), await again()]).toEqual([true, false]);
  await expect(putText('[{"id": 2}]', 'notes', 'k')).rejects.toThrow(/used for other tokens/);
  expect(await ids()).toEqual([1]);
});

test('a token that does not fit goes to the rejects, and the others land', async () => {
  const { url, running, putText, ids } = await started({ limits: { tokensPerPut: 6 } });
  const bad = ['{"id": true}', '7', '{"id": 12345678901234567890}', '{"id": "\\ud800"}'];
  await putText(`[{"id": "a\\u0000"}, ${bad}, {"id": 2}]`);
  await putText(JSON.stringify(range(7).map((id) => ({ id }))));
  await putText('[{"id": 3}]');
  expect(await ids()).toEqual(['a\0', 2, 3]);
  const rejects = await sql(url, 'select token, reason from petrimesh.rejects order by id');
  expect(rejects.slice(0, 4).map(({ token }) => token)).toEqual(bad);
  expect([0, 2, 4].map((i) => rejects[i].reason)).toEqual(
    [/field 'id' does not fit/, /more digits/, /tokensPerPut/].map((each) => expect.stringMatching(each)),
  );
  expect((await running.marking()).sqlPuts).toEqual({ waiting: 0, rejected: 5 });
});

test('a put that could never fit the memory is rejected whole, and those around it land', async () => {
  const { url, client, putText, ids } = await started({ limits: { memoryBytes: 2 ** 20 } });
  await client.query('begin');
  for (const note of [{ id: 1 }, { id: 2, text: 'x'.repeat(3e6) }, { id: 3 }]) await putText(JSON.stringify([note]));
  await client.query('commit');
  expect(await ids()).toEqual([1, 3]);
  expect(await sql(url, 'select reason from petrimesh.rejects')).toMatchObject([{ reason: /alone would fill/ }]);
});

test('a put that sends no notification lands too', async () => {
  const { client, running, putText } = await started();
  await client.query('set petrimesh.notify = off');
  await putText('[{"id": 2}]');
  expect(await running.values(filed, { wait: '1m' })).toEqual([{ id: 2 }]);
});

test('the typed put checks its tokens before it sends any, and can delay them', async () => {
  const { running, client } = await started();
  await expect(put(client, net, notes, [{ id: 1 }, { id: null }])).rejects.toThrow(/Token 2 of 2.*field 'id'/);
  await expect(put(client, net, notes, [after('1s', { id: 1 })])).rejects.toThrow(/option delay/);
  await put(client, net, notes, [{ id: 2 }], { delay: '1h' });
  await eventually('it landed', async () => (await running.marking()).places.notes === 1);
  for await (const token of running.tokens(notes)) expect(token).toMatchObject({ state: 'delayed', value: { id: 2 } });
});

test('puts to a full place wait, in order, and hold up no other place', async () => {
  const { running, putText } = await started();
  for (const id of range(5)) await putText(`[{"id": ${id}}]`, 'tray');
  await putText('[{"id": "free"}]');
  expect(await running.values(filed, { wait: '1m' })).toEqual([{ id: 'free' }]);
  const { status, places, sqlPuts } = await running.marking();
  expect([status, places.tray < 5, places.tray + sqlPuts.waiting]).toEqual(['running', true, 5]);
  for (const id of range(5)) {
    const claim = await eventually('the next landed', () => running.claim(tray));
    expect(claim.tokens).toEqual([{ id }]);
    await claim.confirm();
  }
});

test('archives can be joined to other tables, and lose nothing that jsonb refuses', async () => {
  const { url, running } = await started();
  const odd = [
    { id: 'nul', text: 'a\0\\\0', data: { 'k\0': 1 } },
    { id: 'escape', text: '\\u0000' },
  ];
  const large = { id: 'large', text: 'ż'.repeat(3e6) };
  await running.put(notes, [...odd, large, { id: 'bytes', data: new Uint8Array([1, 2]) }]);
  await running.settled();
  expect((await running.values(filed)).slice(0, 3)).toEqual([...odd, large]);
  const rows = await sql(
    url,
    `select a.* from petrimesh.archives a join unnest($1::text[]) with ordinality as mine (id, n) on mine.id = a.token->>'id' order by n`,
    [['nul', 'escape', 'large', 'bytes']],
  );
  expect(rows).toMatchObject([
    { net: NET, place: 'filed', partition: 'p1', token: { text: 'a\ufffd\\\ufffd' }, exact: JSON.stringify(odd[0]) },
    { token: odd[1], exact: null },
    { token: large },
    { token: { data: { $bytes: 'AQI=' } } },
  ]);
});

test('a role that may only put can do that and nothing else, even while no worker runs', async () => {
  const { url, running } = await started();
  await running.stop();
  const putter = await newRole(server, url);
  const { username } = new URL(putter);
  const attempt = () => sql(putter, `select petrimesh.put($1, 'notes', '[{"id": 1}]'::jsonb)`, [NET]);
  await sql(url, `grant usage on schema petrimesh to ${username}`);
  await expect(attempt()).rejects.toThrow(/permission denied/);
  await sql(url, `grant execute on all functions in schema petrimesh to ${username}`);
  await attempt();
  for (const table of ['puts', 'archives', 'log_records', 'nets'])
    await expect(sql(putter, `select from petrimesh.${table}`)).rejects.toThrow(/permission denied/);
  expect(await (await started({ postgres: url })).ids()).toEqual([1]);
});

test('a second program stands by, reaches the net through the first, and takes over', async () => {
  const first = await started();
  const second = await started({ postgres: first.url });
  await second.running.put(notes, [{ id: 1 }]);
  await first.running.stop();
  await second.putText('[{"id": 2}]');
  expect(await second.ids()).toEqual([1, 2]);
});

test('once commits one of many calls with a key, gives all its result, and forgets a call that failed', async () => {
  const { url } = await started();
  const pool = new pg.Pool({ connectionString: url });
  onTestFinished(() => pool.end());
  await pool.query('create table counted (n serial)');
  const count = async (client) => (await client.query('insert into counted default values returning n')).rows[0];
  const failing = (client) => count(client).then(() => client.query('select 1 / 0').catch(() => {}));
  await expect(once(pool, 'k', failing)).rejects.toThrow(/aborted/);
  const cut = (client) => client.query('select pg_terminate_backend(pg_backend_pid())');
  await expect(once(pool, 'k', cut)).rejects.toThrow(/terminating/);
  expect(await Promise.all(range(8).map(() => once(pool, 'k', count)))).toEqual(range(8).map(() => ({ n: 2 })));
  for (const _ of range(2)) await once(pool, 'no result', async (client) => void (await count(client)));
  expect((await pool.query('select n from counted')).rows).toEqual([{ n: 2 }, { n: 3 }]);
});

test("the manual's example runs", async () => {
  const [url, cwd] = [await newDatabase(server), project()];
  const page = readFileSync(`${ROOT}docs/postgres.md`, 'utf8');
  writeFileSync(join(cwd, 'example.ts'), /```ts\n(.*?)```/s.exec(page)[1]);
  await sql(url, 'create table users (name text, credit int)');
  const program = [process.execPath, `${ROOT}node_modules/.bin/jiti`];
  const { stdout, status } = await new Command(['example.ts'], { program, cwd, env: { DATABASE_URL: url } }).ended;
  expect([stdout.trim(), status]).toEqual(['[ { credit: 5 } ]', 0]);
  expect(await sql(url, /```sql\n(select u.*?)```/s.exec(page)[1])).toMatchObject([{ name: 'ann' }]);
});
