import { Heap, type HeapMember } from './heap.js';

export class Timer implements HeapMember {
  heap: Heap | undefined = undefined;
  position = 0;

  constructor(
    readonly time: number,
    readonly ring: () => void,
  ) {}

  cancel(): void {
    this.heap?.remove(this);
  }
}

/** Callbacks to run at given times. They run only from `advance`, so the caller needs one real timer, set for `next`. */
export class Timers {
  private readonly pending = new Heap();
  private made = 0;

  get next(): number {
    return this.pending.size > 0 ? (this.pending.headRank as number) : Infinity;
  }

  at(time: number, ring: () => void): Timer {
    const timer = new Timer(time, ring);
    this.pending.add(timer, time, this.made++);
    return timer;
  }

  advance(now: number): void {
    while (this.next <= now) this.ringFirst();
  }

  ringFirst(): void {
    const timer = this.pending.head as Timer;
    timer.cancel();
    timer.ring();
  }
}
