import type { Limits } from '../net/limits.js';
import type { Model } from '../net/model.js';
import type { Observer } from '../partition/state/ledger.js';
import type { Tracer } from '../partition/state/tracer.js';
import type { Member } from '../partition/stored/routing-table.js';
import type { Backend, Presence } from './backend.js';
import type { Clock } from './clock.js';
import type { OpenStore } from './disk/local-copy.js';
import type { Effects } from './effects/effects.js';

/** A pino logger fits. */
export interface Log {
  bindings?(): Record<string, unknown>;
  debug?(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** All that the runtime needs of the process that it runs in. A worker passes the real things, and the simulator its own. */
export interface Environment {
  readonly backend: Backend;
  readonly model: Model;
  readonly limits: Limits;
  readonly effects: Effects;
  /** Whether the effects are mocks, which have no signal to heed. */
  readonly mocked: boolean;
  readonly clock: Clock;
  readonly log: Log;
  readonly timing: Timing;
  readonly random: () => number;
  /** 16 hex digits that no process has used. */
  newId(): string;
  readonly process: Pick<Presence, 'pid' | 'host'>;
  /** Whether another process is known to have ended. Usually that can be known only on the same machine. */
  hasEnded(process: Pick<Presence, 'pid' | 'host'>): boolean;
  /** Where tokens on disk are kept. Without it they stay in memory, as in a simulation. */
  readonly openStore?: OpenStore | undefined;
  readonly watchdog?: LeaseKeeper | undefined;
  readonly tracer?: Tracer | undefined;
  /** Once it has aborted, owners start no firing, but still answer requests. */
  readonly stopFiring?: AbortSignal | undefined;
  /** These three are for the simulator and the tests. */
  readonly segmentRecords?: number;
  readonly observerFor?: (partition: Member) => Observer;
  readonly stepBudget?: number;
}

/** Renews leases while the event loop stands still. */
export interface LeaseKeeper {
  /** Brackets a partition's own work, during which the event loop may stand still although the process is healthy. */
  readonly setBusy: (busy: boolean) => void;
  /** Returns how to say that the lease is held no longer. */
  keepLease(partition: string, holder: string, leaseMs: number): () => void;
  /** For a lease that it keeps: answers under `pulseOf(holder)` for as long as it would renew that. */
  startPulse(holder: string): void;
}

export interface Timing {
  /** How long an owner's event loop may stand still. A standby takes over sooner from one whose whole process is silent. */
  readonly leaseMs: number;
  /** Changes to a table and new mail are announced, so these two only bound the delay when an announcement is lost. */
  readonly tablePollMs: number;
  readonly inboxPollMs: number;
  /** How often a standby looks at the lease and the log. */
  readonly standbyPollMs: number;
  /** How long after mail has been read the inbox is trimmed. */
  readonly inboxTrimMs: number;
  /** How long after a snapshot the log is trimmed, so that a standby can finish reading it. */
  readonly trimDelayMs: number;
  /** How long a put waits for writes to catch up. It must be less than a caller in another process waits for its answer. */
  readonly putWaitMs: number;
}

/** The lease is longer than a NATS leader election, which stalls writes for up to 8 s. */
export const DEFAULT_TIMING: Timing = {
  leaseMs: 10_000,
  tablePollMs: 2000,
  inboxPollMs: 1000,
  standbyPollMs: 200,
  inboxTrimMs: 1000,
  trimDelayMs: 5000,
  putWaitMs: 3000,
};

/** Short enough for a standby to take over within a second. Effects that need longer are interrupted (S9). */
export const DEFAULT_GRACE_MS = 500;
