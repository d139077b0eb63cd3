import type { Registry } from './backend.js';
import type { Retrier } from './retrier.js';

/** Lets a loop that polls something of some nets, such as their routing tables, sleep until that may have changed. */
export class Changes {
  private readonly unwatch: readonly (() => void)[];
  private changed = false;
  private wake: (() => void) | undefined;

  constructor(source: Pick<Registry, 'watch'>, nets: readonly string[]) {
    const onChange = () => {
      this.changed = true;
      this.wake?.();
    };
    this.unwatch = nets.map((net) => source.watch(net, onChange));
  }

  /** Waits for up to `ms`. It returns at once if a change has been announced since the last wait. */
  async wait(retrier: Retrier, ms: number): Promise<void> {
    const listen = (wake: () => void) => {
      this.wake = wake;
      return () => {
        this.wake = undefined;
      };
    };
    if (!this.changed) await retrier.sleep(ms, listen);
    this.changed = false;
  }

  close(): void {
    for (const unwatch of this.unwatch) unwatch();
  }
}
