import type { Timers } from '../../engine/timers.js';
import type { Deadline, Firing } from '../state/firing.js';

/** Effects' time-outs. Effects that are launched together mostly time out together, and then share one timer. */
export class Deadlines {
  private latest: Deadline | undefined;

  constructor(
    private readonly timers: Timers,
    private readonly timedOut: (firing: Firing) => void,
  ) {}

  set(firing: Firing, at: number): void {
    if (this.latest?.at !== at) this.latest = this.make(at);
    this.latest.firings.push(firing);
    this.latest.unfinished++;
    firing.deadline = this.latest;
  }

  clear(firing: Firing): void {
    const { deadline } = firing;
    firing.deadline = undefined;
    if (deadline === undefined || --deadline.unfinished > 0) return;
    deadline.timer.cancel();
    if (deadline === this.latest) this.latest = undefined;
  }

  private make(at: number): Deadline {
    const firings: Firing[] = [];
    const timer = this.timers.at(at, () => {
      for (const firing of firings) if (firing.deadline) this.timedOut(firing);
    });
    return { at, firings, unfinished: 0, timer };
  }
}
