/** Roles, the schema, the server's settings, TLS and poolers. */
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { run } from 'petrimesh/run';
import { expect, onTestFinished, test } from 'vitest';
import { PostgresBackend } from '../../libs/backends/postgres/postgres-backend.js';
import { EXPIRE_SQL } from '../../libs/backends/postgres/schema.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import net, { filed } from '../nets/notes.js';
import { netFile, petrimesh } from '../support/command.js';
import { takenPort } from '../support/nats.js';
import * as postgres from '../support/postgres.js';
import { range, silentLog } from '../support/scratch.js';
import { startGateway, startWorkers } from '../support/workers.js';

const { newDatabase, newRole, ownPostgres, sql, urlWith } = postgres;
const server = postgres.usePostgres();

/** Returns the warnings. */
async function connect(url, postgresListen = undefined) {
  const warnings = [];
  const warn = (warning) => warnings.push(warning);
  await (await PostgresBackend.connect({ postgres: url, postgresListen }, 'test', DEFAULT_LIMITS, warn)).close();
  return warnings;
}

test('processes that start together create the schema once', async () => {
  const url = await newDatabase(server);
  expect(await Promise.all(range(6).map(() => connect(url)))).toEqual(range(6).map(() => []));
  expect(await sql(url, 'select version from petrimesh.schema_version')).toEqual([{ version: 1 }]);
});

test('a role that may create nothing is told what to do, and works once a DBA has run the printed SQL', async () => {
  const dba = await newDatabase(server);
  const url = await newRole(server, dba);
  await expect(connect(url)).rejects.toMatchObject({ code: 'forbidden', message: /petrimesh schema/ });
  const { stdout } = await petrimesh(['schema']);
  for (const _ of range(2)) await sql(dba, stdout);
  const { username } = new URL(url);
  await sql(dba, `grant usage on schema petrimesh to ${username}`);
  await sql(dba, `grant select, insert, update, delete on all tables in schema petrimesh to ${username}`);
  const running = await run(net, { postgres: url, log: silentLog });
  onTestFinished(() => running.stop());
  await sql(dba, `select petrimesh.put('it''s; notes', 'notes', '[{"id": 1}, {}]')`);
  expect(await running.values(filed, { wait: '1m' })).toEqual([{ id: 1 }]);
});

test('a schema of a later release is refused', async () => {
  const url = await newDatabase(server);
  await connect(url);
  await sql(url, 'update petrimesh.schema_version set version = 99');
  await expect(connect(url)).rejects.toThrow(/has version 99, and this release knows up to 1/);
});

test('old keys and rejects are deleted, and young ones kept', async () => {
  const url = await newDatabase(server);
  await connect(url);
  const ages = "unnest(array['1 day', '40 days']) age";
  await sql(url, `insert into petrimesh.put_keys select 'n', age, '', now() - age::interval from ${ages}`);
  await sql(url, `insert into petrimesh.applied select age, '', now() - age::interval from ${ages}`);
  await sql(url, EXPIRE_SQL);
  const left = await sql(url, 'select key from petrimesh.put_keys union all select key from petrimesh.applied');
  expect(left).toEqual([{ key: '1 day' }, { key: '1 day' }]);
});

test('settings that lose data are refused or warned of', async () => {
  const own = await ownPostgres({ fsync: 'off', autovacuum: 'off' });
  const url = await newDatabase(own);
  expect((await connect(url)).join()).toMatch(/fsync=off.*autovacuum=off/);
  await sql(url, "alter role current_user set default_transaction_isolation = 'serializable'");
  await expect(connect(url)).rejects.toThrow(/isolation serializable.*alter role/);
  await sql(url, 'alter role current_user set synchronous_commit = off');
  await expect(connect(url)).rejects.toThrow(/synchronous_commit=off.*alter role/);
  await expect(connect(await newDatabase(own, "encoding 'SQL_ASCII' template template0"))).rejects.toThrow(/UTF8/);
});

test('no error shows the password', async () => {
  const url = await newDatabase(server);
  const { port, release } = await takenPort();
  await release();
  const cases = [
    [urlWith(url, { password: 'hunter2' }), 2, /Check the user and password/],
    [urlWith(url, { password: '' }), 2, /asks for a password/],
    [urlWith(url, { pathname: 'absent' }), 2, /Create the database/],
    [urlWith(url, { port }), 1, /Check that it is up/],
    [url.replace(/:hunter2.*@/, `:${postgres.PASSWORD}@`), 2, /percent-encoded/],
    [url.replace(/:hunter2.*@/, ':x@9k/hunter2@'), 2, /percent-encoded/],
    [url.replace('postgres://', ''), 2, /begin with postgres/],
    [`${url}?sslmode=verify-full`, 1, /sslmode/],
  ];
  for (const [given, expected, message] of cases) {
    const { status, stderr } = await petrimesh(['gateway', '--postgres', given]);
    expect([status, stderr]).toEqual([expected, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/hunter2|\n +at /);
  }
  expect((await petrimesh(['gateway', '--postgres', url, '--nats', 'x'])).stderr).toMatch(/cannot be used with/);
  await expect(run(net, { postgres: undefined })).rejects.toThrow(/postgres is undefined/);
});

test('TLS checks the certificate', async () => {
  const folder = postgres.serverFolder();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout k -out c';
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
  const [key, cert] = ['k', 'c'].map((name) =>
    postgres.serverFile(folder, `${name}.pem`, readFileSync(`${folder}/${name}`)),
  );
  const own = await ownPostgres({ ssl: 'on', ssl_key_file: key, ssl_cert_file: cert });
  const url = `${urlWith(await newDatabase(own), { hostname: 'localhost' })}?sslmode=verify-full`;
  await expect(connect(url)).rejects.toThrow(/self.signed.*sslrootcert/);
  expect(await connect(`${url}&sslrootcert=${cert}`)).toEqual([]);
});

test('behind PgBouncer in transaction mode it says what would be quicker, and works either way', async () => {
  const direct = await newDatabase(server);
  const url = await postgres.pooled(direct);
  expect(await connect(url, direct)).toEqual([]);
  const [worker] = await startWorkers(netFile('notes'), url, ['a', 'b']);
  expect(worker.stderr).toMatch(/PgBouncer.*--postgres-listen/);
  const api = (await startGateway(url, ['--postgres-listen', direct]))("it's; notes");
  const tokens = range(40).map((id) => ({ id }));
  await sql(url, `select petrimesh.put('it''s; notes', 'notes', $1)`, [JSON.stringify(tokens)]);
  await api.put('notes', tokens);
  expect((await api.rest()).places.filed).toBe(80);
});
