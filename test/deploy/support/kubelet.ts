/** Plays the scheduler, the kubelet, DNS and kube-proxy: it runs each pod's own arguments, variables, files and probes. */
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { signal } from '../../support/command.js';
import { Containers } from './containers.js';

const POLL_MS = 200;

export class Kubelet {
  readonly containers = new Containers();
  /** Every pod that it has run, by uid. */
  readonly pods = new Map();
  private services = [];
  private readonly proxies = new Map();
  private stopped = false;
  private readonly api;
  private readonly plane;

  constructor(plane) {
    this.plane = plane;
    this.api = plane.api;
    const watching = this.watch();
    onTestFinished(async () => {
      this.stopped = true;
      for (const proxy of this.proxies.values()) proxy.close();
      await watching;
      await Promise.all(Array.from(this.pods.values(), (pod) => pod.living));
    });
  }

  get logs() {
    return Array.from(this.pods.values(), ({ name, command }) => `${name}:\n${command?.stderr.slice(-700)}`).join('\n');
  }

  private async watch() {
    await this.api('POST', '/api/v1/nodes', { metadata: { name: 'node' } });
    for (; !this.stopped; await sleep(POLL_MS)) {
      const { items } = await this.api('GET', 'pods');
      this.services = (await this.api('GET', 'services')).items;
      for (const service of this.services) this.proxy(service);
      for (const pod of this.pods.values()) pod.object = items.find(({ metadata }) => metadata.uid === pod.uid);
      for (const object of items) {
        const { uid, name } = object.metadata;
        // One that was deleted by force may still hold the name's address.
        if (this.pods.has(uid) || [...this.pods.values()].some((pod) => pod.name === name && !pod.gone)) continue;
        const pod = { uid, name, object, ready: false, restarts: 0 };
        this.pods.set(uid, pod);
        pod.living = this.live(pod).finally(() => Object.assign(pod, { gone: true, ready: false }));
      }
    }
  }

  private async live(pod) {
    const { spec } = pod.object;
    const [container] = spec.containers;
    const leaving = () => this.stopped || !pod.object || pod.object.metadata.deletionTimestamp;
    await this.api('POST', `pods/${pod.name}/binding`, { metadata: { name: pod.name }, target: { name: 'node' } });
    for (; !leaving(); await sleep(1000)) {
      const prepared = await this.prepare(pod.object);
      if (!prepared || leaving()) continue;
      pod.command = await this.containers.start(prepared);
      await this.probe(pod, container, () => leaving() || pod.command.status !== undefined);
      pod.ready = false;
      if (leaving()) break;
      signal(pod.command.child.pid, 'SIGKILL');
      const { status } = await pod.command.ended;
      if (spec.restartPolicy !== 'Always') await this.report(pod, status === 0 ? 'Succeeded' : 'Failed');
      else {
        pod.restarts++;
        await this.report(pod, 'Running');
      }
      while (spec.restartPolicy !== 'Always' && !leaving()) await sleep(POLL_MS);
    }
    if (this.stopped) return;
    if (pod.command && pod.command.status === undefined) {
      const graceMs = 1000 * (pod.object?.metadata.deletionGracePeriodSeconds ?? 0);
      const killer = setTimeout(() => signal(pod.command.child.pid, 'SIGKILL'), graceMs);
      await sleep(1000 * (container.lifecycle?.preStop.sleep.seconds ?? 0));
      if (graceMs > 0) signal(pod.command.child.pid, 'SIGTERM');
      await pod.command.ended;
      clearTimeout(killer);
    }
    if (this.stopped) return;
    await this.report(pod, pod.command?.status === 0 ? 'Succeeded' : 'Failed');
    await this.api('DELETE', `pods/${pod.name}`, { gracePeriodSeconds: 0, preconditions: { uid: pod.uid } });
  }

  /** Undefined while a Secret or ConfigMap that it names is missing. */
  private async prepare({ metadata, spec }) {
    const [{ image, args, env: declared = [], volumeMounts = [] }] = spec.containers;
    const read = async (kind, name) => {
      const { data } = await this.api('GET', `${kind}/${name}`);
      const decoded = ([key, text]) => [key, kind === 'secrets' ? atob(text) : text];
      return data && Object.fromEntries(Object.entries(data).map(decoded));
    };
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(this.plane.port) };
    const expanded = (text) => text.replace(/\$\$|\$\((\w+)\)/g, (whole, name) => (name ? (env[name] ?? whole) : '$'));
    for (const { name, value = '', valueFrom: { fieldRef, secretKeyRef, configMapKeyRef } = {} } of declared) {
      const [, field, label] = /^metadata\.(\w+)(?:\['(.*)'\])?$/.exec(fieldRef?.fieldPath) ?? [];
      const source = secretKeyRef ?? configMapKeyRef;
      if (source) env[name] = (await read(secretKeyRef ? 'secrets' : 'configmaps', source.name))?.[source.key];
      else env[name] = fieldRef ? (label ? metadata[field][label] : metadata[field]) : expanded(value);
    }
    const mounts = {};
    for (const { name, mountPath } of volumeMounts) {
      const { configMap, secret, projected } = spec.volumes.find((volume) => volume.name === name);
      const source = configMap?.name ?? secret?.secretName;
      mounts[mountPath] = source ? await read(secret ? 'secrets' : 'configmaps', source) : {};
      if (projected) mounts[mountPath] = await this.accountOf(metadata, spec);
    }
    this.services = (await this.api('GET', 'services')).items;
    const resolve = (host) => {
      const [service, pod] = host.split('.').reverse();
      const found = this.services.find((each) => each.metadata.name === service);
      if (!found || Boolean(pod) !== (found.spec.clusterIP === 'None') || (pod && spec.subdomain !== service))
        throw new Error(`No Service gives the name ${host}`);
      return pod ?? service;
    };
    if ([...Object.values(env), ...Object.values(mounts)].includes(undefined)) return undefined;
    return { name: metadata.name, image, args: args.map(expanded), env, mounts, resolve };
  }

  private async accountOf({ namespace }, { serviceAccountName }) {
    const { status } = await this.api('POST', `serviceaccounts/${serviceAccountName}/token`, { spec: {} });
    return { token: status.token, 'ca.crt': this.plane.tls.cert, namespace };
  }

  /** Returns once it is told to, or a probe says that the container must be killed. */
  private async probe(pod, { startupProbe, readinessProbe, livenessProbe, ports }, isOver) {
    await this.report(pod, 'Running');
    const passes = ({ httpGet: { path, port }, timeoutSeconds }) => {
      const { containerPort } = ports.find(({ name }) => name === port);
      const url = `http://${this.containers.addressOf(pod.name)}:${containerPort}${path}`;
      return fetch(url, { signal: AbortSignal.timeout(timeoutSeconds * 1000) }).then(
        async (response) => Boolean(await response.text()) && response.ok,
        () => false,
      );
    };
    let pending = startupProbe ? [startupProbe] : [];
    if (!readinessProbe && pod.object?.spec.restartPolicy === 'Always') {
      pod.ready = true;
      await this.report(pod, 'Running');
    }
    const [due, failures] = [new Map(), new Map()];
    for (; !isOver(); await sleep(50)) {
      for (const probe of pending.filter((each) => Date.now() >= (due.get(each) ?? 0))) {
        due.set(probe, Date.now() + probe.periodSeconds * 1000);
        const passed = await passes(probe);
        failures.set(probe, passed ? 0 : (failures.get(probe) ?? 0) + 1);
        const failed = failures.get(probe) >= probe.failureThreshold;
        if (probe === startupProbe && passed) pending = [readinessProbe, livenessProbe];
        if (probe !== readinessProbe && failed) return;
        if (probe !== readinessProbe || !(pod.ready ? failed : passed)) continue;
        pod.ready = passed;
        await this.report(pod, 'Running');
      }
    }
  }

  private async report({ name, uid, ready }, phase) {
    if (this.stopped) return;
    const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: new Date() }];
    await this.api('PATCH', `pods/${name}/status`, { metadata: { uid }, status: { phase, conditions } });
  }

  /** Passes each connection to one of the Service's ready pods. */
  private proxy({ metadata: { name }, spec: { clusterIP, selector, ports } }) {
    if (this.proxies.has(name) || clusterIP === 'None') return;
    let turn = 0;
    const server = createServer((client) => {
      const matches = ({ metadata }) =>
        Object.entries(selector).every(([key, value]) => metadata.labels[key] === value);
      const ready = [...this.pods.values()].filter((pod) => pod.ready && pod.object && matches(pod.object));
      const pod = ready[turn++ % ready.length];
      if (!pod) return void client.destroy();
      const { containerPort } = pod.object.spec.containers[0].ports.find((each) => each.name === ports[0].targetPort);
      const upstream = connect(containerPort, this.containers.addressOf(pod.name));
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ])
        from
          .setNoDelay()
          .on('error', () => to.destroy())
          .pipe(to);
    });
    this.proxies.set(name, server.listen(ports[0].port, this.containers.addressOf(name)));
  }
}
