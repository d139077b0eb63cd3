/** Kubernetes's own autoscaler scales the workers by the gateway's backlog metric, while a client makes transfers. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/scratch.js';
import { startBank, useBank } from './support/bank.js';
import { NAMESPACE } from './support/control-plane.js';

const GROUP = 'external.metrics.k8s.io';

/** Plays the adapter that would pass a Prometheus metric on to the autoscaler. */
async function serveMetric({ api, tls }, read) {
  const apiVersion = `${GROUP}/v1beta1`;
  const server = createServer(tls, async ({ url }, response) => {
    const answer = (body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    const resources = [{ name: 'backlog', namespaced: true, kind: 'ExternalMetricValueList', verbs: ['get'] }];
    if (url.split('?')[0].endsWith(apiVersion))
      return answer({ kind: 'APIResourceList', groupVersion: apiVersion, resources });
    const value = url.includes('/backlog') ? await read().catch(() => {}) : undefined;
    if (value === undefined) return response.writeHead(404).end();
    answer({
      kind: 'ExternalMetricValueList',
      apiVersion,
      items: [{ metricName: 'backlog', timestamp: new Date(), value: String(value) }],
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const spec = { type: 'ExternalName', externalName: 'localhost' };
  await api('POST', '/api/v1/namespaces/default/services', { metadata: { name: 'adapter' }, spec });
  const service = { namespace: 'default', name: 'adapter', port: server.address().port };
  await api('POST', '/apis/apiregistration.k8s.io/v1/apiservices', {
    metadata: { name: `v1beta1.${GROUP}` },
    spec: {
      group: GROUP,
      version: 'v1beta1',
      service,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  });
}

test('partitions follow the backlog up, down and up again, and no token is lost', { timeout: 600_000 }, async () => {
  const plane = await startBank();
  const { api, kubelet, deploy } = plane;
  await deploy({ partitions: 2 });
  const { url, token, admin, transfers } = await useBank(api, kubelet);
  const get = (path) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  await serveMetric(plane, async () => {
    const counts = (await (await get('/metrics')).text()).matchAll(
      /^petrimesh_tokens.*"orders",state="available"} (\d+)/gm,
    );
    return Array.from(counts, ([, count]) => Number(count)).reduce((a, b) => a + b);
  });
  const metrics = [
    { type: 'External', external: { metric: { name: 'backlog' }, target: { type: 'AverageValue', averageValue: 60 } } },
  ];
  const autoscaling = { enabled: true, maxPartitions: 4, cpuPercent: 0, metrics, upSeconds: 2, downSeconds: 10 };
  const replicasOf = async (set) =>
    (await api('GET', `/apis/apps/v1/namespaces/${NAMESPACE}/statefulsets/bank-${set}`)).spec.replicas;
  const counts = [];
  const has = (names) =>
    eventually(
      () => `it had ${names}, after ${counts} pods\n${kubelet.logs}`,
      async () => {
        const [view, pods] = [await (await get('/v1/nets/bank/partitions')).json(), await replicasOf('worker')];
        if (pods !== counts.at(-1)) counts.push(pods);
        await sleep(200);
        return (
          !view.moving &&
          view.partitions
            .map(({ name, up }) => up && name)
            .sort()
            .join(' ') === names
        );
      },
      120_000,
    );

  await deploy({ partitions: 2, autoscaling });
  await has('p1 p2');
  await admin.pause();
  await has('p1 p2 p3 p4');
  await deploy({ partitions: 2, autoscaling: { ...autoscaling, upSeconds: 3 } });
  expect(await replicasOf('worker'), 'An upgrade leaves the count to the autoscaler').toBe(4);
  await admin.resume();
  await has('p1 p2');
  expect(counts.join(), 'It never turned back').toMatch(/^2,(3,)?4,3,2$/);

  await deploy({ partitions: 2, standbys: true, autoscaling: { ...autoscaling, maxPartitions: 3 } });
  await admin.pause();
  await has('p1 p2 p3');
  expect(await replicasOf('standby')).toBe(3);
  await admin.resume();
  await transfers.check();
  expect(
    [...kubelet.pods.values()].filter(({ restarts }) => restarts > 0).map(({ name }) => name),
    kubelet.logs,
  ).toEqual([]);
});
