/** The watchdog's own way to NATS. It is a file of its own, since the thread must start before the NATS client has loaded. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../libs/backends/jetstream/jetstream-backend.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import type { Leases } from '../../libs/runtime/backend.js';
import { renewFor } from '../../libs/runtime/workers/lease.js';
import { pulseOf } from '../../libs/runtime/workers/lease-watch.js';
import type { LeaseMessage, WatchdogData } from './watchdog-protocol.js';

const RECONNECT_MS = 2000;

export class Keeper {
  private leases: Promise<Leases> | undefined;

  constructor(private readonly nats: WatchdogData['nats']) {}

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
    const { nats } = this;
    if (!nats) return Promise.reject(new Error('There is no NATS'));
    this.leases ??= Nats.connect(nats.url, 'petrimesh watchdog', { ...nats.options, isUrgent: true }).then(
      (connected) => new JetStreamBackend(connected, DEFAULT_LIMITS).leases,
      (error) => {
        this.leases = undefined;
        throw error;
      },
    );
    return this.leases;
  }
}
