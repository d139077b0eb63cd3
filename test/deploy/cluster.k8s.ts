/** The chart on a real control plane, with real NATS servers and workers, while a client makes transfers. */
import { expect, test } from 'vitest';
import { petrimesh } from '../support/command.js';
import { eventually } from '../support/scratch.js';
import { startBank, useBank } from './support/bank.js';

test('it scales, rolls and loses pods under load, and no token is lost', { timeout: 600_000 }, async () => {
  const { api, kubectl, kubelet, deploy } = await startBank();
  const workerPods = () => [...kubelet.pods.values()].filter(({ name }) => name.includes('-worker-'));

  await deploy({ partitions: 2 });
  const { data, url, token, transfers } = await useBank(api, kubelet);
  expect((await fetch(`${url}/v1/nets`)).status).toBe(401);
  /** The table is as given, and transfers still go through. */
  const has = async (names, pins = []) => {
    const response = await fetch(`${url}/v1/nets/bank/partitions`, { headers: { authorization: `Bearer ${token}` } });
    const view = await response.json();
    expect(view).toMatchObject({ moving: false, pins });
    expect(view.partitions.map(({ name }) => name).sort()).toEqual(names.split(' '));
    const before = transfers.acknowledged.length;
    await eventually('a transfer was acknowledged', () => transfers.acknowledged.length > before);
  };
  await has('p1 p2');
  await deploy({ partitions: 4 });
  await has('p1 p2 p3 p4');
  await deploy({ partitions: 2 });
  await has('p1 p2');
  for (const { command } of workerPods().filter(({ name }) => /[34]$/.test(name)))
    expect(command.stderr, 'It was drained by its own worker').toMatch(/has been removed/);
  const dedicated = { vip: { keys: ['a1', 'a2'] } };
  const pins = dedicated.vip.keys.map((key) => ({ key, partition: 'vip' }));
  await deploy({ partitions: 4, dedicated });
  await has('p1 p2 p3 p4 vip', pins);
  expect(
    workerPods().filter(({ name }) => name.endsWith('1')),
    'Scaling restarts no pod',
  ).toHaveLength(1);

  const old = workerPods();
  await deploy({ partitions: 4, dedicated, podAnnotations: { round: '2' } });
  await has('p1 p2 p3 p4 vip', pins);
  expect(old.map(({ command }) => command.status)).toEqual(old.map(() => 0));

  const lost = [...kubelet.pods.values()].filter(({ name, gone }) => !gone && /worker-2|nats-0/.test(name));
  await kubectl('delete', 'pod', '--force', '--grace-period=0', ...lost.map(({ name }) => name));
  await eventually('they were replaced', () =>
    lost.every(({ name, uid }) =>
      [...kubelet.pods.values()].some((pod) => pod.name === name && pod.uid !== uid && pod.ready),
    ),
  );
  expect(lost.map(({ command }) => command.status)).toEqual(['SIGKILL', 'SIGKILL']);
  await has('p1 p2 p3 p4 vip', pins);

  await kubectl('scale', 'statefulset/bank-worker', '--replicas=2');
  await eventually('two pods were left', () => workerPods().filter(({ gone }) => !gone).length === 2);
  const { stdout } = await petrimesh(['partitions', 'list', '--url', url], { env: { PETRIMESH_TOKEN: token } });
  expect(stdout).toMatch(/Down: p[34], p[34]\. Their tokens are safe.*partitions remove/);
  await deploy({ partitions: 2, standbys: true, podAnnotations: { round: '2' } }, '--force-conflicts');
  await has('p1 p2');

  await transfers.check();
  expect(
    [...kubelet.pods.values()].filter(({ restarts }) => restarts > 0).map(({ name }) => name),
    kubelet.logs,
  ).toEqual([]);
  expect(kubelet.logs).not.toContain(atob(data['nats-password']));
  expect((await api('GET', 'secrets/bank-secrets')).data).toEqual(data);
});
