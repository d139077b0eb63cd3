/**
 * Reads a partition's stored state, and keeps reading as the log grows. A standby follows from the start, and any other
 * worker only as it takes over.
 *
 * It is *warm* while it holds the tokens in a built engine. That needs code which keeps every stored place as it is, and a
 * layout that is not changing. Otherwise it is *cold*, and the engine is built after the takeover.
 */

import type { Sliced } from '../../engine/slices.js';
import { isPetrimeshError } from '../../net/errors.js';
import { Replica, type ReplicaOptions } from '../../partition/replica.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { type AnyFact, Fact } from '../../partition/stored/facts.js';
import { CopyDamaged } from '../../partition/stored/manifest.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import { keepsPlaces } from '../../partition/upgrade/compatibility.js';
import { hashInitial } from '../../partition/upgrade/initial.js';
import { checkUpgrade } from '../../partition/upgrade/survey.js';
import { CopyFollower, Outdated } from '../disk/copy-follower.js';
import { LocalCopy, type OpenStore } from '../disk/local-copy.js';
import type { Environment } from '../environment.js';
import type { Retrier } from '../retrier.js';
import { Slicer } from '../slicer.js';
import { archivedCount } from './archive-reader.js';
import { type Replayed, readSnapshot, stepsIn } from './replay.js';
import { relayed, type Streams } from './stream.js';

/** With fewer, it is not worth asking which of them the archive has. */
const MIN_ARCHIVINGS = 16;

export class Follower {
  readonly copy: LocalCopy;
  durable!: DurableState;
  /** Undefined until the snapshot has been read. */
  replayed: Replayed | undefined;
  readonly disk: CopyFollower;
  private replica: Replica | undefined;
  /** What the replica's ownership of tokens depends on. */
  private layout = '';
  /** The latest snapshot's last record when reading began. */
  private snapshotEnd: number | undefined;
  /** Whether it has reached the log's end since it last began to read. */
  private isAtEnd = false;
  private readonly streams: Streams;
  private readonly slicer: Slicer;

  constructor(
    private readonly environment: Environment,
    private readonly self: Member,
    private readonly retrier: Retrier,
  ) {
    const { backend, model, watchdog, openStore } = environment;
    const { log, snapshots, archive } = backend.streams(self);
    const retried = <T>(operation: () => Promise<T>) => retrier.retry(operation);
    this.streams = {
      log: relayed(log, retried),
      snapshots: relayed(snapshots, retried),
      archive: relayed(archive, retried),
    };
    this.copy = new LocalCopy(() => (openStore as OpenStore)(self.id), model);
    this.slicer = new Slicer(retrier, watchdog?.setBusy ?? (() => {}));
    this.disk = new CopyFollower(environment, this.copy, this.streams.snapshots, retrier, this.slicer);
    this.reset();
  }

  get isWarm(): boolean {
    return this.replica !== undefined;
  }

  /** Whether it has done all that it can do before a takeover. */
  get isReady(): boolean {
    return this.isAtEnd && this.disk.failingSince === Infinity && this.replica?.isReady !== false;
  }

  /** Reads to the end of the log, and becomes warm if it can. It throws if this code cannot run what is stored. */
  async catchUp(table: RoutingTable): Promise<void> {
    for (;;) {
      try {
        await this.readOn();
        this.isAtEnd = this.replica !== undefined || !this.mayBeWarm;
        if (this.isAtEnd) return;
        await this.check();
        await this.warmUp(table);
      } catch (error) {
        const mayRetry = await this.mayPass(error);
        this.reset();
        if (!mayRetry) throw error;
      }
    }
  }

  /** Throws if this code cannot run what is stored. */
  check(): Promise<void> {
    const { model, limits } = this.environment;
    const colours = this.replica ? 'none' : 'changed';
    return this.slicer.run(checkUpgrade(this.durable, model, { colours, memoryBytes: limits.memoryBytes }));
  }

  /** For a standby, after `catchUp`. Returns whether it has more to do at once. */
  async prepare(): Promise<boolean> {
    const { clock } = this.environment;
    const { replica } = this;
    await this.forgetOld();
    if (!replica) return false;
    try {
      await this.slicer.run(replica.lockHeld());
      const busy = await this.slicer.run(once(() => replica.search(clock.now())));
      await this.disk.searched(replica);
      return busy;
    } catch (error) {
      this.reset();
      if (!(await this.mayPass(error))) throw error;
      return true;
    }
  }

  /** For the new owner, which must not call anything else afterwards but for the copy. */
  async handOver(table: RoutingTable): Promise<Replica> {
    const replica = this.replica ?? (await this.build(table));
    this.durable.keeper = undefined;
    this.reset();
    return replica;
  }

  private reset(): void {
    this.durable = new DurableState();
    this.durable.disk.copy = this.copy;
    this.replayed = undefined;
    this.isAtEnd = false;
    this.replica = undefined;
    this.disk.reset();
  }

  /** Whether reading again may get past the error. */
  private async mayPass(error: unknown): Promise<boolean> {
    if (error instanceof CopyDamaged && !this.retrier.stopped)
      this.environment.log.warn({}, `${error.message} Rebuilding it from the store.`);
    if (error instanceof CopyDamaged || error instanceof Outdated) return !this.retrier.stopped;
    // What seems to be missing may have been trimmed just now, by an owner that still runs.
    return (
      isPetrimeshError(error, 'damaged') && (await this.streams.snapshots.latest('end'))?.sequence !== this.snapshotEnd
    );
  }

  private async readOn(): Promise<void> {
    const { log, snapshots } = this.streams;
    if (!this.replayed) {
      this.snapshotEnd = (await snapshots.latest('end'))?.sequence;
      this.replayed = await readSnapshot(this.streams, this.apply);
    }
    await this.replayed.tail.readThrough(await log.last(), this.apply);
    if (await this.disk.adopt(this.durable, this.replica)) await this.readOn();
  }

  private readonly apply = async (batch: Uint8Array, where: string): Promise<void> => {
    await this.slicer.run(this.applySteps(batch, where));
    if (this.replica) await this.disk.adopt(this.durable, this.replica);
  };

  private *applySteps(batch: Uint8Array, where: string): Sliced<void> {
    const { durable, replica } = this;
    replica?.engine.advance(this.environment.clock.now());
    for (const facts of stepsIn(batch)) {
      // The structure and the layout say what the facts after them mean.
      for (const some of replica && facts.some(changesSetting) ? facts.map((fact) => [fact]) : [facts]) {
        durable.apply(some, where);
        if (replica && some.some(changesSetting) && (!this.mayBeWarm || this.layoutNow !== this.layout))
          throw new Outdated();
        if (replica && (replica.hasMisfit || some[0]?.[0] === Fact.Migrated)) throw new Outdated();
      }
      yield;
    }
  }

  private async warmUp(table: RoutingTable): Promise<void> {
    await this.slicer.run(hashInitial(this.environment.model));
    this.replica = await this.build(table);
    this.durable.keeper = this.replica;
    this.layout = this.layoutNow;
  }

  private build(table: RoutingTable): Promise<Replica> {
    const { model, limits, clock, backend, openStore } = this.environment;
    const options: ReplicaOptions = {
      model,
      table,
      limits,
      self: this.self,
      hasDisk: backend.keepsLogs && !!openStore,
      clockLead: () => clock.lead,
    };
    return this.slicer.run(Replica.build(options, this.durable, clock.now()));
  }

  private get mayBeWarm(): boolean {
    const { durable } = this;
    const { model } = this.environment;
    const { routes, move, disk } = durable;
    const isLeavingDisk = model.places.some(({ id, disk: isOnDisk }) => !isOnDisk && disk.tableOf(id));
    const isSettled = routes.get(model.name)?.previous === null && !move.giving && move.unhanded.length === 0;
    return isSettled && !isLeavingDisk && keepsPlaces(durable, model);
  }

  private get layoutNow(): string {
    return JSON.stringify(this.durable.routes.get(this.environment.model.name)?.layout);
  }

  /** No fact says that archived tokens have been stored, or that a receipt has expired. */
  private async forgetOld(): Promise<void> {
    const { archivings, receipts } = this.durable;
    const now = this.environment.clock.now();
    for (const [key, [{ until }]] of receipts) if (until > now || !receipts.delete(key)) break;
    if (archivings.length < MIN_ARCHIVINGS) return;
    const counts = new Map<string, number>();
    for (const place of new Set(archivings.map((each) => each.place)))
      counts.set(place, await archivedCount(this.streams.archive, place));
    const missing = archivings.splice(0).filter(({ place, first }) => first >= (counts.get(place) as number));
    for (const archiving of missing) archivings.push(archiving);
  }
}

function changesSetting([kind]: AnyFact): boolean {
  return kind === Fact.Epoch || kind === Fact.Route || kind === Fact.Migrated;
}

// biome-ignore lint/correctness/useYield: it is work of one slice.
function* once<T>(work: () => T): Sliced<T> {
  return work();
}
