/** Servers on loopback that sync every commit. They and their folders go with `cleanUp`. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { findNatsServer } from '../../../dist/libs/backends/jetstream/server/find.js';
import { LocalServer } from '../../../dist/libs/backends/jetstream/server/local-server.js';
import { range } from './workload.js';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const NOBODY = 65_534;
const cleanUps = [];

export async function cleanUp() {
  for (const each of cleanUps.splice(0).reverse()) await each();
}

export const onCleanUp = (work) => cleanUps.push(work);

export function folder() {
  const path = mkdtempSync(join(tmpdir(), 'petrimesh-bench-'));
  cleanUps.push(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function program(name) {
  const debian = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const folders = [...process.env.PATH.split(delimiter), ...debian.map((each) => join(DEBIAN_POSTGRES, each, 'bin'))];
  const found = folders.map((each) => join(each, name)).find(existsSync);
  if (found) return found;
  throw new Error(
    `${name} is not on PATH. Install the packages postgresql and redis-server, from Debian or conda-forge.`,
  );
}

export const natsProgram = () => findNatsServer({ say: console.error });

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function startNats(replicas) {
  const ports = await Promise.all(range(replicas).map(freePort));
  const routes = ports.map((port) => `nats://127.0.0.1:${port}`);
  const folders = ports.map(folder);
  const start = async (port, i) => {
    const cluster = { server_name: `n${port}`, cluster: { name: 'bench', listen: `127.0.0.1:${port}`, routes } };
    const server = await LocalServer.start({
      program: await natsProgram(),
      folder: folders[i],
      config: replicas > 1 && cluster,
    });
    cleanUps.push(() => server.stop());
    return server;
  };
  const servers = await Promise.all(ports.map(start));
  return { url: servers.map(({ url }) => url).join(), pids: servers.map(({ pid }) => pid), replicas, folders };
}

export async function startPostgres() {
  const [data, port] = [folder(), await freePort()];
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY, cwd: data } : {};
  if (user.uid) chownSync(data, NOBODY, NOBODY);
  execFileSync(
    program('initdb'),
    ['-D', data, '-U', 'bench', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
    user,
  );
  const settings = {
    ...{ port, listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'on', synchronous_commit: 'on' },
    ...{ shared_buffers: '1GB', max_wal_size: '4GB', autovacuum_naptime: '1s' },
  };
  const args = ['-D', data, ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)];
  await serve(spawn(program('postgres'), args, user), 'stderr');
  return { port, url: `postgres://bench@127.0.0.1:${port}/postgres` };
}

export async function startRedis() {
  const port = await freePort();
  const settings = { port, bind: '127.0.0.1', dir: folder(), appendonly: 'yes', appendfsync: 'always', save: '' };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  await serve(spawn(program('redis-server'), args), 'stdout');
  return { port };
}

function serve(child, log) {
  const exited = once(child, 'exit');
  cleanUps.push(() => child.kill('SIGINT') && exited);
  return new Promise((resolve, reject) => {
    let last;
    createInterface(child[log]).on('line', (line) => {
      last = line;
      if (/ready to accept connections/i.test(line)) resolve();
    });
    exited.then(() => reject(new Error(`${child.spawnfile} did not start: ${last}`)));
  });
}
