/** Long computations that can be paused, so that they report progress and heed a signal and the limits. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import type { Progress, SearchOptions } from '../search/search.js';
import { LimitReached } from '../search/space.js';

/** It yields every few milliseconds, with an estimate of the bytes that it holds. */
export type Work<Result> = Generator<number, Result, void>;

const YIELD_EVERY_MS = 100;
const HEAP_SHARE = 0.7;

/** Runs the work to its end, with no pause and no limit. */
export function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const next = work.next();
    if (next.done) return next.value;
  }
}

/** Runs the work, and lets the event loop turn now and then. Throws `LimitReached` on a signal, or if memory runs out. */
export async function supervise<Result>(
  work: Work<Result>,
  { maxBytes, signal, onProgress }: SearchOptions,
  progress: () => Pick<Progress, 'phase' | 'states' | 'waiting'>,
): Promise<Result> {
  for (let nextYieldAt = 0; ; ) {
    const next = work.next();
    if (next.done) return next.value;
    if (performance.now() >= nextYieldAt) {
      onProgress?.({ ...progress(), violations: 0, bytes: next.value });
      await nextTurn();
      nextYieldAt = performance.now() + YIELD_EVERY_MS;
    }
    if (signal?.aborted) throw new LimitReached('It was interrupted.');
    const { used_heap_size: used, heap_size_limit: heapLimit } = getHeapStatistics();
    if (next.value > maxBytes || used > heapLimit * HEAP_SHARE) {
      throw new LimitReached(
        `It met its memory limit of ${Math.round(maxBytes / 2 ** 20)} MiB, or Node's. Make the net smaller, or raise the limit.`,
      );
    }
  }
}
