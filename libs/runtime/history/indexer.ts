/** Indexes an owner's history, and expires it. The latest part of the index is in memory, and a new owner makes that again. */
import type { Archiving } from '../../partition/stored/facts.js';
import { type Batch, entriesIn, HISTORY, termsOf } from '../../partition/stored/history.js';
import type { Retrier } from '../retrier.js';
import { type Archiver, expiryIntervalOf } from '../storage/archive.js';
import { payloadsOf } from '../storage/archive-reader.js';
import type { Stream } from '../storage/stream.js';
import * as index from './index-records.js';

/** A segment is stored at either size. A query reads each segment, and while the owner is down, all the records after the last. */
const SEGMENT_POSTINGS = 2 ** 20;
const SEGMENT_RECORDS = 4096;
/** Between two such groups the partition takes a step and stores more history. With fewer, firings would wait for the index more often. */
const BUCKETS_AT_ONCE = 32;
const RECENT_TERMS = 2 ** 13;

export class Indexer {
  /** The stored history that it holds in memory until it has been indexed. */
  bytes = 0;
  private isCatchingUp = false;
  private buckets: index.Postings[] = emptyBuckets();
  private postings = 0;
  private records = 0;
  /** How far it has got. Undefined until the stored index has been looked at. */
  private marker: index.Marker | undefined;
  private work: Promise<void> = Promise.resolve();
  /** By the end of a term: the term, and the record that last had it. That saves most repeats within a record. */
  private readonly recent = new Float64Array(2 * RECENT_TERMS);

  constructor(
    private readonly stream: Stream,
    private readonly archiver: Archiver,
    private readonly retrier: Retrier,
    private readonly background: (task: Promise<void>) => void,
    private readonly segmentRecords = SEGMENT_RECORDS,
  ) {
    archiver.onHistory = (sequence, stored) => {
      // Catching up can take long, and reads the records from the store, so none is held meanwhile.
      const items = this.isCatchingUp ? [] : stored;
      const bytes = items.reduce((sum, { values }) => sum + values.length, 0);
      this.bytes += bytes;
      this.inTurn(async () => {
        await this.follow(sequence, items);
        this.bytes -= bytes;
      });
    };
  }

  start(keepMs: number): void {
    this.inTurn(() => this.catchUp());
    this.background(this.retain(keepMs));
  }

  lookUp(term: number): { records: number[]; through: number } | undefined {
    const postings = this.buckets[index.bucketOf(term)] as index.Postings;
    return this.marker && { records: index.recordsIn(postings, term), through: this.marker[0] };
  }

  /** For a partition that will have no owner to ask. */
  storeAll(): Promise<void> {
    this.inTurn(() => this.storeSegment());
    return this.work;
  }

  private inTurn(task: () => Promise<void>): void {
    this.work = this.work.then(task);
    this.background(this.work);
  }

  private async follow(sequence: number, items: readonly Archiving[]): Promise<void> {
    const [through = 0, count] = this.marker ?? [];
    if (sequence <= through) return;
    // Batches that come from the log after a restart have no terms, and another owner may have stored some in between.
    if (items[0]?.first !== count || items.some(({ terms }) => !terms)) return this.catchUp();
    for (const { terms = [] } of items) this.add(terms, sequence);
    await this.reached([sequence, (count as number) + items.length]);
  }

  private async catchUp(): Promise<void> {
    this.isCatchingUp = true;
    this.marker ??= await index.latestMarker(this.stream);
    for await (const payload of payloadsOf(this.stream, HISTORY, Math.max(1, this.marker[0]))) {
      if (payload.sequence <= this.marker[0]) continue;
      for (const batch of payload.values as unknown as Batch[]) this.add(termsOf(entriesIn(batch)), payload.sequence);
      await this.reached([payload.sequence, payload.count]);
      // SQLite answers at once, so the partition would otherwise stand still.
      await new Promise<void>((resolve) => this.retrier.clock.soon(resolve));
    }
    this.isCatchingUp = false;
  }

  private add(terms: readonly number[], sequence: number): void {
    const { recent, buckets } = this;
    for (const term of terms) {
      const at = 2 * (term % RECENT_TERMS);
      if (recent[at] === term && recent[at + 1] === sequence) continue;
      recent[at] = term;
      recent[at + 1] = sequence;
      (buckets[index.bucketOf(term)] as index.Postings).push(index.restOf(term), sequence);
      this.postings++;
    }
  }

  private async reached(marker: index.Marker): Promise<void> {
    this.marker = marker;
    if (++this.records >= this.segmentRecords || this.postings >= SEGMENT_POSTINGS) await this.storeSegment();
  }

  private async storeSegment(): Promise<void> {
    if (!this.marker || this.records === 0) return;
    const filled = [...this.buckets.entries()].filter(([, postings]) => postings.length > 0);
    while (filled.length > 0) {
      const some = filled.splice(0, BUCKETS_AT_ONCE);
      await Promise.all(some.map(([bucket, postings]) => this.archiver.addRecord(index.topicOf(bucket), postings)));
      await new Promise<void>((resolve) => this.retrier.clock.soon(resolve));
    }
    await this.archiver.addRecord(index.MARKERS, this.marker);
    this.buckets = emptyBuckets();
    this.postings = 0;
    this.records = 0;
  }

  /** Ends only by throwing, once the owner has stopped. */
  private async retain(keepMs: number): Promise<void> {
    for (const { retrier } = this; ; ) {
      await retrier.sleep(expiryIntervalOf(keepMs));
      await expireHistory(this.stream, this.archiver, retrier.clock.now() - keepMs);
    }
  }
}

/** Drops the records that were stored before `cutoff`, and the segments that speak only of those. */
export async function expireHistory(stream: Stream, archiver: Archiver, cutoff: number): Promise<void> {
  await archiver.expire(HISTORY, cutoff);
  const [first] = await stream.read(1, HISTORY, 1);
  let before = 0;
  for await (const { sequence, values } of payloadsOf(stream, index.MARKERS, 1)) {
    if ((values as unknown as index.Marker)[0] >= (first?.sequence ?? 0)) break;
    before = sequence + 1;
  }
  if (before === 0) return;
  for (let bucket = 0; bucket < index.BUCKETS; bucket++) await stream.trim(before, index.topicOf(bucket));
  await stream.trim(before, index.MARKERS);
}

function emptyBuckets(): index.Postings[] {
  return Array.from({ length: index.BUCKETS }, () => []);
}
