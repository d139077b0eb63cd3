import { newHistogram, observe } from '../../partition/state/histogram.js';
import type { Work } from '../../partition/state/work.js';
import { encode } from '../../partition/stored/codec.js';
import { type Clock, steadyTime } from '../clock.js';
import type { Compactor } from './compactor.js';
import type { Journal } from './journal.js';

export interface CommitterHost {
  /** The work's facts are durable. */
  release(work: Work): void;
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
  readonly latencies = newHistogram();
  private works: Work[] = [];
  private encoded: Uint8Array[] = [];
  private committing = false;
  private proof = Proof.None;
  private halted = false;

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly compactor: Compactor,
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
      const save = this.compactor.capture();
      const { works, encoded, proof } = this;
      this.works = [];
      this.encoded = [];
      this.proof = Proof.None;
      const puts = works.flatMap(({ queuedPuts }) => queuedPuts);
      if (encoded.length > 0 || puts.length > 0 || save || proof === Proof.Append) {
        const batch = encoded.length === 1 ? (encoded[0] as Uint8Array) : Buffer.concat(encoded);
        const began = steadyTime(this.clock);
        await this.journal.append(batch, (works.at(-1) as Work).format, puts);
        observe(this.latencies, steadyTime(this.clock) - began);
        this.bytes -= batch.length;
      } else if (proof === Proof.Read) await this.journal.checkOwnership();
      if (this.halted) return;
      for (const work of works) this.host.release(work);
      // Releasing work may have ended the owner.
      if (this.halted) return;
      if (save) this.host.background(save());
      else if (this.compactor.isDue) this.host.background(this.compactor.prepare());
    }
    this.committing = false;
  }
}
