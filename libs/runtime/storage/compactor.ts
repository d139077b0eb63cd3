/** Decides when an owner writes a snapshot or a checkpoint, and writes them one at a time. Both go to the snapshots' stream. */

import type { Capture } from '../../partition/state/checkpoints.js';
import { type AnyFact, Fact } from '../../partition/stored/facts.js';
import { isInUse } from '../../partition/stored/manifest.js';
import type { Checkpointer, CheckpointHost } from '../disk/checkpointer.js';
import type { Log } from '../environment.js';
import type { Retrier } from '../retrier.js';
import type { Archiver } from './archive.js';
import type { Journal, LogPoint } from './journal.js';
import type { Writer } from './writer.js';

/** A restart replays the log, and should be quick where the snapshot is small because the tokens are on disk. */
const MAX_LOG_BYTES_WITH_DISK = 4 * 2 ** 20;

export interface Captured {
  readonly checkpoint: Capture | undefined;
  readonly snapshot: readonly Iterable<AnyFact>[] | undefined;
}

export interface CompactorHost extends CheckpointHost {
  /** Ends the current step, adds its work to the next commit, and returns the state that results. */
  capture(wanted: Record<keyof Captured, boolean>): Captured;
  background(task: Promise<void>): void;
}

export interface CompactorOptions {
  readonly snapshotBytes: number;
  /** How long what a snapshot replaces is kept, so that a standby can finish reading it. */
  readonly trimDelayMs: number;
  readonly log: Log;
}

export class Compactor {
  /** Set to ask for a snapshot however short the log is. It is cleared when the next attempt at one ends. */
  compacting = false;
  private writing = false;
  private prepared: Writer | undefined;
  private hasProbed = false;

  constructor(
    private readonly journal: Journal,
    private readonly checkpointer: Checkpointer,
    private readonly archiver: Archiver,
    private readonly retrier: Retrier,
    private readonly options: CompactorOptions,
    private readonly host: CompactorHost,
  ) {
    journal.pieces = checkpointer.size;
  }

  get isDue(): boolean {
    return !this.writing && (this.wantsSnapshot || this.wantsCheckpoint());
  }

  async prepare(): Promise<void> {
    this.writing = true;
    this.prepared = await this.journal.prepareSnapshot();
    // The partition may be waiting for the checkpoint, and then nothing else would cause a commit.
    if (this.wantsCheckpoint()) this.host.handle(() => {});
  }

  /** Call it before each append. If it returns a function, call that once the append has succeeded. */
  capture(): (() => Promise<void>) | undefined {
    const writer = this.prepared;
    if (!writer) return undefined;
    this.prepared = undefined;
    const checkpoint = this.host.checkpoints().areNeeded || this.wantsCheckpoint();
    const { compacting } = this;
    const captured = this.host.capture({ checkpoint, snapshot: this.wantsSnapshot });
    return async () => {
      await this.save(writer, this.journal.point, captured);
      this.writing = false;
      if (compacting) this.compacting = false;
      if (checkpoint) this.host.handle(() => {});
    };
  }

  private get wantsSnapshot(): boolean {
    const most = this.host.checkpoints().areNeeded ? MAX_LOG_BYTES_WITH_DISK : Infinity;
    return this.compacting || this.journal.wantsSnapshot(Math.min(most, this.options.snapshotBytes));
  }

  /** A net with no disk place must go on running where it has no disk to write to. */
  private wantsCheckpoint(): boolean {
    const checkpoints = this.host.checkpoints();
    if (!checkpoints.isDue || checkpoints.areNeeded || this.hasProbed) return checkpoints.isDue;
    const problem = this.checkpointer.probe();
    if (problem) this.options.log.warn({}, `${problem} Idempotency keys stay in memory until the next start.`);
    this.hasProbed = true;
    checkpoints.hasDisk = !problem;
    return !problem;
  }

  private async save(writer: Writer, point: LogPoint, { checkpoint, snapshot }: Captured): Promise<void> {
    const { journal, checkpointer, retrier, options } = this;
    writer.format = journal.format;
    if (checkpoint && !(await checkpointer.run(writer, checkpoint))) return;
    journal.pieces = checkpointer.size;
    if (!snapshot) return;
    if (!checkpoint) await checkpointer.dropTables();
    const { manifest } = checkpointer;
    // Even one with no table is kept, for its numbers, which must never be used again.
    const disk: AnyFact[] = isInUse(manifest) ? [[Fact.Disk, manifest]] : [];
    const pause = () => new Promise<void>((resolve) => retrier.clock.soon(resolve));
    // The log is trimmed afterwards, so the archive must first have all that the log holds for it.
    const saved = await journal.saveSnapshot(writer, point, [...snapshot, disk], pause, () => this.archiver.flush());
    if (!saved) return;
    checkpointer.snapshotWritten(saved.bytes);
    const firstPiece = manifest.segments[0]?.[0];
    const trim = () => journal.trim(saved.end, firstPiece);
    if (this.compacting || options.trimDelayMs === 0) await trim();
    else this.host.background(retrier.sleep(options.trimDelayMs).then(trim));
  }
}
