/** The chart's values, against a real API server's validation and its `restricted` level. */
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { METRICS } from '../../services/gateway/metrics.js';
import { CHART, NAMESPACE, startControlPlane } from './support/control-plane.js';

const ODD = 'a "b": $(HOME) {{ c }}\n# d';
const placed = { podAnnotations: { a: 'b' }, nodeSelector: { a: 'b' }, tolerations: [{ operator: 'Exists' }] };
const VALUES = {
  defaults: {},
  everything: {
    image: { repository: 'example.test/net', tag: '1', pullPolicy: 'Always', pullSecrets: [{ name: 'pull' }] },
    net: {
      file: 'my net.ts',
      export: 'other',
      set: { text: ODD, most: 5_000_000, list: ['a'] },
      limits: { inboxBytes: '64MiB', tokensPerPut: 2_000_000 },
    },
    bindAddress: '::',
    workers: {
      ...placed,
      partitions: 32,
      standbys: true,
      disk: { size: '50Gi', storageClass: 'fast' },
      dedicated: { 'a-very-long-name': { keys: [ODD, 7], resources: { limits: { memory: '8Gi' } } }, no: { keys: [] } },
      env: [{ name: 'A', value: 'b' }],
      envFrom: [{ secretRef: { name: 'proxies' } }],
      volumes: [{ name: 'tmp', emptyDir: {} }],
      volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
      serviceAccountName: 'effects',
    },
    gateway: {
      ...placed,
      autoscaling: { enabled: true },
      ingress: {
        enabled: true,
        host: 'nets.example.test',
        className: 'nginx',
        tlsSecret: 'tls',
        annotations: { a: 'b' },
      },
    },
    nats: { ...placed, storageGi: 2000, storageClassName: 'fast' },
    networkPolicy: { gatewayFrom: [{ podSelector: {} }], workerEgress: [{ ports: [{ port: 443 }] }] },
    monitoring: { serviceMonitor: true, alerts: true, dashboard: true, labels: { release: 'prometheus' } },
  },
  external: {
    nats: { external: { url: 'tls://nats.example.test:4222', credsSecret: 'creds', caSecret: 'ca' } },
    gateway: { ingress: { enabled: true, host: 'nets.example.test' } },
    networkPolicy: { workerEgress: [{}] },
    existingSecret: 'mine',
  },
  postgres: {
    postgres: { urlSecret: 'db', urlKey: 'pooled', listenUrlKey: 'direct', caSecret: 'ca', ports: [6432, 5432] },
    workers: { standbys: true, dedicated: { big: { keys: [] } } },
    networkPolicy: { workerEgress: [{ ports: [{ port: 443 }] }] },
  },
  scaled: { workers: { standbys: true, autoscaling: { enabled: true } } },
  keda: {
    workers: { autoscaling: { enabled: true, backlog: { place: ODD, prometheusUrl: 'http://prometheus:9090' } } },
  },
  bare: {
    nats: { external: { urlSecret: 'nats' } },
    networkPolicy: { enabled: false },
    workers: { partitions: 1, env: [{ name: 'NODE_OPTIONS', value: '--enable-source-maps' }] },
    gateway: { resources: null },
  },
};
const REFUSED = [
  [{ workers: { partition: 3 } }, /partition/],
  [{ workers: { partitions: 0 } }, /partitions/],
  [{ workers: { dedicated: { p1: { keys: [] } } } }, /p1/],
  [{ gateway: { ingress: { enabled: true } } }, /host/],
  [{ workers: { autoscaling: { enabled: true, maxPartitions: 1 } } }, /maxPartitions/],
  [{ workers: { autoscaling: { enabled: true, cpuPercent: 0 } } }, /nothing to measure/],
  [{ workers: { autoscaling: { enabled: true, backlog: { place: 'jobs' } } } }, /prometheusUrl/],
  [{ postgres: { urlSecret: 'db' }, nats: { external: { url: 'nats://nats:4222' } } }, /nats.external.url, and not/],
  [{ postgres: { urlSecret: 'db' }, nats: { external: { caSecret: 'ca' } } }, /nats.external.caSecret, and not/],
  [{ postgres: { listenUrlKey: 'direct' } }, /listenUrlKey needs postgres.urlSecret/],
  [{ postgres: { caSecret: 'ca' } }, /caSecret needs postgres.urlSecret/],
  [{ postgres: { url: 'postgres://db/jobs' } }, /'url' not allowed/],
  [{ postgres: { urlSecret: 'postgres://me:hunter2@db/jobs' } }, /^(?!.*hunter2).*urlSecret must be a name/s],
  [{ postgres: { urlSecret: 'db' }, workers: { env: [{ name: 'PETRIMESH_NATS' }] } }, /sets PETRIMESH_NATS/],
  [{ workers: { env: [{ name: 'PETRIMESH_POSTGRES' }] } }, /sets PETRIMESH_POSTGRES/],
];

test('every set of values passes strict validation, and wrong ones are refused', async () => {
  const { api, file, helm, kubectl } = await startControlPlane({ controllers: false });
  // Only their names: the operators' own schemas are not at hand.
  for (const kind of ['ServiceMonitor', 'PrometheusRule', 'ScaledObject']) {
    const [group, name] = kind === 'ScaledObject' ? ['keda.sh', 'v1alpha1'] : ['monitoring.coreos.com', 'v1'];
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    await api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind, plural },
        versions: [{ name, served: true, storage: true, schema }],
      },
    });
  }
  expect((await kubectl('wait', 'crd', '--all', '--for=condition=Established')).status).toBe(0);
  const render = (values) =>
    helm('template', 'a-name-of-25-characters-x', CHART, '-n', NAMESPACE, '--kube-version=1.31.0', '-f', file(values));
  const validate = (text) =>
    kubectl('apply', '--dry-run=server', '--validate=strict', '--warnings-as-errors', '-f', file(text));

  const rendered = {};
  for (const [name, values] of Object.entries(VALUES)) {
    const { stdout, stderr } = await render(values);
    expect(stderr, name).toBe('');
    expect(await validate(stdout), name).toMatchObject({ stderr: '', status: 0 });
    rendered[name] = stdout;
  }
  expect((await validate(rendered.bare.replace('runAsNonRoot: true', 'runAsNonRoot: false'))).stderr).toMatch(
    /restricted/,
  );
  expect((await validate(rendered.bare.replace('periodSeconds', 'periodSecs'))).stderr).toMatch(/unknown field/);
  for (const [values, cause] of REFUSED)
    expect(await render(values)).toMatchObject({ status: 1, stderr: expect.stringMatching(cause) });
  expect((await helm('template', 'my.jobs', CHART, '--kube-version=1.31.0')).stderr).toMatch(/use no dot/);

  const onPostgres = parseAllDocuments(rendered.postgres).map((each) => each.toJS());
  expect(JSON.stringify(onPostgres)).not.toMatch(/nats|4222/i);
  expect(onPostgres.find((each) => each?.spec?.egress).spec.egress.slice(1)).toEqual([
    { ports: [{ port: 6432 }, { port: 5432 }] },
    { ports: [{ port: 443 }] },
  ]);
  expect(rendered.defaults).not.toMatch(/postgres/i);

  const objects = parseAllDocuments(rendered.everything).map((each) => each.toJS());
  const { env } = objects.find((each) => each.metadata.name.endsWith('-standby')).spec.template.spec.containers[0];
  expect(Object.fromEntries(env.map(({ name, value }) => [name, value]))).toMatchObject({
    PETRIMESH_SET: `list=["a"]\nmost=5000000\ntext=${JSON.stringify(ODD).split('$').join('$$')}`,
    PETRIMESH_LIMIT: 'inboxBytes=64MiB\ntokensPerPut=2000000',
  });
  const heaps = (text) => Array.from(text.matchAll(/(?:old-space-size=|GOMEMLIMIT, value: )(\d+)/g), ([, n]) => +n);
  expect(heaps(rendered.everything).sort()).toEqual([1536, 1536, 1536, 1536, 1536, 6144]);
  expect(heaps(rendered.bare)).toEqual([]);
  expect(rendered.defaults).not.toContain('pre-upgrade');
  // A StatefulSet's pods carry its name and a hash of ten characters in one label.
  for (const { metadata } of objects.filter(({ kind }) => kind === 'StatefulSet'))
    expect(metadata.name.length).toBeLessThanOrEqual(52);
  const queried = Array.from(rendered.everything.matchAll(/(petrimesh_\w+?)(_bucket)?\b/g), ([, name]) => name);
  expect(queried.length).toBeGreaterThan(15);
  expect(queried.filter((name) => !METRICS[name])).toEqual([]);
});
