/** The counts of pods that `scale --follow` reads and sets, through the Kubernetes API, with the pod's service account. */
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { Agent, fetch } from 'undici';
import { messageOf, PetrimeshError } from '../../../../libs/net/errors.js';

const TIMEOUT_MS = 10_000;

export class StatefulSets {
  static async open(account: string): Promise<StatefulSets> {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
    const [ca, namespace] = await Promise.all(
      ['ca.crt', 'namespace'].map((file) => readFile(join(account, file), 'utf8').catch(() => undefined)),
    );
    if (!host || !ca || !namespace)
      throw new PetrimeshError(
        'input',
        `--follow works only in a Kubernetes pod, with a service account mounted at ${account}.`,
      );
    const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}/apis/apps/v1/namespaces/${namespace.trim()}/statefulsets`;
    return new StatefulSets(account, url, new Agent({ connect: { ca } }));
  }

  private constructor(
    private readonly account: string,
    private readonly url: string,
    private readonly dispatcher: Agent,
  ) {}

  /** How many pods it is meant to have, whether or not they run. */
  async replicasOf(name: string): Promise<number> {
    return (await this.call('GET', name)).spec.replicas ?? 0;
  }

  async setReplicas(name: string, replicas: number, mayShrink: boolean): Promise<void> {
    const now = await this.replicasOf(name);
    if (replicas > now || (replicas < now && mayShrink)) await this.call('PATCH', name, { spec: { replicas } });
  }

  private async call(method: string, name: string, body?: object): Promise<{ spec: { replicas?: number } }> {
    // Read for each call, since Kubernetes replaces it every hour.
    const token = await readFile(join(this.account, 'token'), 'utf8');
    const response = await fetch(`${this.url}/${encodeURIComponent(name)}/scale`, {
      method,
      dispatcher: this.dispatcher,
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: { authorization: `Bearer ${token.trim()}`, 'content-type': 'application/merge-patch+json' },
      body: body ? JSON.stringify(body) : null,
    }).catch((error) => {
      throw new PetrimeshError('unavailable', `Kubernetes does not answer: ${messageOf(error.cause ?? error)}`);
    });
    if (response.ok) return (await response.json()) as { spec: { replicas?: number } };
    await response.body?.cancel();
    throw new PetrimeshError(
      'unavailable',
      `Kubernetes answers ${response.status} for StatefulSet '${name}'. It must exist, and the service account must have the right to ${method.toLowerCase()} its scale.`,
    );
  }
}
