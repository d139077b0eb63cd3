/** A cluster on this machine: one worker process a partition and, unless one is named, a NATS. What dies is restarted. */
import type { ChildProcess } from 'node:child_process';
import { Nats } from '../../libs/jetstream/connection.js';
import { NatsMesh } from '../../libs/jetstream/nats-mesh.js';
import { LocalServer } from '../../libs/jetstream/server/local-server.js';
import { type ErrorCode, PetrimeshError } from '../../libs/net/errors.js';
import { lockFolder } from '../../libs/sqlite/sqlite-store.js';
import type { Started } from './embedded.js';
import { type Hosting, newPatience } from './hosting.js';
import { deploy } from './nats-worker.js';

const FIRST_RESTART_MS = 100;
const LONGEST_RESTART_MS = 5000;
/** A process that lived this long is restarted promptly again. */
const STEADY_MS = 10_000;
/** On top of the grace for effects: a worker's last writes and the release of its lease. */
const KILL_AFTER_MS = 8000;
const MOST_FAILED_STARTS = 8;

/** What a worker tells its supervisor. A restart would not mend what it calls `failed`. */
export type WorkerNews = { readonly is: 'owning' } | { readonly is: 'failed'; code: ErrorCode; message: string };

/** A nats-server to start, with its store in `folder`, inside the data folder that is locked meanwhile. */
interface OwnServer {
  readonly program: string;
  readonly data: string;
  readonly folder: string;
}

export interface ClusterOptions extends Hosting {
  /** Without it: as many as the net has already, or one. */
  readonly partitions: number | undefined;
  readonly replicas: number | undefined;
  readonly nats: { readonly url: string } | OwnServer;
  /** Aborts the start. */
  readonly signal: AbortSignal;
  /** Starts a worker process with an IPC channel. */
  spawnWorker(partition: string, natsUrl: string): ChildProcess;
}

export async function startCluster(options: ClusterOptions): Promise<Started> {
  const supervisor = new Supervisor(options);
  const abort = () => void supervisor.stop(0, options.signal.reason);
  options.signal.addEventListener('abort', abort);
  try {
    const mesh = await supervisor.start();
    return { mesh, ended: supervisor.ended, stop: (graceMs) => supervisor.stop(graceMs) };
  } catch (error) {
    await supervisor.stop(0, error as Error);
    throw await supervisor.ended;
  } finally {
    options.signal.removeEventListener('abort', abort);
  }
}

class Supervisor {
  readonly ended: Promise<Error | undefined>;
  private readonly patience;
  private readonly workers = new Set<ChildProcess>();
  private server: Promise<LocalServer> | undefined;
  private nats: Promise<Nats> | undefined;
  private unlock = () => {};
  private stopping = false;
  private resolveEnded: (error: Error | undefined) => void = () => {};

  constructor(private readonly options: ClusterOptions) {
    this.patience = newPatience(options.log);
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
  }

  async start(): Promise<NatsMesh> {
    const { nats: source, model, partitions: count, limits, signal } = this.options;
    signal.throwIfAborted();
    const url = 'url' in source ? source.url : await this.startServer(source);
    signal.throwIfAborted();
    this.nats = Nats.connect(url, `petrimesh run ${model.name}`);
    const nats = await this.nats;
    const partitions = Array.from({ length: count ?? 1 }, (_, i) => `p${i + 1}`);
    const { table } = await deploy({ ...this.options, nats, partitions }, this.patience);
    const stored = table.partitions.length;
    if (count !== undefined && stored !== count) {
      throw new PetrimeshError(
        'input',
        `Net '${model.name}' is stored with ${stored} partition(s), and that is fixed. Use --partitions ${stored}, or a new store.`,
      );
    }
    const owning = table.partitions.map(
      ({ name }) => new Promise<void>((resolve) => void this.keep(name, url, resolve)),
    );
    await Promise.race([Promise.all(owning), this.ended.then((error) => Promise.reject(error))]);
    return new NatsMesh(nats, limits);
  }

  async stop(graceMs: number, error?: Error): Promise<void> {
    if (!this.stopping) {
      this.stopping = true;
      this.patience.end();
      await Promise.all(Array.from(this.workers, (worker) => terminate(worker, graceMs + KILL_AFTER_MS)));
      await (await this.nats?.catch(() => {}))?.close();
      await (await this.server?.catch(() => {}))?.stop();
      this.unlock();
      this.resolveEnded(error);
    }
    await this.ended;
  }

  private async startServer({ program, data, folder }: OwnServer): Promise<string> {
    this.unlock = lockFolder(data);
    this.server = LocalServer.start({ program, folder });
    const first = await this.server;
    const restart = async () => {
      for (let server = first; await server.exited.then(() => !this.stopping); ) {
        this.options.log.warn({}, 'nats-server has ended. Starting it again.');
        server = await this.patience.persist(() => {
          this.server = LocalServer.start({ program, folder, port: first.port });
          return this.server;
        });
      }
    };
    restart().catch((error) => this.stop(0, error));
    return first.url;
  }

  private async keep(partition: string, url: string, onOwning: () => void): Promise<void> {
    let failedStarts = 0;
    for (let wait = FIRST_RESTART_MS; !this.stopping; wait = Math.min(wait * 2, LONGEST_RESTART_MS)) {
      const born = performance.now();
      const worker = this.options.spawnWorker(partition, url);
      this.workers.add(worker);
      failedStarts++;
      worker.on('message', (news: WorkerNews) => {
        if (news.is === 'failed') void this.stop(0, new PetrimeshError(news.code, news.message));
        if (news.is !== 'owning') return;
        failedStarts = -Infinity;
        onOwning();
      });
      const how = await endOf(worker);
      this.workers.delete(worker);
      if (performance.now() - born > STEADY_MS) wait = FIRST_RESTART_MS;
      await this.patience.sleep(wait);
      if (this.stopping) return;
      const ended = `The worker of partition '${partition}' ${how}`;
      if (failedStarts < MOST_FAILED_STARTS) this.options.log.warn({ partition }, `${ended}. Starting it again.`);
      else
        await this.stop(
          0,
          new PetrimeshError('unavailable', `${ended}, each time that it started. See its output above.`),
        );
    }
  }
}

function endOf(worker: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    worker.on('error', (error) => resolve(`could not run (${error.message})`));
    worker.on('exit', (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with status ${code}`));
  });
}

async function terminate(worker: ChildProcess, patienceMs: number): Promise<void> {
  const timer = setTimeout(() => worker.kill('SIGKILL'), patienceMs);
  worker.kill('SIGTERM');
  await endOf(worker);
  clearTimeout(timer);
}
