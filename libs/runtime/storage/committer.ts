import { newHistogram, observe } from '../../partition/state/histogram.js';
import type { Work } from '../../partition/state/work.js';
import { encode } from '../../partition/stored/codec.js';
import type { AnyFact } from '../../partition/stored/facts.js';
import { type Clock, steadyTime } from '../clock.js';
import type { Archiver } from './archive.js';
import type { Journal } from './journal.js';
import type { Writer } from './writer.js';

export interface CommitterHost {
  /** The work's facts are durable. */
  release(work: Work): void;
  /** Ends the current step, adds its work, and returns the state that results. */
  capture(): readonly Iterable<AnyFact>[];
  /** Runs a task whose failure ends the owner. */
  background(task: Promise<void>): void;
}

/** A step with no facts appends nothing. Before its answers are given, this is how the owner checks that it has not been deposed. */
export enum Proof {
  None = 0,
  /** A look at the log's end. A NATS leader that has just been deposed may give a stale one. */
  Read = 1,
  /** An empty fenced append, which is slower and certain. */
  Append = 2,
}

/** Group commit: all that happens while one append is in flight goes into the next. */
export class Committer {
  /** Encoded facts that are not durable yet. */
  bytes = 0;
  /** Set to ask for a snapshot however short the log is. It is cleared when the next attempt at one ends. */
  compacting = false;
  readonly latencies = newHistogram();
  private works: Work[] = [];
  private encoded: Uint8Array[] = [];
  private committing = false;
  private proof = Proof.None;
  private halted = false;
  private snapshotting = false;
  private prepared: Writer | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly snapshotBytes: number,
    private readonly archiver: Archiver,
    private readonly host: CommitterHost,
  ) {}

  get idle(): boolean {
    return !this.committing;
  }

  /** The owner has ended, perhaps halfway through an event, so nothing more may be captured or stored. */
  halt(): void {
    this.halted = true;
  }

  add(work: Work, proof: Proof): void {
    this.works.push(work);
    this.proof = Math.max(this.proof, proof);
    if (work.facts?.length) {
      const bytes = encode(work.facts);
      this.encoded.push(bytes);
      this.bytes += bytes.length;
    }
    if (this.committing) return;
    this.committing = true;
    this.host.background(this.commit());
  }

  private async commit(): Promise<void> {
    while (this.works.length > 0) {
      const writer = this.prepared;
      const snapshot = writer && this.host.capture();
      const { works, encoded, proof } = this;
      this.works = [];
      this.encoded = [];
      this.proof = Proof.None;
      this.prepared = undefined;
      if (encoded.length > 0 || snapshot || proof === Proof.Append) {
        const batch = encoded.length === 1 ? (encoded[0] as Uint8Array) : Buffer.concat(encoded);
        const began = steadyTime(this.clock);
        await this.journal.append(batch, (works.at(-1) as Work).format);
        observe(this.latencies, steadyTime(this.clock) - began);
        this.bytes -= batch.length;
      } else if (proof === Proof.Read) await this.journal.checkOwnership();
      if (this.halted) return;
      for (const work of works) this.host.release(work);
      // Releasing work may have ended the owner.
      if (this.halted) return;
      if (writer && snapshot) this.host.background(this.save(writer, snapshot));
      else if (!this.snapshotting && (this.compacting || this.journal.wantsSnapshot(this.snapshotBytes)))
        this.host.background(this.prepare());
    }
    this.committing = false;
  }

  private async prepare(): Promise<void> {
    this.snapshotting = true;
    this.prepared = await this.journal.prepareSnapshot();
  }

  private async save(writer: Writer, facts: readonly Iterable<AnyFact>[]): Promise<void> {
    const pause = () => new Promise<void>((resolve) => this.clock.soon(resolve));
    const { compacting } = this;
    // The log is trimmed afterwards, so the archive must first have all that the log holds for it.
    await this.journal.saveSnapshot(writer, facts, pause, () => this.archiver.flush());
    this.snapshotting = false;
    if (compacting) this.compacting = false;
  }
}
