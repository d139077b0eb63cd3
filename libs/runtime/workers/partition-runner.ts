/** Runs one partition in this process whenever it may: it stands by until it has the lease, owns it until it loses that, and so on. */

import { quoted } from '../../net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { importedNets } from '../../partition/routing/imports.js';
import { lostTable } from '../../partition/routing/table-recovery.js';
import { CopyDamaged } from '../../partition/stored/manifest.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import type { Holder } from '../backend.js';
import { steadyTime } from '../clock.js';
import type { Environment } from '../environment.js';
import { InboxReader } from '../inbox-reader.js';
import { Owner } from '../owner.js';
import { OwnerServer } from '../owner-server.js';
import { Retrier } from '../retrier.js';
import { Follower } from '../storage/follower.js';
import { Lease } from './lease.js';
import { standbyOf } from './lease-watch.js';
import { PutReader } from './put-reader.js';
import { RoutingWatcher } from './routing-watcher.js';
import { Standby } from './standby.js';

class NoDisk extends Error {}

export interface RunnerOptions {
  readonly member: Member;
  /** Given if this is the worker of another partition: that one's name. */
  readonly caretaker?: string;
  /** Whether to wait out a whole lease even if nobody holds it, so that a worker which is restarting gets there first. */
  readonly defers?: boolean;
  onOwning(retrier: Retrier, ownerEpoch: number): Promise<void> | void;
}

export class PartitionRunner {
  /** Resolves once it has been stopped or the partition has retired, or to the error that ended it. */
  readonly ended: Promise<Error | undefined>;
  private readonly self: Holder;
  private retrier: Retrier;
  private owner: Owner | undefined;
  private follower!: Follower;
  private standby: Standby | undefined;
  /** A caretaker's copy would soon be out of date, and a removed partition needs none. */
  private discardsCopy: boolean;
  private stopping = false;
  /** When it last finished a recovery. */
  private openedAt = -Infinity;

  constructor(
    private readonly environment: Environment,
    private readonly options: RunnerOptions,
  ) {
    this.self = { id: environment.newId(), ...environment.process, caretaker: options.caretaker };
    this.retrier = new Retrier(environment.clock, environment.log);
    this.discardsCopy = options.caretaker !== undefined;
    this.ended = this.run().then(
      () => undefined,
      (error) => (this.stopping && isPetrimeshError(error, 'unavailable') ? undefined : error),
    );
  }

  get owning(): boolean {
    return this.owner !== undefined;
  }

  get isCatchingUp(): boolean {
    return !this.owning && this.standby?.isCatchingUp === true;
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    if (this.owner) await this.owner.stop(graceMs);
    else this.retrier.stop();
    await this.ended;
  }

  private async run(): Promise<void> {
    const { backend, clock, log, timing, watchdog } = this.environment;
    const { member, caretaker } = this.options;
    const lease = this.newLease();
    const disconnect = backend.leases.connect(this.self.id);
    let doubtedAt = -Infinity;
    try {
      while (!this.stopping) {
        this.follower = new Follower(this.environment, member, this.retrier);
        await lease.acquire(this.retrier);
        const beganAt = steadyTime(clock);
        const unwatch = watchdog?.keepLease(member.id, this.self.id, timing.leaseMs);
        const error = await this.own(lease).finally(() => this.retrier.stop());
        unwatch?.();
        this.follower.copy.close(this.discardsCopy);
        await lease.release();
        this.retrier = new Retrier(clock, log);
        // Stale reads look like damage. So damage counts only if it is found again once they must have passed.
        const { staleReadsMs } = backend;
        if (
          staleReadsMs > 0 &&
          isPetrimeshError(error, 'damaged') &&
          (beganAt - doubtedAt > 10 * staleReadsMs || this.servedSince(doubtedAt, staleReadsMs))
        ) {
          doubtedAt = steadyTime(clock);
          log.warn({}, `Checking again, once the store has had time for an election: ${error.message}`);
          if (!this.stopping) await this.retrier.sleep(staleReadsMs);
        } else if (error instanceof NoDisk) {
          log.warn(
            {},
            `Leaving partition '${member.name}' to any standby for a while, since the local copy cannot be written.`,
          );
          if (!this.stopping) await this.retrier.sleep(timing.leaseMs);
        } else if (error instanceof CopyDamaged) log.warn({}, `${error.message} Rebuilding it from the store.`);
        else if (!isPetrimeshError(error, 'fenced')) {
          if (error) throw error;
        } else if (!caretaker) log.warn({}, `${error.message} Standing by.`);
      }
    } finally {
      disconnect();
      this.retrier.stop();
      await this.standby?.stop();
      this.follower.copy.close(this.discardsCopy);
    }
  }

  /** Whether it has recovered since that time, and then run for long enough to have met the same damage again. */
  private servedSince(time: number, staleReadsMs: number): boolean {
    return this.openedAt > time && steadyTime(this.environment.clock) - this.openedAt > 10 * staleReadsMs;
  }

  private newLease(): Lease {
    const { backend, log, timing, hasEnded } = this.environment;
    const { member, caretaker, defers = false } = this.options;
    return new Lease(backend.leases, member.id, {
      self: this.self,
      leaseMs: timing.leaseMs,
      pollMs: timing.standbyPollMs,
      defers,
      isUnready: () => this.standby !== undefined && !this.follower.isReady,
      // A partition's own worker takes it back from a caretaker at once.
      isDead: async (holder) =>
        (holder.caretaker && !caretaker) || (hasEnded(holder) && !(await backend.leases.isConnected(holder.id))),
      // A caretaker does not follow the log, since its process has the memory of one partition only.
      onStandby: ({ pid, host }) => {
        if (caretaker) return;
        log.info({}, `Standing by: process ${pid} on ${host} holds partition '${member.name}'`);
        this.standby = new Standby(this.environment, member, this.follower, this.retrier);
      },
    });
  }

  /** Returns the error that ended the ownership, if one did. */
  private async own(lease: Lease): Promise<Error | undefined> {
    const { environment, retrier } = this;
    let lost: Error | undefined;
    let owner: Owner | undefined;
    // The lease is renewed from the start, since replaying a long log can outlast it.
    const lose = (error: Error) => {
      lost = error;
      owner?.end(error);
      retrier.stop();
    };
    void lease
      .keep(retrier, () => owner?.store.reached ?? 0)
      .then(
        () => lose(new PetrimeshError('fenced', "Another worker has taken this partition's lease.")),
        (error) => retrier.stopped || lose(error),
      );
    void this.giveUpIfDiskFails(retrier, lose);
    this.pulseOnceWatched(retrier).catch(() => {});
    const watcher = new RoutingWatcher(environment, retrier);
    try {
      await this.standby?.stop();
      this.standby = undefined;
      const table = await watcher.table();
      if (!table) throw lostTable(environment.model.name, 'is missing');
      const imports = await watcher.imports();
      owner = await Owner.open(environment, {
        self: this.options.member,
        table,
        imports,
        retrier,
        follower: this.follower,
        reached: lease.reached,
        trimDelayMs: environment.timing.trimDelayMs,
      });
      this.owner = owner;
      this.openedAt = steadyTime(environment.clock);
      if (lost || this.stopping) owner.end(lost);
      return await this.serve(owner, watcher, imports);
    } catch (error) {
      return lost ?? (error as Error);
    } finally {
      watcher.close();
      lease.reached = Math.max(lease.reached, owner?.store.reached ?? 0);
      this.owner = undefined;
    }
  }

  /** A worker that cannot build its local copy must not keep the lease from one that can. */
  private async giveUpIfDiskFails(retrier: Retrier, lose: (error: Error) => void): Promise<void> {
    const { clock, timing } = this.environment;
    for (; !this.owner && !retrier.stopped; await retrier.sleep(timing.leaseMs))
      if (steadyTime(clock) - this.follower.disk.failingSince > timing.leaseMs) lose(new NoDisk());
  }

  /** A pulse takes a connection of its own, which an account may be short of. So there is none until somebody listens. */
  private async pulseOnceWatched(retrier: Retrier): Promise<void> {
    const { backend, watchdog, timing } = this.environment;
    for (; watchdog && !retrier.stopped; await retrier.sleep(timing.inboxPollMs))
      if (await backend.leases.isConnected(standbyOf(this.options.member.id))) return watchdog.startPulse(this.self.id);
  }

  /** Gives the owner its mail, its requests and the routing tables, until it ends. */
  private serve(owner: Owner, watcher: RoutingWatcher, imports: readonly RoutingTable[]): Promise<Error | undefined> {
    const { backend, model, log, timing, process } = this.environment;
    const { member, caretaker, onOwning } = this.options;
    const { retrier } = this;
    const inbox = new InboxReader(backend.inbox(member.id), owner, retrier, timing);
    const unserve = backend.requests.serve(member, new OwnerServer(owner, { ...process, caretaker }), (error) =>
      owner.end(error),
    );
    const follow = async () => {
      await onOwning(retrier, owner.ownerEpoch);
      const awaited = importedNets(model).filter((net) => !imports.some((known) => known.net === net));
      if (awaited.length > 0) log.warn({}, `Transitions that use ${quoted(awaited)} wait until it is deployed`);
      await watcher.follow(owner, inbox);
      this.discardsCopy = true;
      void this.stop(0);
    };
    follow().catch((error) => owner.end(error));
    if (backend.puts)
      new PutReader(this.environment, backend.puts, owner, retrier).run().catch((error) => owner.end(error));
    return owner.ended.finally(unserve);
  }
}
