import { isPetrimeshError } from '../../net/errors.js';
import type { Holder, Leases, StoredLease } from '../backend.js';
import { steadyTime } from '../clock.js';
import type { Retrier } from '../retrier.js';
import { LeaseWatch } from './lease-watch.js';

const RENEWALS_PER_LEASE = 5;
const POLLS_PER_YIELD = 3;

export interface LeaseOptions {
  readonly self: Holder;
  readonly leaseMs: number;
  readonly pollMs: number;
  /** Whether to stand by for a lease's length first, even if the lease is free or its holder has died. */
  readonly defers: boolean;
  /** Whether a holder's lease need not be waited out. */
  isDead(holder: Holder): Promise<boolean>;
  onStandby(holder: Holder): void;
  /** Whether it would be slow to take over. It then lets any other standby go first. */
  isUnready(): boolean;
}

/**
 * Only says when to try to take a partition over. Safety does not depend on it: the log's fence decides who owns it.
 */
export class Lease {
  /** How far the log had got at the last renewal, by any holder. A log that ends before that has lost records. */
  reached = 0;
  private revision = 0;

  constructor(
    private readonly leases: Leases,
    private readonly partition: string,
    private readonly options: LeaseOptions,
  ) {}

  /** Stands by until the lease is this worker's. */
  async acquire(retrier: Retrier): Promise<void> {
    const { self, leaseMs, pollMs, defers, isDead, onStandby, isUnready } = this.options;
    const now = () => steadyTime(retrier.clock);
    const watch = new LeaseWatch(this.leases, this.partition, retrier.clock);
    let announced = false;
    let freeSince = Infinity;
    const deferUntil = now() + (defers ? leaseMs : 0);
    for (;;) {
      const { value, revision, lapsed } = await retrier.retry(() => watch.look());
      const { holder, reached = 0 } = value ?? { holder: null };
      this.reached = Math.max(this.reached, reached);
      if (lapsed || holder?.id === self.id || (now() >= deferUntil && (!holder || (await isDead(holder))))) {
        freeSince = Math.min(freeSince, now());
        const yields = isUnready() && now() < freeSince + POLLS_PER_YIELD * pollMs;
        if (!yields && (await retrier.retry(() => this.write(self, revision)))) return;
      } else {
        freeSince = Infinity;
        if (holder && !announced) onStandby(holder);
        announced ||= holder !== null;
      }
      await retrier.sleep(pollMs);
    }
  }

  /** Renews until the retrier is stopped, which throws, or until another worker has taken the lease. */
  async keep(retrier: Retrier, reached: () => number): Promise<void> {
    const { self, leaseMs } = this.options;
    do {
      await retrier.sleep(leaseMs / RENEWALS_PER_LEASE);
      this.reached = Math.max(this.reached, reached());
    } while (await retrier.retry(() => this.rewrite(self)));
  }

  /** Lets a standby take over at once. If the store is away, the lease just runs out. */
  async release(): Promise<void> {
    await this.rewrite(null).catch((error) => {
      if (!isPetrimeshError(error)) throw error;
    });
  }

  private async rewrite(holder: Holder | null): Promise<boolean> {
    while (!(await this.write(holder, this.revision))) {
      // An earlier write of ours may have landed without its answer, or the watchdog has renewed it.
      const { value, revision } = await this.leases.read(this.partition);
      if (value?.holder?.id !== this.options.self.id) return false;
      this.revision = revision;
    }
    return true;
  }

  private async write(holder: Holder | null, expected: number): Promise<boolean> {
    const stored: StoredLease = { holder, leaseMs: this.options.leaseMs, reached: this.reached };
    const revision = await this.leases.swap(this.partition, stored, expected);
    this.revision = revision ?? this.revision;
    return revision !== undefined;
  }
}

/** Renews a lease on its holder's behalf, if it is still that one's. */
export async function renewFor(leases: Leases, partition: string, holder: string): Promise<void> {
  const { value, revision } = await leases.read(partition);
  if (value?.holder?.id === holder) await leases.swap(partition, value, revision);
}
