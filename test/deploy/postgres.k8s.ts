/** The chart on a real control plane, with a real PostgreSQL behind PgBouncer, while a client makes transfers. */
import { rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { newDatabase, ownPostgres, pooled, serverFile, serverFolder, sql } from '../support/postgres.js';
import { eventually } from '../support/scratch.js';
import { startBank, useBank } from './support/bank.js';
import { CHART } from './support/control-plane.js';

test('every kind of pod runs on PostgreSQL, and no token is lost', { timeout: 600_000 }, async () => {
  const postgres = { urlSecret: 'db', listenUrlKey: 'direct', caSecret: 'db-ca' };
  const { api, helm, tls, kubelet, deploy } = await startBank({ postgres });
  const folder = serverFolder();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [ssl_cert_file, ssl_key_file] = [serverFile(folder, 'cert', tls.cert), serverFile(folder, 'key', tls.key)];
  const server = await ownPostgres({ ssl: 'on', ssl_cert_file, ssl_key_file });
  const database = await newDatabase(server);
  const direct = `${database}?sslmode=verify-full&sslrootcert=/etc/petrimesh/ca/ca.crt`;
  await api('POST', 'secrets', { metadata: { name: 'db' }, stringData: { url: await pooled(database), direct } });
  await api('POST', 'secrets', { metadata: { name: 'db-ca' }, stringData: { 'ca.crt': tls.cert } });

  await deploy({ partitions: 2 });
  const { url, token, transfers } = await useBank(api, kubelet);
  const get = (path) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  const has = (names) =>
    eventually(
      () => `it had ${names}\n${kubelet.logs}`,
      async () => {
        const { moving, partitions } = await (await get('/v1/nets/bank/partitions')).json();
        return (
          !moving &&
          partitions
            .map(({ name, up }) => up && name)
            .sort()
            .join(' ') === names
        );
      },
    );
  await has('p1 p2');
  const [{ secured }] = await sql(server.url, 'select count(*)::int as secured from pg_stat_ssl where ssl');
  expect(secured, 'The workers and the gateway listen over TLS').toBeGreaterThanOrEqual(3);
  await sql(database, `select petrimesh.put('bank', 'orders', '[{"ref": 1}]')`);
  await eventually('the alert had a reject to count', async () =>
    /^petrimesh_sql_rejects_total{net="bank"} 1$/m.test(await (await get('/metrics')).text()),
  );

  await deploy({ partitions: 1, standbys: true });
  await has('p1');
  await deploy({ partitions: 2, autoscaling: { enabled: true, maxPartitions: 2 } });
  await has('p1 p2');
  expect((await helm('upgrade', 'bank', CHART, '--reset-values')).stderr).toMatch(/between NATS and PostgreSQL/);

  await transfers.check();
  const pods = [...kubelet.pods.values()];
  const kinds = new Set(pods.map(({ name }) => name.split('-')[1]));
  expect([...kinds].sort().join(' ')).toBe('drain gateway scale scaler standby worker');
  expect(
    pods.filter(({ restarts }) => restarts > 0).map(({ name }) => name),
    kubelet.logs,
  ).toEqual([]);
  const { stdout: release } = await helm('get', 'all', 'bank');
  expect(release).toContain('on PostgreSQL');
  expect(release + pods.map(({ command }) => command?.stderr)).not.toContain('hunter2');
});
