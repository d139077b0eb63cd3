import type { Presence } from '../../admin/client/mesh.js';
import { isPetrimeshError } from '../../net/errors.js';
import type { Retrier } from '../../runtime/retrier.js';
import type { Bucket } from './bucket.js';
import { keys } from './registry.js';

/** Longer than a NATS leader election, which stalls writes for up to 8 s. */
export const DEFAULT_LEASE_MS = 10_000;
const RENEWALS_PER_LEASE = 5;
const STANDBY_POLL_MS = 200;

export interface Holder extends Presence {
  readonly id: string;
}

export interface LeaseOptions {
  readonly self: Holder;
  readonly leaseMs: number;
  /** Whether to stand by for a lease's length first, even if it is free or its holder dead. */
  readonly reluctant: boolean;
  /** Whether a holder's lease need not be waited out. */
  isDead(holder: Holder): Promise<boolean>;
  onStandby(holder: Holder): void;
}

export interface StoredLease {
  readonly holder: Holder | null;
  readonly leaseMs: number;
  /** A record that the partition's log has had. 0.1.0 leaves it out. */
  readonly reached?: number;
}

/**
 * Says when to try for a partition, and nothing more: the log's fence decides who owns it. A lease has run out when a
 * standby has itself seen it unchanged for its whole length, so no two clocks are ever compared.
 */
export class Lease {
  /** How far the log had got at the last renewal, by any holder. A log that ends before that has lost records. */
  reached = 0;
  private readonly key: string;
  private revision = 0;

  constructor(
    private readonly bucket: Bucket,
    partition: string,
    private readonly options: LeaseOptions,
  ) {
    this.key = keys.lease(partition);
  }

  /** Stands by until the lease is this worker's. */
  async acquire(patience: Retrier): Promise<void> {
    const { self, leaseMs, reluctant, isDead, onStandby } = this.options;
    let seen: { revision: number; since: number } | undefined;
    let announced = false;
    const reluctantUntil = performance.now() + (reluctant ? leaseMs : 0);
    for (;;) {
      const { value, revision } = await patience.persist(() =>
        this.bucket.get<StoredLease>(this.key).catch((error) => {
          // While NATS is away the holder cannot renew, so that time does not count against it.
          seen = undefined;
          throw error;
        }),
      );
      const { holder, leaseMs: length, reached = 0 } = value ?? { holder: null, leaseMs };
      this.reached = Math.max(this.reached, reached);
      if (seen?.revision !== revision) seen = { revision, since: performance.now() };
      const lapsed = holder?.id === self.id || performance.now() - seen.since >= length;
      if (lapsed || (performance.now() >= reluctantUntil && (!holder || (await isDead(holder))))) {
        if (await patience.persist(() => this.write(self, revision))) return;
      } else if (holder && !announced) {
        announced = true;
        onStandby(holder);
      }
      await patience.sleep(STANDBY_POLL_MS);
    }
  }

  /** Renews until patience ends, which throws, or until another worker has taken the lease. */
  async keep(patience: Retrier, reached: () => number): Promise<void> {
    const { self, leaseMs } = this.options;
    do {
      await patience.sleep(leaseMs / RENEWALS_PER_LEASE);
      this.reached = Math.max(this.reached, reached());
    } while (await patience.persist(() => this.rewrite(self)));
  }

  /** Lets a standby take over at once. If NATS is away, the lease just runs out. */
  async release(): Promise<void> {
    await this.rewrite(null).catch((error) => {
      if (!isPetrimeshError(error)) throw error;
    });
  }

  private async rewrite(holder: Holder | null): Promise<boolean> {
    while (!(await this.write(holder, this.revision))) {
      // An earlier write of ours may have landed without its answer, or the watchdog has renewed it.
      const { value, revision } = await this.bucket.get<StoredLease>(this.key);
      if (value?.holder?.id !== this.options.self.id) return false;
      this.revision = revision;
    }
    return true;
  }

  private async write(holder: Holder | null, expected: number): Promise<boolean> {
    const stored: StoredLease = { holder, leaseMs: this.options.leaseMs, reached: this.reached };
    const revision = await this.bucket.swap(this.key, stored, expected);
    this.revision = revision ?? this.revision;
    return revision !== undefined;
  }
}

/** Renews a lease on its holder's behalf, if it is still that one's. */
export async function renewFor(bucket: Bucket, partition: string, holder: string): Promise<void> {
  const { value, revision } = await bucket.get<StoredLease>(keys.lease(partition));
  if (value?.holder?.id === holder) await bucket.swap(keys.lease(partition), value, revision);
}
