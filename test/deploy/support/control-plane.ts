/** A real etcd, API server and controller manager on loopback, with a namespace at the `restricted` level. */
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, fetch } from 'undici';
import { Command, ROOT } from '../../support/command.js';
import { freePorts } from '../../support/nats.js';
import { eventually, scratch } from '../../support/scratch.js';

export const NAMESPACE = 'nets';
export const CHART = `${ROOT}deploy/chart`;

export async function startControlPlane({ controllers }) {
  const [cwd, token] = [scratch(), randomUUID()];
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcd, peer, server] = [
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://127.0.0.1:${port}`,
  ];
  const certificate =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', certificate.split(' '), { cwd, stdio: 'pipe' });
  writeFileSync(join(cwd, 'tokens'), `${token},admin,1,system:masters\n`);
  const config = {
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(cwd, 'cert') } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: NAMESPACE } }],
    'current-context': 'test',
  };
  writeFileSync(join(cwd, 'kubeconfig'), JSON.stringify(config), { mode: 0o600 });
  const env = { KUBECONFIG: join(cwd, 'kubeconfig'), HOME: cwd };
  const start = (program, args) => new Command(args, { program: [program], cwd, env });
  const flags = (given) => Object.entries(given).map(([name, value]) => `--${name}=${value}`);

  start(
    'etcd',
    flags({
      'data-dir': 'etcd',
      'unsafe-no-fsync': true,
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    }),
  );
  const apiServer = start(
    'kube-apiserver',
    flags({
      'etcd-servers': etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': 'cert',
      'tls-private-key-file': 'key',
      'token-auth-file': 'tokens',
      'authorization-mode': 'RBAC',
      'service-account-issuer': server,
      'service-account-key-file': 'cert',
      'service-account-signing-key-file': 'key',
      'service-cluster-ip-range': '10.96.0.0/24',
    }),
  );

  const dispatcher = new Agent({ connect: { ca: readFileSync(join(cwd, 'cert')) } });
  /** A path without a leading slash is in the namespace. */
  const api = async (method, path, body = undefined) => {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const response = await fetch(server + (path.startsWith('/') ? path : `/api/v1/namespaces/${NAMESPACE}/${path}`), {
      method,
      dispatcher,
      headers: { authorization: `Bearer ${token}`, 'content-type': type },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    return { ok: response.ok, code: response.status, ...(text.startsWith('{') && JSON.parse(text)) };
  };
  await eventually(
    () => `the API server was ready. It said:\n${apiServer.stderr.slice(-2000)}`,
    async () => (await api('GET', '/readyz').catch(() => ({}))).ok,
  );
  const labels = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  await api('POST', '/api/v1/namespaces', { metadata: { name: NAMESPACE, labels } });
  if (controllers)
    start(
      'kube-controller-manager',
      flags({
        kubeconfig: 'kubeconfig',
        'secure-port': 0,
        'leader-elect': false,
        'horizontal-pod-autoscaler-sync-period': '1s',
        'root-ca-file': 'cert',
        'service-account-private-key-file': 'key',
        'flex-volume-plugin-dir': join(cwd, 'flex'),
        // Endpoints may not have loopback addresses, and no node reports in.
        controllers: '*,-node-lifecycle-controller,-endpoints-controller,-endpointslice-controller',
      }),
    );

  const file = (content) => {
    const path = join(cwd, randomUUID());
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  };
  return {
    api,
    port,
    tls: { cert: readFileSync(join(cwd, 'cert'), 'utf8'), key: readFileSync(join(cwd, 'key'), 'utf8') },
    file,
    helm: (...args) => start('helm', args).ended,
    kubectl: (...args) => start('kubectl', args).ended,
  };
}
