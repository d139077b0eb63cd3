/**
 * Decides whether a bucket's tokens are fetched or watched for. A fetch is quicker, and a watch waits without holding or
 * writing anything (S15). So a bucket whose fetch has failed is watched, and is fetched again once a token is offered. After
 * `MAX_RETRIES` in a row it stays with watches until a loan succeeds, since they are sure to make progress.
 */
import type { Bucket } from '../../../engine/bucket.js';
import type { Engine } from '../../../engine/engine.js';
import type { ArcModel } from '../../../net/model.js';

const MAX_RETRIES = 2;
/** Forgetting a setback costs only another fetch. */
const KEEP_MS = 60_000;
const MIN_SWEEP = 1024;

/**
 * - `absent`: they are not there, or their owner does not answer.
 * - `stale`: they came, and the rest of the binding had changed.
 * - `refused`: they came, and the binding did not fire. Only a watch can wait for other tokens.
 */
export type Setback = 'absent' | 'stale' | 'refused';

interface Standing {
  retries: number;
  isWatched: boolean;
  /** By the steady clock. */
  at: number;
}

export class Setbacks {
  /** By arc and joined values, since a bucket that nothing waits for may be dropped during its fetch. */
  private readonly standings = new Map<ArcModel, Map<unknown, Standing>>();
  private sweepAt = MIN_SWEEP;

  constructor(private readonly engine: Engine) {}

  /** A key of this partition is never watched, so it is just left alone for a stay. */
  mayFetch(bucket: Bucket, isLocal: boolean): boolean {
    const standing = this.of(bucket);
    if (!standing?.isWatched) return true;
    return isLocal && standing.at + this.engine.limits.loanStayMs <= this.engine.steady;
  }

  note(bucket: Bucket, setback: Setback): void {
    const before = this.of(bucket)?.retries ?? 0;
    const retries = { absent: before, stale: before + 1, refused: MAX_RETRIES }[setback];
    const isWatched = setback !== 'stale' || retries > MAX_RETRIES;
    this.set(bucket, retries, isWatched);
  }

  succeeded(bucket: Bucket): void {
    this.standings.get(bucket.arc)?.delete(bucket.joinKey);
  }

  mayRetry(bucket: Bucket): boolean {
    return bucket.searcher.fetches && (this.of(bucket)?.retries ?? 0) < MAX_RETRIES;
  }

  retry(bucket: Bucket): void {
    this.set(bucket, (this.of(bucket)?.retries ?? 0) + 1, false);
  }

  private of({ arc, joinKey }: Bucket): Standing | undefined {
    return this.standings.get(arc)?.get(joinKey);
  }

  private set({ arc, joinKey }: Bucket, retries: number, isWatched: boolean): void {
    const { steady } = this.engine;
    const standings = this.standings.get(arc) ?? new Map<unknown, Standing>();
    this.standings.set(arc, standings.set(joinKey, { retries, isWatched, at: steady }));
    if (standings.size < this.sweepAt) return;
    for (const [key, { at }] of standings) if (at + KEEP_MS < steady) standings.delete(key);
    this.sweepAt = Math.max(MIN_SWEEP, 2 * Math.max(...Array.from(this.standings.values(), ({ size }) => size)));
  }
}
