/**
 * A thread that acts while the event loop stands still, as it does in a long step or in a guard that loops. It renews
 * this process's leases and answers their pulses for a while, logs where the process is stuck, and ends it if it has been told to stop.
 */

import { Worker } from 'node:worker_threads';
import { messageOf } from '../../../libs/net/errors.js';
import type { LeaseKeeper, Log } from '../../../libs/runtime/environment.js';
import { Cell, type LeaseMessage, TICK_MS, type WatchdogData, type WatchdogMessage } from './watchdog-protocol.js';

export interface WatchdogOptions extends Omit<WatchdogData, 'cells'> {
  readonly log: Log;
}

export class Watchdog implements LeaseKeeper {
  private readonly cells = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  private readonly thread: Worker;

  constructor({ log, ...options }: WatchdogOptions) {
    const workerData: WatchdogData = { ...options, cells: this.cells };
    // Node gives signals only to the main thread, unless another asks its internal module for them.
    this.thread = new Worker(new URL('watchdog-thread.js', import.meta.url), {
      workerData,
      execArgv: ['--expose-internals'],
    });
    this.thread.on('error', (error) =>
      log.warn({}, `The watchdog has stopped (${messageOf(error)}). A long step may now cost a lease.`),
    );
    this.thread.unref();
    setInterval(() => Atomics.add(this.cells, Cell.Turns, 1), TICK_MS).unref();
  }

  /** It is called for every event, so it uses a plain store and not `Atomics`. */
  readonly setBusy = (busy: boolean): void => {
    this.cells[Cell.Busy] = Number(busy);
  };

  keepLease(partition: string, holder: string, leaseMs: number): () => void {
    const tell = (message: LeaseMessage) => this.thread.postMessage(message);
    tell({ partition, holder, leaseMs });
    return () => tell({ partition, holder, leaseMs: undefined });
  }

  startPulse(holder: string): void {
    this.thread.postMessage({ pulse: holder } satisfies WatchdogMessage);
  }
}
