import { Heap, type HeapMember } from './heap.js';

export class Timer implements HeapMember {
  line: Heap | undefined = undefined;
  position = 0;

  constructor(readonly ring: () => void) {}

  cancel(): void {
    this.line?.remove(this);
  }
}

/** Things to do at a given time. Time passes only through `advance`, so a real timer is needed for the first alone. */
export class Timers {
  private readonly line = new Heap();
  private made = 0;

  get next(): number {
    return this.line.size > 0 ? (this.line.headRank as number) : Infinity;
  }

  at(time: number, ring: () => void): Timer {
    const timer = new Timer(ring);
    this.line.add(timer, time, this.made++);
    return timer;
  }

  advance(now: number): void {
    while (this.next <= now) this.ringFirst();
  }

  ringFirst(): void {
    const timer = this.line.head as Timer;
    timer.cancel();
    timer.ring();
  }
}
