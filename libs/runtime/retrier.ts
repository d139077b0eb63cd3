import { isPetrimeshError, PetrimeshError } from '../net/errors.js';
import { type Clock, steadyTime } from './clock.js';
import type { Log } from './environment.js';

const FIRST_WAIT_MS = 20;
const MAX_WAIT_MS = 1000;
const POLL_MS = 10;
const REPEAT_WARNING_MS = 10_000;

/**
 * Retries whatever fails only for now, without end, and says so in the log now and then. Meanwhile the partition feels
 * the delay as back pressure. Stopping it ends all its waits, which is how an owner's background work is ended.
 */
export class Retrier {
  stopped = false;
  private warnedAt = -Infinity;
  private readonly sleepers = new Set<() => void>();

  constructor(
    readonly clock: Clock,
    private readonly log?: Log,
  ) {}

  /** Throws `unavailable` once it has been stopped. */
  async retry<T>(operation: () => Promise<T>, onFailure?: (cause: PetrimeshError) => void): Promise<T> {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(wait * 2, MAX_WAIT_MS)) {
      if (this.stopped) throw new PetrimeshError('unavailable', 'The partition has stopped.');
      try {
        return await operation();
      } catch (error) {
        if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'full')) throw error;
        if (!this.stopped) this.warn(error);
        onFailure?.(error);
        await this.sleep(wait);
      }
    }
  }

  /** Ends early if it is stopped, or if `listen` calls back. That returns how to stop listening. */
  sleep(ms: number, listen?: (wake: () => void) => () => void): Promise<void> {
    if (this.stopped) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        cancel();
        unlisten?.();
        this.sleepers.delete(wake);
        resolve();
      };
      const cancel = this.clock.after(ms, wake);
      const unlisten = listen?.(wake);
      this.sleepers.add(wake);
    });
  }

  /** Waits until the condition holds, for at most `ms`, or until it is stopped. */
  async until(holds: () => boolean, ms: number): Promise<void> {
    const deadline = steadyTime(this.clock) + ms;
    while (!this.stopped && !holds() && steadyTime(this.clock) < deadline) await this.sleep(POLL_MS);
  }

  stop(): void {
    this.stopped = true;
    for (const wake of this.sleepers) wake();
  }

  private warn(cause: Error): void {
    if (steadyTime(this.clock) - this.warnedAt < REPEAT_WARNING_MS) return;
    this.warnedAt = steadyTime(this.clock);
    this.log?.warn({}, `${cause.message} Trying again until it works.`);
  }
}
