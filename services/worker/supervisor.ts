/** A cluster on this machine: one worker process a partition and, unless one is named, a NATS. What dies is restarted. */
import type { ChildProcess } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { raiseFormat } from '../../libs/admin/client/format.js';
import { Nats, type NatsOptions } from '../../libs/backends/jetstream/connection.js';
import { newMember } from '../../libs/backends/jetstream/layout.js';
import { NatsMesh } from '../../libs/backends/jetstream/nats-mesh.js';
import { LocalServer } from '../../libs/backends/jetstream/server/local-server.js';
import { Bell } from '../../libs/backends/jetstream/table-changes.js';
import { lockFolder } from '../../libs/backends/sqlite/sqlite-store.js';
import { isPetrimeshError, messageOf } from '../../libs/net/errors.js';
import { numberedNames, withAdded, withRemoved } from '../../libs/partition/routing/changes.js';
import { Router } from '../../libs/partition/routing/router.js';
import { lostTable } from '../../libs/partition/routing/table-recovery.js';
import { LATEST_FORMAT } from '../../libs/partition/stored/records.js';
import { formatOf, holdersOf, type RoutingTable } from '../../libs/partition/stored/routing-table.js';
import { IDLE_POLL_MS } from '../../libs/runtime/routing-watcher.js';
import type { Started } from './embedded.js';
import { type Hosting, newRetrier } from './hosting.js';
import { deploy } from './nats-worker.js';
import { outgrowSqlite } from './outgrow.js';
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
  readonly nats: { readonly url: string; readonly options: NatsOptions } | OwnServer;
  /** Aborts the start. */
  readonly signal: AbortSignal;
  /** Starts a worker process with an IPC channel. It is one of about `count`. */
  spawnWorker(partition: string, natsUrl: string, count: number): ChildProcess;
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
  private crew: WorkerProcesses | undefined;
  private server: Promise<LocalServer> | undefined;
  private nats: Promise<Nats> | undefined;
  private unlock = () => {};
  private stopping = false;
  private awaitingRoom = false;
  private resolveEnded: (error: Error | undefined) => void = () => {};

  constructor(private readonly options: ClusterOptions) {
    this.patience = newRetrier(options.log);
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
  }

  async start(): Promise<NatsMesh> {
    const { nats: source, model, partitions: count, limits, log, signal } = this.options;
    signal.throwIfAborted();
    const url = 'url' in source ? source.url : await this.startServer(source);
    signal.throwIfAborted();
    this.nats = Nats.connect(url, `petrimesh run ${model.name}`, 'url' in source ? source.options : {}, (warning) =>
      log.warn({}, warning),
    );
    const nats = await this.nats;
    const { table } = await deploy({ ...this.options, nats, partitions: numberedNames(count ?? 1) }, this.patience);
    const mesh = new NatsMesh(nats, limits);
    const fail = (error: Error) => void this.stop(0, error);
    const crew = new WorkerProcesses(
      (name) => this.options.spawnWorker(name, url, Math.max(count ?? 1, table.partitions.length)),
      this.patience,
      log,
      fail,
    );
    this.crew = crew;
    const ready = async () => {
      await Promise.all(table.partitions.map(({ name }) => crew.keep(name)));
      await this.raiseFormat(mesh);
      if (count !== undefined) await this.resize(mesh, count);
    };
    this.follow(nats, mesh, crew).catch(fail);
    await Promise.race([ready(), this.ended.then((error) => Promise.reject(error))]);
    return mesh;
  }

  async stop(graceMs: number, error?: Error): Promise<void> {
    if (!this.stopping) {
      this.stopping = true;
      this.patience.end();
      await this.crew?.stop(graceMs);
      await (await this.nats?.catch(() => {}))?.close();
      await (await this.server?.catch(() => {}))?.stop();
      this.unlock();
      this.resolveEnded(error);
    }
    await this.ended;
  }

  private async startServer({ program, data, folder }: OwnServer): Promise<string> {
    this.unlock = lockFolder(data);
    const onWriteError = (cause: string) => void this.restartOnceWritable(folder, cause).catch(() => {});
    this.server = outgrowSqlite(this.options, data, { program, folder }).then(() =>
      LocalServer.start({ program, folder, onWriteError }),
    );
    const first = await this.server;
    const restart = async () => {
      for (let server = first; await server.exited.then(() => !this.stopping); ) {
        this.options.log.warn({}, 'nats-server has ended. Starting it again.');
        server = await this.patience.persist(() => {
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
    do await this.patience.sleep(ROOM_POLL_MS);
    while (!this.stopping && (await freeBytesIn(folder)) < RESTART_ROOM_BYTES);
    await (await this.server)?.stop();
    this.awaitingRoom = false;
  }

  /** This command owns all of the net's workers, so it needs no operator. While keys move it is refused, and tried again later. */
  private async raiseFormat(mesh: NatsMesh): Promise<void> {
    await raiseFormat(mesh, this.options.model.name).catch((error) => {
      if (!isPetrimeshError(error)) throw error;
    });
  }

  /** Starts a worker for each partition that is added, by whatever means. */
  private async follow(nats: Nats, mesh: NatsMesh, crew: WorkerProcesses): Promise<void> {
    const {
      log,
      model: { name },
    } = this.options;
    for (const bell = new Bell(nats, [name]); ; await bell.rest(this.patience, IDLE_POLL_MS)) {
      const table = (await this.patience.persist(() => mesh.deployment(name)))?.table;
      if (!table) throw lostTable(name, 'is missing');
      for (const member of holdersOf(table)) void crew.keep(member.name);
      if (formatOf(table) < LATEST_FORMAT) void this.raiseFormat(mesh);
      // Here and not in their workers, whose failure would stop the whole net.
      if (table.joining.length > 0) await this.admit(mesh).catch((error) => log.error({}, messageOf(error)));
    }
  }

  private admit(mesh: NatsMesh): Promise<RoutingTable> {
    return this.patience.persist(() => mesh.registry.admit(this.options.model.name));
  }

  /** Returns once keys have begun to move, if any must. An earlier change is waited for. */
  private async resize(mesh: NatsMesh, count: number): Promise<void> {
    const { model, log } = this.options;
    for (let said = false; ; await this.patience.sleep(RESIZE_POLL_MS)) {
      const edit = (now: RoutingTable) => (now.move || now.joining.length > 0 ? now : resized(now, count));
      let table = await this.patience.persist(() => mesh.change(model.name, edit));
      if (table.joining.length > 0) table = await this.admit(mesh);
      if (!said && table.move) {
        log.info(
          {},
          `Moving keys, so that ${count} partition${count === 1 ? ' has' : 's share'} those of net '${model.name}' that are not pinned`,
        );
        said = true;
      }
      if (table.joining.length === 0 && new Router(table).sharers.length === count) return;
    }
  }
}

/** Dedicated partitions are not counted, and stay. The latest to be added are the first to go. */
function resized(table: RoutingTable, count: number): RoutingTable {
  const names = new Router(table).sharers.map(({ name }) => name);
  if (names.length >= count) return withRemoved(table, names.slice(count));
  const free = numberedNames(count + table.partitions.length).filter(
    (name) => !table.partitions.some((each) => each.name === name),
  );
  return withAdded(
    table,
    free.slice(0, count - names.length).map((name) => newMember(name)),
  );
}

async function freeBytesIn(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}
