/** A worker passes the system's clock, and the simulator one in virtual time. */
export interface Clock {
  /** Milliseconds since 1970, perhaps with a fraction. */
  now(): number;
  /** How far the last `now` was ahead of a clock that is never set. It changes only when the wall clock is set. */
  readonly lead: number;
  /** Calls back after pending I/O has had its turn. */
  soon(callback: () => void): void;
  /** Returns how to cancel. The callback may come early; callers look at the time again. */
  after(ms: number, callback: () => void): () => void;
}

/** For measuring how long something takes. */
export function steadyTime(clock: Clock): number {
  return clock.now() - clock.lead;
}
