import type { Retrier } from '../../runtime/retrier.js';
import type { Nats } from './connection.js';
import { subjects } from './layout.js';

/** Rings when one of some nets' routing tables changes. A ring may be lost, so it only shortens a wait. */
export class Bell {
  readonly close: () => void;
  private rung = false;
  private wake: (() => void) | undefined;

  constructor(nats: Nats, nets: readonly string[]) {
    const callback = () => {
      this.rung = true;
      this.wake?.();
    };
    const subscriptions = nets.map((net) => nats.connection.subscribe(subjects.changes(net), { callback }));
    this.close = () => {
      if (!nats.connection.isClosed()) for (const subscription of subscriptions) subscription.unsubscribe();
    };
  }

  /** Returns at once if it has rung since the last rest. */
  async rest(patience: Retrier, ms: number): Promise<void> {
    const listen = (wake: () => void) => {
      this.wake = wake;
      return () => {
        this.wake = undefined;
      };
    };
    if (!this.rung) await patience.sleep(ms, listen);
    this.rung = false;
  }
}
