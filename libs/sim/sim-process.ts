import type { Clock } from '../runtime/ports.js';
import type { VirtualTime } from './virtual-time.js';

/** How long one turn of a process's event loop takes. */
const TURN_MS = 0.05;

/** A process with a clock of its own. All that happens to it passes through `wake`, so it can be frozen or killed. */
export class SimProcess implements Clock {
  alive = true;
  readonly lead = 0;
  private frozen: (() => void)[] | undefined;

  constructor(
    private readonly time: VirtualTime,
    private readonly skewMs: number,
  ) {}

  now(): number {
    return this.time.now + this.skewMs;
  }

  soon(callback: () => void): void {
    this.after(0, callback);
  }

  after(ms: number, callback: () => void): () => void {
    let cancelled = false;
    const timer = this.time.after(Math.max(ms, TURN_MS), () => this.wake(() => cancelled || callback()));
    return () => {
      cancelled = true;
      timer.cancel();
    };
  }

  wake(callback: () => void): void {
    if (this.frozen) this.frozen.push(callback);
    else if (this.alive) callback();
  }

  freeze(ms: number): void {
    if (this.frozen) return;
    this.frozen = [];
    this.time.after(ms, () => {
      const missed = this.frozen ?? [];
      this.frozen = undefined;
      for (const callback of missed) this.time.after(0, () => this.wake(callback));
    });
  }
}
