import type { Registry } from './backend.js';
import type { Retrier } from './retrier.js';

/** Lets a loop that polls routing tables sleep until one of them may have changed. */
export class TableChanges {
  private readonly unwatch: readonly (() => void)[];
  private changed = false;
  private wake: (() => void) | undefined;

  constructor(registry: Registry, nets: readonly string[]) {
    const onChange = () => {
      this.changed = true;
      this.wake?.();
    };
    this.unwatch = nets.map((net) => registry.watch(net, onChange));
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
