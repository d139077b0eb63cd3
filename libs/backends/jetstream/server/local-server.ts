import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { PetrimeshError } from '../../../net/errors.js';

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 5000;

export interface LocalServerOptions {
  readonly program: string;
  /** Holds the store. The caller must see to it that no other run uses it. */
  readonly folder: string;
  readonly port?: number;
  /** More of nats-server's configuration. */
  readonly config?: object;
  /** Called with the cause each time that the server cannot write. It does not recover from that without a restart. */
  readonly onWriteError?: (cause: string) => void;
}

/** A nats-server on loopback that syncs every write, and does not outlive this process. */
export class LocalServer {
  private constructor(
    private readonly child: ChildProcess,
    readonly port: number,
    readonly exited: Promise<unknown>,
  ) {}

  get url(): string {
    return `nats://127.0.0.1:${this.port}`;
  }

  get pid(): number {
    return this.child.pid as number;
  }

  static async start({ program, folder, port = -1, config, onWriteError }: LocalServerOptions): Promise<LocalServer> {
    mkdirSync(folder, { recursive: true });
    const [configFile, pidFile] = filesIn(folder);
    await stopLeftover(folder);
    // Without `sync_interval` the server acknowledges a write up to two minutes before it is on disk.
    const jetstream = { sync_interval: 'always' };
    writeFileSync(configFile, JSON.stringify({ host: '127.0.0.1', port, jetstream, ...config }, null, 2));
    const args = ['--config', configFile, '--store_dir', resolve(folder), '--pid', pidFile];
    // In a group of its own, so that Ctrl-C stops the workers first and they can still commit.
    const child = spawn(program, args, { stdio: ['ignore', 'ignore', 'pipe'], detached: true });
    const exited = once(child, 'close').catch(() => {});
    tieToThisProcess(child, exited);
    return new LocalServer(child, await portWhenReady(child, exited, onWriteError), exited);
  }

  static async erase(folder: string): Promise<void> {
    await stopLeftover(folder);
    rmSync(folder, { recursive: true, force: true });
  }

  async stop(): Promise<void> {
    this.child.kill('SIGTERM');
    const timer = setTimeout(() => this.child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await this.exited;
    clearTimeout(timer);
  }
}

function filesIn(folder: string): [config: string, pid: string] {
  return [resolve(folder, 'nats.conf'), resolve(folder, 'nats.pid')];
}

function portWhenReady(
  child: ChildProcess,
  exited: Promise<unknown>,
  onWriteError?: (cause: string) => void,
): Promise<number> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
    let port = 0;
    let lastLine = 'it said nothing';
    createInterface({ input: child.stderr as Readable }).on('line', (line) => {
      if (!/\[INF\]/.test(line)) lastLine = line.replace(/^.*\[\w{3}\] /, '');
      if (/critical write error|JetStream out of .*resources/i.test(line)) onWriteError?.(lastLine);
      port = Number(/Listening for client connections on .*:(\d+)/.exec(line)?.[1] ?? port);
      if (!line.endsWith('Server is ready')) return;
      clearTimeout(timer);
      resolve(port);
    });
    void exited.then(() => {
      clearTimeout(timer);
      reject(new PetrimeshError('unavailable', `nats-server did not start (${lastLine}). Mend that, or use --nats.`));
    });
  });
}

/** A shell waits on a pipe that only this process holds open, so even kill -9 of this process ends the server. */
function tieToThisProcess(child: ChildProcess, exited: Promise<unknown>): void {
  if (process.platform === 'win32' || child.pid === undefined) return;
  const args = ['-c', 'read -r _; kill -9 "$1"', 'sh', String(child.pid)];
  const watcher = spawn('/bin/sh', args, { stdio: ['pipe', 'ignore', 'ignore'], detached: true });
  watcher.on('error', () => {});
  void exited.then(() => watcher.kill('SIGKILL'));
}

/** Two servers on one store would corrupt it, so one that an earlier run left on this store is ended first. */
async function stopLeftover(folder: string): Promise<void> {
  const [configFile, pidFile] = filesIn(folder);
  const pid = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  // The id may have gone to another process since, so its command line must name this very store.
  while (pid > 1 && commandLineOf(pid).includes(configFile)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ESRCH') return;
      throw new PetrimeshError('input', `A nats-server (process ${pid}) still uses ${configFile}. Stop it.`);
    }
    await sleep(20);
  }
}

function commandLineOf(pid: number): string {
  try {
    if (process.platform === 'linux') return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    return execFileSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { encoding: 'utf8' });
  } catch {
    return '';
  }
}
