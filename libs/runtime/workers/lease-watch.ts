import type { Leases, StoredLease } from '../backend.js';
import { type Clock, steadyTime } from '../clock.js';

/** A holder that has had a pulse is taken for lost after a fifth of its lease without one, and never sooner than this. */
const MIN_SILENCE_MS = 2000;
const SILENCES_PER_LEASE = 5;
/** If two looks are further apart, the watcher or the store has stood still, and the holder may not be at fault. */
const MAX_GAP_MS = 1000;

/** The name under which a holder's watchdog answers, also while an effect blocks the holder's event loop. */
export function pulseOf(holder: string): string {
  return `${holder}-pulse`;
}

/** The name under which a partition's standbys answer. */
export function standbyOf(partition: string): string {
  return `${partition}-standby`;
}

/**
 * Tells when a lease's holder is lost. That is so once the lease has been seen unchanged for its whole length, or much
 * sooner if the holder's pulse has stopped. Only the watcher's own clock is used, and only time in which the store answered.
 */
export class LeaseWatch {
  private revision: number | undefined;
  private holder: string | undefined;
  private lookedAt = 0;
  private unchangedMs = 0;
  private heardAt = 0;
  /** Workers of 0.1.0 have none, nor have those whose watchdog cannot connect. */
  private hasPulse = false;

  constructor(
    private readonly leases: Leases,
    private readonly partition: string,
    private readonly clock: Clock,
  ) {}

  /** Call it more often than `MAX_GAP_MS`. */
  async look(): Promise<{ value: StoredLease | undefined; revision: number; lapsed: boolean }> {
    const { value, revision } = await this.leases.read(this.partition).catch((error) => {
      // While the store is away the holder cannot renew, so that time does not count against it.
      this.revision = undefined;
      throw error;
    });
    const now = steadyTime(this.clock);
    const isNew = revision !== this.revision;
    const holder = value?.holder?.id;
    this.unchangedMs = isNew ? 0 : this.unchangedMs + Math.min(now - this.lookedAt, MAX_GAP_MS);
    if (isNew || now - this.lookedAt > MAX_GAP_MS) this.heardAt = now;
    this.hasPulse &&= holder === this.holder;
    Object.assign(this, { revision, holder, lookedAt: now });
    if (holder) this.listen(holder);
    const leaseMs = value?.leaseMs ?? Infinity;
    const isSilent = this.hasPulse && now - this.heardAt >= Math.max(MIN_SILENCE_MS, leaseMs / SILENCES_PER_LEASE);
    return { value, revision, lapsed: isSilent || this.unchangedMs >= leaseMs };
  }

  /** The answers are not awaited, since a frozen process gives none. */
  private listen(holder: string): void {
    for (const name of this.hasPulse ? [pulseOf(holder), holder] : [pulseOf(holder)]) {
      void this.leases.isConnected(name).then(
        (answered) => {
          if (!answered || holder !== this.holder) return;
          this.heardAt = steadyTime(this.clock);
          this.hasPulse = true;
        },
        () => {},
      );
    }
  }
}
