import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import type { Replica } from '../../partition/replica.js';
import { copyOf, type Histogram, newHistogram } from '../../partition/state/histogram.js';
import type { Work } from '../../partition/state/work.js';
import type { Archiving } from '../../partition/stored/facts.js';
import { HISTORY } from '../../partition/stored/history.js';
import { damaged } from '../../partition/stored/records.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import { steadyTime } from '../clock.js';
import { Checkpointer } from '../disk/checkpointer.js';
import type { Environment } from '../environment.js';
import { Indexer } from '../history/indexer.js';
import type { Retrier } from '../retrier.js';
import { Archiver } from './archive.js';
import { Committer, type CommitterHost, type Proof } from './committer.js';
import { Compactor, type CompactorHost } from './compactor.js';
import type { Follower } from './follower.js';
import { Journal } from './journal.js';
import type { Replayed } from './replay.js';
import { RetriedStream } from './retried-stream.js';
import type { Stream, Streams } from './stream.js';

const POLL_MS = 10;
const MAX_WAITING_PUTS = 64;
/** While puts are refused for the state's size, a snapshot measures that again this often. */
const MEASURE_EVERY_MS = 2000;

export interface TakeOptions {
  readonly table: RoutingTable;
  /** A record that the log is known to have had. */
  readonly reached?: number;
  /** See `CompactorOptions`. */
  readonly trimDelayMs?: number;
}

/** What one owner writes: the log with its snapshots, and the archive. Every call is retried until it works. */
export class PartitionStore {
  readonly archiver: Archiver;
  /** Given while history is on. */
  readonly indexer: Indexer | undefined;
  /** Undefined where the backend keeps no logs. */
  private journal: Journal | undefined;
  private committer: Committer | undefined;
  private compactor: Compactor | undefined;
  private checkpointer: Checkpointer | undefined;
  private waitingPuts = 0;
  private readonly streams: Record<keyof Streams, RetriedStream>;
  private readonly writerId: string;
  private measureAt = 0;

  /** `onTrouble` is called at each failure of a call that has been failing for a while. */
  constructor(
    private readonly environment: Environment,
    self: Member,
    private readonly retrier: Retrier,
    private readonly host: CommitterHost & CompactorHost,
  ) {
    const { log, snapshots, archive } = environment.backend.streams(self);
    const retried = (stream: Stream) => new RetriedStream(stream, retrier, host.onTrouble);
    this.streams = { log: retried(log), snapshots: retried(snapshots), archive: retried(archive) };
    this.writerId = environment.newId();
    const expires = (id: string) =>
      id === HISTORY || environment.model.places.some((place) => place.id === id && place.keepMs !== undefined);
    this.archiver = new Archiver(this.streams.archive.stream, this.writerId, retrier, host.background, expires);
    if (environment.limits.historyMs > 0)
      this.indexer = new Indexer(
        this.streams.archive.stream,
        this.archiver,
        retrier,
        host.background,
        environment.segmentRecords,
      );
  }

  /** Makes the caller the partition's owner, and returns the stored state. Code that cannot run it deposes nobody. */
  async take(follower: Follower, { table, reached = 0, trimDelayMs = 0 }: TakeOptions): Promise<Replica> {
    const { backend, limits, clock, log: operatorLog } = this.environment;
    const { log, snapshots } = this.streams;
    if (!backend.keepsLogs) return follower.handOver(table);
    // This also tells the stream's size.
    await snapshots.stream.last();
    while (!this.journal) {
      await follower.catchUp(table);
      const replayed = follower.replayed as Replayed;
      const { last } = replayed.tail;
      if (last < reached)
        throw damaged(`${log.stream.name} has gone backwards: it ends at record ${last}, and had reached ${reached}`);
      await follower.check();
      this.journal = await Journal.take(log.stream, snapshots.stream, this.writerId, replayed);
    }
    const options = { snapshotBytes: limits.snapshotBytes, trimDelayMs, log: operatorLog };
    this.checkpointer = new Checkpointer(follower.copy, follower.durable.disk.manifest, this.retrier, this.host);
    this.compactor = new Compactor(this.journal, this.checkpointer, this.archiver, this.retrier, options, this.host);
    this.committer = new Committer(this.journal, clock, this.compactor, this.host);
    return follower.handOver(table);
  }

  /** For when the partition has been recovered. `archivings` are what the log holds for archives. */
  start(archivings: readonly Archiving[]): void {
    for (const { id, keepMs } of this.environment.model.places)
      if (keepMs !== undefined) this.host.background(this.archiver.retain(id, keepMs));
    this.indexer?.start(this.environment.limits.historyMs);
    for (const archiving of archivings) this.archiver.add(archiving);
  }

  /** Releases the work once it is durable. */
  commit(work: Work, proof: Proof): void {
    if (this.committer) this.committer.add(work, proof);
    else this.host.release(work);
  }

  halt(): void {
    this.committer?.halt();
  }

  /** Whether it is so far behind that no more should be taken on. */
  get saturated(): boolean {
    const most = Math.max(this.committer?.bytes ?? 0, this.archiver.bytes, this.indexer?.bytes ?? 0);
    return most >= this.environment.limits.batchBytes || this.isDiskBehind;
  }

  get idle(): boolean {
    return (this.committer?.idle ?? true) && this.archiver.bytes === 0;
  }

  /** The number of the last record that it has appended to the log. */
  get reached(): number {
    return this.journal?.last ?? 0;
  }

  get commitLatencies(): Histogram {
    return copyOf(this.committer?.latencies ?? newHistogram());
  }

  /** Why one of these streams cannot be written, if that has been so for a while. */
  troubleWith(...names: (keyof Streams)[]): string | undefined {
    return names.map((name) => this.streams[name].trouble).find(Boolean);
  }

  /** Whether so many tokens wait to go to disk that no more should be taken on. */
  private get isDiskBehind(): boolean {
    return this.host.checkpoints().areBehind;
  }

  /** Why the local copy cannot be written, if it cannot. */
  get diskTrouble(): string | undefined {
    return this.checkpointer?.trouble;
  }

  /** A put waits for a store and a disk that work, so that a loader which awaits each put just goes at their pace. */
  async awaitRoom(mostMs: number): Promise<void> {
    if (this.waitingPuts >= MAX_WAITING_PUTS) return;
    this.waitingPuts++;
    const isFailing = () => (this.diskTrouble ?? this.troubleWith('log', 'archive')) !== undefined;
    await this.retrier.until(() => !this.saturated || isFailing(), mostMs);
    this.waitingPuts--;
  }

  /** Given if the store has no room for a put. */
  refusalOfPuts(): PetrimeshError | undefined {
    if (this.isDiskBehind && this.diskTrouble)
      return new PetrimeshError('full', `${this.diskTrouble} Nothing was put.`);
    if (this.saturated)
      return new PetrimeshError('full', 'The store is behind with its writes. Nothing was put. Try again later.');
    if (!this.journal?.isOutgrown) return undefined;
    // Only a snapshot tells how much the state has shrunk.
    if (!this.compactor?.compacting && steadyTime(this.retrier.clock) >= this.measureAt)
      void this.measure().catch(() => {});
    return new PetrimeshError(
      'full',
      `The partition's tokens may soon not fit ${this.streams.snapshots.stream.name} twice. Nothing was put. Try again later, or raise that stream's max_bytes.`,
    );
  }

  /** Replaces the log by a snapshot. That starts with a commit, which `sync` causes. */
  async compact(): Promise<void> {
    if (this.compactor) this.compactor.compacting = true;
    while (this.compactor?.compacting) {
      await this.host.sync();
      await this.retrier.sleep(POLL_MS);
    }
  }

  /**
   * Why the owner has really ended. It may have been deposed without knowing it yet. Then records that the new owner has
   * trimmed look like damage, and a move that the new owner has finished looks like a broken invariant.
   */
  async causeOf(error: Error | undefined): Promise<Error | undefined> {
    try {
      if (error && (!isPetrimeshError(error) || error.code === 'damaged')) await this.journal?.checkOwnership();
      return error;
    } catch (other) {
      // It was told to stop before it could find out. If the damage is real, the next owner will meet it too.
      if (isPetrimeshError(other, 'unavailable')) return undefined;
      return isPetrimeshError(other, 'fenced') ? other : error;
    }
  }

  private async measure(): Promise<void> {
    await this.compact();
    this.measureAt = steadyTime(this.retrier.clock) + MEASURE_EVERY_MS;
  }
}
