import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { newId } from '../../services/worker/hosting.js';
import { freePorts } from './nats.js';
import { eventually } from './scratch.js';

const DEBIAN = '/usr/lib/postgresql';
const NOBODY = 65_534;
/** PostgreSQL and PgBouncer refuse to run as root. */
const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
/** It needs percent-encoding, and tests look for it in what is logged. */
export const PASSWORD = 'hunter2/@#x';

export function program(name) {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((release) => join(DEBIAN, release, 'bin')) : [];
  const found = [...process.env.PATH.split(delimiter), ...debian, '/usr/sbin']
    .map((folder) => join(folder, name))
    .find(existsSync);
  if (found) return found;
  throw new Error(`${name} is not on PATH. Install the packages postgresql and pgbouncer, from Debian or conda-forge.`);
}

/** A file that the server's user may read. */
export function serverFile(folder, name, content) {
  const path = join(folder, name);
  writeFileSync(path, content, { mode: 0o600 });
  if (user.uid) chownSync(path, NOBODY, NOBODY);
  return path;
}

export function serverFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'petrimesh-test-'));
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  return folder;
}

async function serve(command, ready) {
  const child = spawn(command[0], command.slice(1), { ...user, cwd: tmpdir() });
  const exited = once(child, 'exit');
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-20_000);
  });
  await eventually(
    () => `${command[0]} started. It said: ${log}`,
    () => {
      if (child.exitCode !== null) throw new Error(`${command[0]} has ended: ${log}`);
      return ready.test(log);
    },
  );
  const stop = async (signal) => {
    child.kill(signal);
    await exited;
  };
  return { pid: child.pid, stop };
}

/** A server as a process. With `diskMiB`, the tablespace `small` has a file system of that size, which only the server sees, and which is half full. */
export class LocalPostgres {
  folder = serverFolder();
  port;
  process;

  constructor(
    readonly settings = {},
    readonly diskMiB = undefined,
  ) {}

  get url() {
    return `postgres://admin@127.0.0.1:${this.port}/postgres`;
  }

  async start() {
    const data = join(this.folder, 'data');
    if (!this.port) {
      [this.port] = await freePorts(1);
      const options = ['-U', 'admin', '-E', 'UTF8', '--no-locale', '--no-sync', '-A', 'trust'];
      execFileSync(program('initdb'), ['-D', data, ...options], { ...user, cwd: this.folder });
      serverFile(data, 'pg_hba.conf', 'host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n');
    }
    const settings = { port: this.port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...this.settings };
    const command = [program('postgres'), '-D', data, ...Object.entries(settings).map((pair) => `--${pair.join('=')}`)];
    const mount = `mkdir -p "$0" && mount -t tmpfs -o size=${this.diskMiB}m,mode=700 small "$0" && head -c ${this.diskMiB / 2}M /dev/zero > "$0/filler" && exec unshare --map-user=1 --map-group=1 "$@"`;
    const confined = ['unshare', '--map-root-user', '--mount', 'sh', '-c', mount, join(this.folder, 'small')];
    this.process = await serve(this.diskMiB ? [...confined, ...command] : command, /ready to accept connections/);
    if (this.diskMiB) await sql(this.url, `create tablespace small location '${this.folder}/small'`);
    return this;
  }

  makeRoom() {
    truncateSync(`/proc/${this.process.pid}/root${this.folder}/small/filler`);
  }

  /** As a power cut: nothing more is written, and the next start has to recover. */
  crash() {
    return this.process.stop('SIGQUIT');
  }

  /** The server and its connections' processes. */
  pids() {
    const { pid } = this.process;
    return [pid, ...readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ').map(Number)];
  }

  async remove() {
    await this.crash();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** A server for one test that must configure, freeze or kill it. */
export async function ownPostgres(settings = {}, diskMiB = undefined) {
  const server = await new LocalPostgres(settings, diskMiB).start();
  onTestFinished(() => server.remove());
  return server;
}

/** A real PostgreSQL for the tests of one file: in a container where a Docker engine runs, and else as a process. */
export function usePostgres() {
  const server = { url: '' };
  let stop = async () => {};
  beforeAll(async () => {
    if (spawnSync('docker', ['info'], { timeout: 10_000 }).status === 0) {
      const { PostgreSqlContainer } = await import('@testcontainers/postgresql');
      const container = await new PostgreSqlContainer('postgres:17').start();
      server.url = container.getConnectionUri();
      stop = async () => void (await container.stop());
      return;
    }
    const local = await new LocalPostgres().start();
    server.url = local.url;
    stop = () => local.remove();
  });
  afterAll(() => stop());
  return server;
}

export async function sql(url, text, values = undefined) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

export async function clientOf(url) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** The same URL with another user, database or port. */
export function urlWith(url, changes) {
  return Object.assign(new URL(url), changes).href;
}

/** A role that is no superuser and has no rights. Returns its URL for the database of `url`. */
export async function newRole(server, url = server.url) {
  const username = `role_${newId()}`;
  await sql(server.url, `create role ${username} login password '${PASSWORD}'`);
  return urlWith(url, { username, password: encodeURIComponent(PASSWORD) });
}

/** An empty database, and the URL of its owner, who is no superuser. */
export async function newDatabase(server, options = '') {
  const url = await newRole(server);
  const { username } = new URL(url);
  await sql(server.url, `create database ${username} owner ${username} ${options}`);
  return urlWith(url, { pathname: username });
}

/** PgBouncer in transaction mode before the database of `url`. Returns the URL that leads through it. */
export async function pooled(url) {
  const { hostname, port, username } = new URL(url);
  const [[own], folder] = [await freePorts(1), serverFolder()];
  const users = serverFile(folder, 'users.txt', `"${username}" "${PASSWORD}"\n`);
  const settings = `listen_addr = 127.0.0.1\nlisten_port = ${own}\nunix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 4`;
  const config = `[databases]\n* = host=${hostname} port=${port}\n[pgbouncer]\n${settings}\nauth_type = scram-sha-256\nauth_file = ${users}\n`;
  const { stop } = await serve([program('pgbouncer'), serverFile(folder, 'pgbouncer.ini', config)], /process up/);
  onTestFinished(() => stop('SIGKILL').then(() => rmSync(folder, { recursive: true })));
  return urlWith(url, { port: own });
}
