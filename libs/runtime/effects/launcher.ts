import type { Firing } from '../../partition/state/firing.js';
import { type Clock, steadyTime } from '../clock.js';

/** Launches effects in order, and lets the event loop turn after each slice of time. Many effects that compute before their first await would otherwise block it for long. */
export class Launcher {
  /** These count as running, so the limit runningEffects bounds them. */
  private waiting: readonly Firing[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly sliceMs: number,
    private readonly launch: (firing: Firing, now: number) => void,
    private readonly failed: (error: Error) => void,
  ) {}

  add(firings: readonly Firing[]): void {
    if (firings.length === 0) return;
    const idle = this.waiting.length === 0;
    this.waiting = idle ? firings : this.waiting.concat(firings);
    if (idle) this.slice();
  }

  private readonly slice = (): void => {
    const { clock, waiting } = this;
    const now = clock.now();
    const began = now - clock.lead;
    let next = 0;
    try {
      do this.launch(waiting[next++] as Firing, now);
      while (next < waiting.length && steadyTime(clock) - began < this.sliceMs);
    } catch (error) {
      this.failed(error as Error);
    }
    this.waiting = waiting.slice(next);
    if (this.waiting.length > 0) clock.soon(this.slice);
  };
}
