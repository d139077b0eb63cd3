import { type Timer, Timers } from '../engine/timers.js';

export const START_TIME = 1_000_000;

/** Time that passes only from one event to the next. Events at one time run in the order in which they were made. */
export class VirtualTime {
  now = START_TIME;
  private readonly events = new Timers();

  get nextEvent(): number {
    return this.events.next;
  }

  after(ms: number, event: () => void): Timer {
    return this.events.at(this.now + Math.max(0, ms), event);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs events until `done`, and returns whether that came within `ms` and `mostEvents`. */
  async runUntil(done: () => boolean, ms: number, mostEvents = Infinity): Promise<boolean> {
    const deadline = this.now + ms;
    for (let events = 0; ; events++) {
      // A tick comes only when no promise has anything left to do, so an event's consequences run before the next.
      await new Promise((resolve) => process.nextTick(resolve));
      if (done()) return true;
      if (this.events.next > deadline || events >= mostEvents) return false;
      this.now = this.events.next;
      this.events.ringFirst();
    }
  }
}
