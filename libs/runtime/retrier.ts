import { isPetrimeshError, PetrimeshError } from '../net/errors.js';
import type { Clock } from './ports.js';

const FIRST_WAIT_MS = 20;
const MAX_WAIT_MS = 1000;

/** Tries again, without end, whatever fails only for now. Meanwhile the partition feels it as back pressure. */
export class Retrier {
  over = false;
  private readonly sleepers = new Set<() => void>();

  constructor(
    readonly clock: Clock,
    /** Told of each failure. */
    private readonly onWait: (cause: PetrimeshError) => void = () => {},
  ) {}

  async persist<T>(operation: () => Promise<T>, onFailure?: (cause: PetrimeshError) => void): Promise<T> {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(wait * 2, MAX_WAIT_MS)) {
      if (this.over) throw new PetrimeshError('unavailable', 'The partition has stopped.');
      try {
        return await operation();
      } catch (error) {
        if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'full')) throw error;
        if (!this.over) this.onWait(error);
        onFailure?.(error);
        await this.sleep(wait);
      }
    }
  }

  /** Ends early if patience does, or `listen` calls back. That returns how to stop listening. */
  sleep(ms: number, listen?: (wake: () => void) => () => void): Promise<void> {
    if (this.over) return Promise.resolve();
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

  end(): void {
    this.over = true;
    for (const wake of this.sleepers) wake();
  }
}
