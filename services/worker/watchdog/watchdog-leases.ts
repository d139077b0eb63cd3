/** The watchdog's own way to the store. It is a file of its own, since the thread must start before the store's client has loaded. */

import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_LIMITS } from '../../../libs/net/limits.js';
import type { Leases } from '../../../libs/runtime/backend.js';
import { renewFor } from '../../../libs/runtime/workers/lease.js';
import { pulseOf } from '../../../libs/runtime/workers/lease-watch.js';
import { loadClientOf, openShared, type StoreOptions } from '../shared-store.js';
import type { LeaseMessage } from './watchdog-protocol.js';

const RECONNECT_MS = 2000;

export class Keeper {
  private leases: Promise<Leases> | undefined;

  constructor(private readonly store: StoreOptions) {
    loadClientOf(store);
  }

  async renew({ partition, holder }: LeaseMessage): Promise<void> {
    await renewFor(await this.connect(), partition, holder);
  }

  /** Returns how to stop. */
  pulse(holder: string): () => void {
    let stopped = false;
    let stop = () => {};
    const start = async () => {
      for (; !stopped; await sleep(RECONNECT_MS)) {
        const leases = await this.connect().catch(() => undefined);
        if (leases && !stopped) stop = leases.connect(pulseOf(holder));
        if (leases) return;
      }
    };
    void start();
    return () => {
      stopped = true;
      stop();
    };
  }

  /** It connects only when it is first needed, since an account may limit its connections. */
  private connect(): Promise<Leases> {
    this.leases ??= openShared({ ...this.store, isUrgent: true }, 'petrimesh watchdog', DEFAULT_LIMITS).then(
      ({ leases }) => leases,
      (error) => {
        this.leases = undefined;
        throw error;
      },
    );
    return this.leases;
  }
}
