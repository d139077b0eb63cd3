import type { Clock } from '../runtime/clock.js';
import type { VirtualTime } from './virtual-time.js';

/** How long one turn of a process's event loop takes. */
const TURN_MS = 0.05;

/** A process with a clock of its own. All that happens to it passes through `wake`, so it can be frozen or killed. */
export class SimProcess implements Clock {
  alive = true;
  readonly lead = 0;
  private readonly cleanUps = new Set<() => void>();
  private frozen: (() => void)[] | undefined;

  constructor(
    private readonly time: VirtualTime,
    private readonly skewMs: number,
    private readonly onEnd: (how: string) => void = () => {},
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

  /** Nothing more happens in it. `how` is for the history. */
  end(how: string): void {
    if (!this.alive) return;
    this.alive = false;
    this.frozen = undefined;
    for (const cleanUp of this.cleanUps) cleanUp();
    this.onEnd(how);
  }

  /** Calls `cleanUp` when the process ends, or when the function that it returns is called. */
  untilEnd(cleanUp: () => void): () => void {
    if (this.alive) this.cleanUps.add(cleanUp);
    else cleanUp();
    return () => this.cleanUps.delete(cleanUp) && cleanUp();
  }

  freeze(ms: number): void {
    if (this.frozen || !this.alive) return;
    this.frozen = [];
    this.time.after(ms, () => {
      const missed = this.frozen ?? [];
      this.frozen = undefined;
      for (const callback of missed) this.time.after(0, () => this.wake(callback));
    });
  }
}
