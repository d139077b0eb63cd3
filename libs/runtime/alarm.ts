import { type Clock, steadyTime } from './clock.js';

/** One real timer serves every delay and time-out. A timer that is due too early is left as it is, since a needless step is cheaper than a new timer. */
export class Alarm {
  private pending: { readonly at: number; cancel(): void } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  /** Infinity turns it off. */
  set(wallTime: number): void {
    const at = wallTime - this.clock.lead;
    if (at === Infinity || (this.pending && at < this.pending.at)) {
      this.pending?.cancel();
      this.pending = undefined;
    }
    if (at === Infinity || this.pending) return;
    const cancel = this.clock.after(at - steadyTime(this.clock), () => {
      this.pending = undefined;
      this.ring();
    });
    this.pending = { at, cancel };
  }
}
