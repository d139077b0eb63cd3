import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { findNatsServer } from '../../libs/backends/jetstream/server/find.js';
import { LocalServer } from '../../libs/backends/jetstream/server/local-server.js';
import { scratch } from './scratch.js';

export const natsProgram = () => findNatsServer({ say: console.log });

/** A real NATS for the tests of one file: in a container where a Docker engine runs, and else as a process. */
export function useNats() {
  const nats = { url: '' };
  let stop = async () => {};
  beforeAll(async () => {
    if (spawnSync('docker', ['info'], { timeout: 10_000 }).status === 0) {
      const { NatsContainer } = await import('@testcontainers/nats');
      const container = await new NatsContainer('nats:2.14.6').withJetStream().start();
      const { servers, user, pass } = container.getConnectionOptions();
      nats.url = `nats://${user}:${pass}@${servers}`;
      stop = async () => void (await container.stop());
      return;
    }
    const folder = mkdtempSync(join(tmpdir(), 'petrimesh-test-'));
    const server = await LocalServer.start({ program: await natsProgram(), folder });
    nats.url = server.url;
    stop = () => server.stop().then(() => rmSync(folder, { recursive: true }));
  });
  afterAll(() => stop());
  return nats;
}

/** A server for one test that must configure, freeze or kill it. */
export async function ownNats(config = {}, options = {}) {
  const server = await LocalServer.start({
    program: await natsProgram(),
    config,
    folder: options.folder ?? scratch(),
    ...options,
  });
  onTestFinished(() => server.stop());
  return server;
}

/** Does what an operator's `nats` tool would. */
export async function withManager(url, use) {
  const nats = await Nats.connect(url, 'test');
  return use(nats.manager, nats).finally(() => nats.close());
}

let nextPort = 20_000 + 1000 * Number(process.env.VITEST_POOL_ID ?? 0);

/** Ports for servers that are restarted. They are below those that the system hands out, so none is taken meanwhile. */
export async function freePorts(count) {
  const ports = [];
  for (; ports.length < count; nextPort++) {
    const server = createServer().listen(nextPort, '127.0.0.1');
    if (await once(server, 'listening').catch(() => false)) ports.push(nextPort);
    await new Promise((resolve) => server.close(resolve));
  }
  return ports;
}

/** Holds a loopback port until the test ends, or until it is released. */
export async function takenPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { port: server.address().port, release: () => new Promise((resolve) => server.close(resolve)) };
}

/** A TCP relay to a server of the test's own, which can change what the server says and cut its connections. */
export async function relayTo(port, change = undefined) {
  const sockets = new Set();
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        for (const each of [client, upstream]) each.destroy();
      });
    }
    client.pipe(upstream);
    if (change) upstream.on('data', (data) => client.write(change(String(data))));
    else upstream.pipe(client);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => cut(server.close()));
  return { url: `nats://127.0.0.1:${server.address().port}`, cut };
}
