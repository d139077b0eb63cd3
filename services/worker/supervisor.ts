/** A cluster on this machine: one worker process a partition and, unless a store is named, a NATS. What dies is restarted. */

import type { ChildProcess } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { raiseFormat } from '../../libs/admin/client/format.js';
import { LocalServer } from '../../libs/backends/jetstream/server/local-server.js';
import { lockFolder } from '../../libs/backends/sqlite/sqlite-store.js';
import { isPetrimeshError, messageOf } from '../../libs/net/errors.js';
import { numberedNames, withAdded, withRemoved } from '../../libs/partition/routing/changes.js';
import { Router } from '../../libs/partition/routing/router.js';
import { lostTable } from '../../libs/partition/routing/table-recovery.js';
import { LATEST_FORMAT } from '../../libs/partition/stored/records.js';
import { formatOf, holdersOf, isChanging, type RoutingTable } from '../../libs/partition/stored/routing-table.js';
import type { Backend, Registry } from '../../libs/runtime/backend.js';
import { Changes } from '../../libs/runtime/changes.js';
import { DEFAULT_TIMING } from '../../libs/runtime/environment.js';
import { Retrier } from '../../libs/runtime/retrier.js';
import type { SharedBackend } from '../../libs/runtime/shared-backend.js';
import { deploy } from '../../libs/runtime/workers/worker.js';
import { systemClock } from './clock.js';
import type { Started } from './embedded.js';
import { FrozenWorkers } from './frozen-workers.js';
import type { Hosting } from './hosting.js';
import { moveToNats } from './move-to-nats.js';
import { openShared, type StoreOptions } from './shared-store.js';
import { WorkerProcesses } from './worker-processes.js';

const RESIZE_POLL_MS = 100;
const ROOM_POLL_MS = 2000;
const RESTART_ROOM_BYTES = 4 * 2 ** 20;

/** A nats-server to start, with its store in `folder`, inside the data folder that is locked meanwhile. */
interface OwnServer {
  readonly program: string;
  readonly data: string;
  readonly folder: string;
}

export interface ClusterOptions extends Hosting {
  /** How many are to share the keys. Without it: as many as the net has already, or one. */
  readonly partitions: number | undefined;
  readonly replicas: number | undefined;
  readonly store: StoreOptions | OwnServer;
  /** Aborts the start. */
  readonly signal: AbortSignal;
  /** Starts a worker process with an IPC channel. It is one of about `count`. */
  spawnWorker(partition: string, store: StoreOptions, count: number): ChildProcess;
}

export async function startCluster(options: ClusterOptions): Promise<Started> {
  const supervisor = new Supervisor(options);
  const abort = () => void supervisor.stop(0, options.signal.reason);
  options.signal.addEventListener('abort', abort);
  try {
    const backend = await supervisor.start();
    return { backend, ended: supervisor.ended, stop: (graceMs) => supervisor.stop(graceMs) };
  } catch (error) {
    await supervisor.stop(0, error as Error);
    throw await supervisor.ended;
  } finally {
    options.signal.removeEventListener('abort', abort);
  }
}

class Supervisor {
  readonly ended: Promise<Error | undefined>;
  private readonly retrier;
  private workers: WorkerProcesses | undefined;
  private server: Promise<LocalServer> | undefined;
  private backend: Promise<SharedBackend> | undefined;
  private unlock = () => {};
  private stopping = false;
  private awaitingRoom = false;
  private resolveEnded: (error: Error | undefined) => void = () => {};

  constructor(private readonly options: ClusterOptions) {
    this.retrier = new Retrier(systemClock, options.log);
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
  }

  async start(): Promise<Backend> {
    const { store: source, model, partitions: count, replicas, limits, log, signal } = this.options;
    signal.throwIfAborted();
    const store = 'program' in source ? { nats: await this.startServer(source) } : source;
    signal.throwIfAborted();
    const warn = (warning: string) => log.warn({}, warning);
    this.backend = openShared({ ...store, replicas }, `petrimesh run ${model.name}`, limits, warn);
    const backend = await this.backend;
    const { table } = await deploy(backend, model, numberedNames(count ?? 1), this.retrier);
    const fail = (error: Error) => void this.stop(0, error);
    const workers = new WorkerProcesses(
      (name) => this.options.spawnWorker(name, store, Math.max(count ?? 1, table.partitions.length)),
      this.retrier,
      log,
      fail,
    );
    this.workers = workers;
    const ready = async () => {
      await Promise.all(table.partitions.map(({ name }) => workers.ensureRunning(name)));
      await this.raiseFormat(backend);
      if (count !== undefined) await this.resize(backend, count);
    };
    this.followTable(backend, workers).catch(fail);
    await Promise.race([ready(), this.ended.then((error) => Promise.reject(error))]);
    return backend;
  }

  async stop(graceMs: number, error?: Error): Promise<void> {
    if (!this.stopping) {
      this.stopping = true;
      this.retrier.stop();
      await this.workers?.stop(graceMs);
      await (await this.backend?.catch(() => {}))?.close();
      await (await this.server?.catch(() => {}))?.stop();
      this.unlock();
      this.resolveEnded(error);
    }
    await this.ended;
  }

  private async startServer({ program, data, folder }: OwnServer): Promise<string> {
    this.unlock = lockFolder(data);
    const onWriteError = (cause: string) => void this.restartOnceWritable(folder, cause).catch(() => {});
    this.server = moveToNats(this.options, data, { program, folder }).then(() =>
      LocalServer.start({ program, folder, onWriteError }),
    );
    const first = await this.server;
    const restart = async () => {
      for (let server = first; await server.exited.then(() => !this.stopping); ) {
        this.options.log.warn({}, 'nats-server has ended. Starting it again.');
        server = await this.retrier.retry(() => {
          this.server = LocalServer.start({ program, folder, port: first.port, onWriteError });
          return this.server;
        });
      }
    };
    restart().catch((error) => this.stop(0, error));
    return first.url;
  }

  /** After a failed write nats-server stores nothing more in that stream, however much room there is, until it restarts. */
  private async restartOnceWritable(folder: string, cause: string): Promise<void> {
    if (this.awaitingRoom) return;
    this.awaitingRoom = true;
    this.options.log.error({}, `nats-server cannot write (${cause}). Make room on its disk, and it will be restarted.`);
    do await this.retrier.sleep(ROOM_POLL_MS);
    while (!this.stopping && (await freeBytesIn(folder)) < RESTART_ROOM_BYTES);
    await (await this.server)?.stop();
    this.awaitingRoom = false;
  }

  /**
   * All of the net's workers are this command's, and so of this release: the format can be raised without an operator.
   * That is refused while keys move, and `followTable` tries it again.
   */
  private async raiseFormat(backend: Backend): Promise<void> {
    await raiseFormat(backend, this.options.model.name).catch((error) => {
      if (!isPetrimeshError(error)) throw error;
    });
  }

  /** Starts a worker for each partition that is added, by whatever means. */
  private async followTable(backend: Backend, workers: WorkerProcesses): Promise<void> {
    const {
      log,
      model: { name },
    } = this.options;
    const changes = new Changes(backend.registry, [name]);
    const frozen = new FrozenWorkers(backend.leases, workers, this.retrier);
    frozen.run().catch((error) => this.stop(0, error));
    for (; ; await changes.wait(this.retrier, DEFAULT_TIMING.tablePollMs)) {
      const table = (await this.retrier.retry(() => backend.registry.deployment(name)))?.table;
      if (!table) throw lostTable(name, 'is missing');
      for (const member of holdersOf(table)) void workers.ensureRunning(member.name);
      frozen.watch(holdersOf(table));
      if (formatOf(table) < LATEST_FORMAT) void this.raiseFormat(backend);
      // Admitted here and not by the new workers, since a worker that fails stops the whole net.
      if (table.joining.length > 0) await this.admit(backend).catch((error) => log.error({}, messageOf(error)));
    }
  }

  private admit(backend: Backend): Promise<RoutingTable> {
    return this.retrier.retry(() => backend.registry.admit(this.options.model.name));
  }

  /** Returns once keys have begun to move, if any must. An earlier change is waited for. */
  private async resize(backend: Backend, count: number): Promise<void> {
    const { model, log } = this.options;
    for (let said = false; ; await this.retrier.sleep(RESIZE_POLL_MS)) {
      const edit = (now: RoutingTable) => (isChanging(now) ? now : resized(now, count, backend.registry));
      let table = await this.retrier.retry(() => backend.registry.change(model.name, edit));
      if (table.joining.length > 0) table = await this.admit(backend);
      if (!said && table.move) {
        log.info(
          {},
          `Moving keys, so that ${count} partition${count === 1 ? ' has' : 's share'} those of net '${model.name}' that are not pinned`,
        );
        said = true;
      }
      if (table.joining.length === 0 && !table.undo && new Router(table).sharers.length === count) return;
    }
  }
}

/** Dedicated partitions are not counted, and stay. The latest to be added are the first to go. */
function resized(table: RoutingTable, count: number, registry: Registry): RoutingTable {
  const names = new Router(table).sharers.map(({ name }) => name);
  if (names.length >= count) return withRemoved(table, names.slice(count));
  const free = numberedNames(count + table.partitions.length).filter(
    (name) => !table.partitions.some((each) => each.name === name),
  );
  return withAdded(
    table,
    free.slice(0, count - names.length).map((name) => registry.newMember(name, false)),
  );
}

async function freeBytesIn(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}
