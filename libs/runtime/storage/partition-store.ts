import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { copyOf, type Histogram, newHistogram } from '../../partition/state/histogram.js';
import type { Work } from '../../partition/state/work.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import type { Archiving } from '../../partition/stored/facts.js';
import { damaged } from '../../partition/stored/records.js';
import type { Member } from '../../partition/stored/routing-table.js';
import { checkUpgrade } from '../../partition/upgrade/survey.js';
import { steadyTime } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Retrier } from '../retrier.js';
import type { Slicer } from '../slicer.js';
import { Archiver } from './archive.js';
import { Committer, type CommitterHost, type Proof } from './committer.js';
import { Journal } from './journal.js';
import { RetriedStream } from './retried-stream.js';
import type { Stream, Streams } from './stream.js';

const POLL_MS = 10;
/** While puts are refused for the state's size, a snapshot measures that again this often. */
const MEASURE_EVERY_MS = 2000;

/** What one owner writes: the log with its snapshots, and the archive. Every call is retried until it works. */
export class PartitionStore {
  readonly archiver: Archiver;
  /** Undefined where the backend keeps no logs. */
  private journal: Journal | undefined;
  private committer: Committer | undefined;
  private readonly streams: Record<keyof Streams, RetriedStream>;
  private readonly writerId: string;
  private measureAt = 0;

  /** `onTrouble` is called at each failure of a call that has been failing for a while. */
  constructor(
    private readonly environment: Environment,
    self: Member,
    private readonly retrier: Retrier,
    private readonly host: CommitterHost & { onTrouble(): void },
  ) {
    const { log, snapshots, archive } = environment.backend.streams(self);
    const retried = (stream: Stream) => new RetriedStream(stream, retrier, host.onTrouble);
    this.streams = { log: retried(log), snapshots: retried(snapshots), archive: retried(archive) };
    this.writerId = environment.newId();
    const expires = (id: string) =>
      environment.model.places.some((place) => place.id === id && place.keepMs !== undefined);
    this.archiver = new Archiver(this.streams.archive.stream, this.writerId, retrier, host.background, expires);
  }

  /** Makes the caller the partition's owner, and returns the stored state. `reached` is a record that the log is known to have had. */
  async take(slicer: Slicer, reached: number): Promise<DurableState> {
    const { backend, model, limits, clock } = this.environment;
    if (!backend.keepsLogs) return new DurableState();
    const log = this.streams.log.stream;
    const check = (durable: DurableState, last: number) => {
      if (last < reached)
        throw damaged(`${log.name} has gone backwards: it ends at record ${last}, and had reached ${reached}`);
      return checkUpgrade(durable, model);
    };
    const { durable, journal } = await Journal.take(log, this.streams.snapshots.stream, this.writerId, slicer, check);
    this.journal = journal;
    this.committer = new Committer(journal, clock, limits.snapshotBytes, this.archiver, this.host);
    return durable;
  }

  /** For when the partition has been recovered. `archivings` are what the log holds for archives. */
  start(archivings: readonly Archiving[]): void {
    for (const { id, keepMs } of this.environment.model.places)
      if (keepMs !== undefined) this.host.background(this.archiver.retain(id, keepMs));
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
    const { batchBytes } = this.environment.limits;
    return (this.committer?.bytes ?? 0) >= batchBytes || this.archiver.bytes >= batchBytes;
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

  /** Throws if the store has no room for a put. `sync` causes a commit. */
  checkRoom(sync: () => Promise<unknown>): void {
    if (this.saturated)
      throw new PetrimeshError('full', 'The store is behind with its writes. Nothing was put. Try again later.');
    if (!this.journal?.isOutgrown) return;
    // Only a snapshot tells how much the state has shrunk.
    if (!this.committer?.compacting && steadyTime(this.retrier.clock) >= this.measureAt)
      void this.measure(sync).catch(() => {});
    throw new PetrimeshError(
      'full',
      `The partition's tokens may soon not fit ${this.streams.snapshots.stream.name} twice. Nothing was put. Try again later, or raise that stream's max_bytes.`,
    );
  }

  /** Replaces the log by a snapshot. That starts with a commit, which `sync` causes. */
  async compact(sync: () => Promise<unknown>): Promise<void> {
    if (this.committer) this.committer.compacting = true;
    while (this.committer?.compacting) {
      await sync();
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

  private async measure(sync: () => Promise<unknown>): Promise<void> {
    await this.compact(sync);
    this.measureAt = steadyTime(this.retrier.clock) + MEASURE_EVERY_MS;
  }
}
