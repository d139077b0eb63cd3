/** Runs test/nets/vault.ts with the real commands, on default settings. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { NetClient } from '../../../dist/libs/admin/client/net-client.js';
import { Nats } from '../../../dist/libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../../dist/libs/backends/jetstream/jetstream-backend.js';
import { DEFAULT_LIMITS } from '../../../dist/libs/net/limits.js';
import { after } from '../../../dist/libs/net/place.js';
import { COMMAND } from './hosts.js';
import { folder, freePort, onCleanUp, startNats } from './servers.js';
import { range } from './workload.js';

const VAULT = fileURLToPath(new URL('../../nets/vault.ts', import.meta.url));
const TOKENS_PER_PUT = 5000;
const TEXT = 'forty characters of a job, or an order. ';

/** So that consecutive tokens land far apart in an index. It gives each number another. */
const scrambled = (n) => (Math.imul(n, 0x9e3779b1) >>> 0).toString(36);
const url = (n) => {
  const host = `host-${scrambled(n % 100_003)}.test`;
  return { host, url: `https://${host}/articles/${scrambled(n)}` };
};

/** `waking` is a token that lets the nth one fire. */
export const SHAPES = {
  queue: {
    place: 'jobs',
    token: (n) => ({ queue: 'only', n, text: TEXT }),
    waking: () => ['slots', { queue: 'only' }],
  },
  register: { place: 'seen', token: url, waking: (n) => ['lookups', url(n)] },
  keys: {
    place: 'orders',
    token: (n) => after(n % 2 === 0 ? 0 : 86_400_000 + (Math.imul(n, 7919) >>> 8), { id: scrambled(n), text: TEXT }),
    waking: (n) => ['payments', { id: scrambled(n - (n % 2)) }],
  },
};

class Process {
  lines = [];

  constructor(args, env) {
    const options = {
      stdio: ['ignore', 'ignore', 'pipe'],
      env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env },
    };
    this.child = spawn(process.execPath, [...(process.env.PROFILE?.split(' ') ?? []), COMMAND, ...args], options);
    this.exited = once(this.child, 'exit');
    createInterface({ input: this.child.stderr }).on('line', (line) => this.lines.push(line));
    onCleanUp(() => this.kill());
  }

  /** The most that it has had resident. */
  get megabytes() {
    return /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${this.child.pid}/status`, 'utf8'))[1] / 1000;
  }

  async says(pattern) {
    while (!this.lines.some((line) => pattern.test(line))) {
      if (this.child.exitCode !== null) throw new Error(this.lines.join('\n'));
      await sleep(5);
    }
  }

  kill(signal = 'SIGKILL') {
    this.child.kill(signal);
    return this.exited;
  }
}

/** `run`, reached over HTTP, which cannot put a token with a delay. */
export async function onSqlite() {
  const [data, port] = [folder(), await freePort()];
  const call = async (path, body) => {
    const init = body && {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const response = await fetch(`http://127.0.0.1:${port}/v1/nets/vault${path}`, init);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  return {
    folders: { store: data, copy: join(data, 'disk') },
    client: { put: (place, tokens) => call(`/places/${place}/tokens`, { tokens }), marking: () => call('/marking') },
    start: () => new Process(['run', VAULT, '--data', data, '--port', port]),
  };
}

/** `worker`s of one partition. Each host has a name and a disk of its own, so none can tell that another's process has ended. */
export async function onJetStream(env = {}) {
  const { url, folders } = await startNats(1);
  const root = folder();
  const start = (host = 'first') => {
    const preload = join(root, `${host}.cjs`);
    writeFileSync(preload, `require('os').hostname = () => '${host}'; require('module').syncBuiltinESMExports();`);
    const args = ['worker', VAULT, '--nats', url, '--partition', 'p1', '--disk-dir', join(root, host)];
    return new Process(args, { ...env, NODE_OPTIONS: `--require ${preload}` });
  };
  const client = new NetClient(new JetStreamBackend(await Nats.connect(url, 'bench'), DEFAULT_LIMITS), 'vault');
  return { folders: { store: folders[0], copy: join(root, 'first') }, client, start };
}

/** Tries again until the net answers. */
export async function persistently(call, limitMs = 600_000) {
  for (const deadline = Date.now() + limitMs; ; await sleep(5)) {
    try {
      return await call();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function fill(client, { place, token }, count) {
  let putting = Promise.resolve();
  for (let at = 0; at < count; at += TOKENS_PER_PUT) {
    const tokens = range(Math.min(TOKENS_PER_PUT, count - at)).map((i) => token(at + i));
    await putting;
    putting = client.put(place, tokens).catch(function again(error) {
      if (!/Nothing was put/.test(error.message)) throw error;
      return sleep(100).then(() => client.put(place, tokens).catch(again));
    });
    await sleep(0);
  }
  await putting;
}
