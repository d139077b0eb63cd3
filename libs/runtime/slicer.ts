import type { Sliced } from '../engine/slices.js';
import { steadyTime } from './clock.js';
import type { Retrier } from './retrier.js';

const SLICE_MS = 10;

/** Spreads long work over turns of the event loop, so that leases are renewed, probes answered and signals heard meanwhile. */
export class Slicer {
  private began: number;

  constructor(
    private readonly retrier: Retrier,
    private readonly setBusy: (busy: boolean) => void,
  ) {
    this.began = steadyTime(retrier.clock);
  }

  async run<T>(work: Sliced<T>): Promise<T> {
    for (;;) {
      this.setBusy(true);
      try {
        const next = work.next();
        if (next.done) return next.value;
      } finally {
        this.setBusy(false);
      }
      if (this.isDue) await this.pause();
    }
  }

  async pauseIfDue(): Promise<void> {
    if (this.isDue) await this.pause();
  }

  private get isDue(): boolean {
    return steadyTime(this.retrier.clock) - this.began >= SLICE_MS;
  }

  private async pause(): Promise<void> {
    const { retrier } = this;
    // Through `retry`, which throws once the worker has been told to stop.
    await retrier.retry(() => new Promise<void>((resolve) => retrier.clock.soon(resolve)));
    this.began = steadyTime(retrier.clock);
  }
}
