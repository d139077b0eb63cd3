/** One process's claim on one partition: it stands by until it has the lease, owns the partition until it loses it, and so on. */
import { hostname } from 'node:os';
import type { Nats } from '../../libs/backends/jetstream/connection.js';
import { Inbox } from '../../libs/backends/jetstream/inbox.js';
import { natsStore, subjects } from '../../libs/backends/jetstream/layout.js';
import { type Holder, Lease } from '../../libs/backends/jetstream/lease.js';
import type { NatsMesh, WorkerRequest } from '../../libs/backends/jetstream/nats-mesh.js';
import { natsPost } from '../../libs/backends/jetstream/post.js';
import { serve } from '../../libs/backends/jetstream/requests.js';
import { Bell } from '../../libs/backends/jetstream/table-changes.js';
import { quoted } from '../../libs/net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../libs/net/errors.js';
import { importedNets } from '../../libs/partition/routing/imports.js';
import { lostTable } from '../../libs/partition/routing/table-recovery.js';
import { LATEST_FORMAT } from '../../libs/partition/stored/records.js';
import type { Member } from '../../libs/partition/stored/routing-table.js';
import type { Owner } from '../../libs/runtime/owner.js';
import type { Retrier } from '../../libs/runtime/retrier.js';
import { RoutingWatcher } from '../../libs/runtime/routing-watcher.js';
import { type Hosting, newId, newRetrier, openOwner } from './hosting.js';

const ELECTION_MS = 10_000;

export interface PartitionRunnerOptions extends Hosting {
  readonly nats: Nats;
  readonly mesh: NatsMesh;
  readonly member: Member;
  readonly leaseMs: number;
  /** Given if this is the worker of another partition: that one's name. */
  readonly caretaker?: string;
  /** Whether to wait out a whole lease even if nobody holds it, so that a worker which is restarting gets there first. */
  readonly reluctant?: boolean;
  onOwning(patience: Retrier, epoch: number): Promise<void> | void;
}

export class PartitionRunner {
  /** Resolves once it has been stopped or the partition has been laid to rest, or to the error that ended it. */
  readonly ended: Promise<Error | undefined>;
  private readonly self: Holder;
  private patience: Retrier;
  private owner: Owner | undefined;
  private stopping = false;

  constructor(private readonly options: PartitionRunnerOptions) {
    this.self = { id: newId(), pid: process.pid, host: hostname(), caretaker: options.caretaker };
    this.patience = newRetrier(options.log);
    this.ended = this.run().then(
      () => undefined,
      (error) => (this.stopping && isPetrimeshError(error, 'unavailable') ? undefined : error),
    );
  }

  get owning(): boolean {
    return this.owner !== undefined;
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    if (this.owner) await this.owner.stop(graceMs);
    else this.patience.end();
    await this.ended;
  }

  private async run(): Promise<void> {
    const { nats, mesh, log, member, leaseMs, caretaker, reluctant = false, watchdog } = this.options;
    const lease = new Lease(mesh.registry.bucket, member.id, {
      self: this.self,
      leaseMs,
      reluctant,
      isDead: async (holder) =>
        (holder.caretaker && !caretaker) || (this.hasEnded(holder) && !(await mesh.isConnected(holder.id))),
      onStandby({ pid, host }) {
        if (!caretaker) log.info({}, `Standing by: process ${pid} on ${host} holds partition '${member.name}'`);
      },
    });
    const unserve = serve(nats, subjects.worker(this.self.id), async () => true);
    let doubtedAt = -Infinity;
    try {
      while (!this.stopping) {
        await lease.acquire(this.patience);
        const unwatch = watchdog?.keepLease(member.id, this.self.id, leaseMs);
        const error = await this.own(lease).finally(() => this.patience.end());
        unwatch?.();
        await lease.release();
        this.patience = newRetrier(log);
        // In a cluster a deposed leader's stale answers look like damage, so it must still be there after an election.
        if (nats.clustered && isPetrimeshError(error, 'damaged') && performance.now() - doubtedAt > 10 * ELECTION_MS) {
          doubtedAt = performance.now();
          log.warn({}, `Checking again, once NATS has had time for an election: ${error.message}`);
          if (!this.stopping) await this.patience.sleep(ELECTION_MS);
        } else if (!isPetrimeshError(error, 'fenced')) {
          if (error) throw error;
        } else if (!caretaker) log.warn({}, `${error.message} Standing by.`);
      }
    } finally {
      unserve();
    }
  }

  private async own(lease: Lease): Promise<Error | undefined> {
    const { nats, mesh, model, log, member: self, onOwning } = this.options;
    const { patience } = this;
    let lost: Error | undefined;
    let opened: Owner | undefined;
    let inbox: Inbox;
    // Renewed from the start, since replaying a long log can outlast a lease.
    void lease
      .keep(patience, () => opened?.reached ?? 0)
      .then(
        () => {
          lost = new PetrimeshError('fenced', "Another worker has taken this partition's lease.");
          opened?.end(lost);
          patience.end();
        },
        (error) => opened?.end(error),
      );
    const bell = new Bell(nats, [model.name, ...importedNets(model)]);
    const steward = new RoutingWatcher({
      model,
      self,
      patience,
      register: mesh.registry,
      rest: (ms) => bell.rest(patience, ms),
      readInbox: () => inbox.readAll(),
      complain: (complaint) => log.error({}, complaint),
    });
    try {
      const table = (await patience.persist(() => mesh.deployment(model.name)))?.table;
      if (!table) throw lostTable(model.name, 'is missing');
      const imports = await steward.imports();
      const [store, post] = [natsStore(nats, self.id), natsPost(nats, self.id)];
      const owner = await openOwner(this.options, {
        table,
        self,
        imports,
        store,
        post,
        patience,
        reached: lease.reached,
      });
      this.owner = opened = owner;
      if (lost || this.stopping) owner.end(lost);
      inbox = new Inbox(nats, self.id, owner, patience);
      const { id: _, ...presence } = this.self;
      const answer = async (request: WorkerRequest) =>
        request.is === 'presence'
          ? { ...presence, reads: LATEST_FORMAT, trouble: owner.trouble }
          : owner.serve(request);
      const unserve = serve(nats, subjects.requests(self.id), answer, (error) => owner.end(error));
      const attend = async () => {
        await onOwning(patience, owner.epoch);
        const awaited = importedNets(model).filter((net) => !imports.some((known) => known.net === net));
        if (awaited.length > 0) log.warn({}, `Transitions that use ${quoted(awaited)} wait until it is deployed`);
        await steward.attend(owner);
        void this.stop(0);
      };
      attend().catch((error) => owner.end(error));
      return await owner.ended.finally(unserve);
    } catch (error) {
      return lost ?? (error as Error);
    } finally {
      bell.close();
      lease.reached = Math.max(lease.reached, opened?.reached ?? 0);
      this.owner = undefined;
    }
  }

  /** In a restarted container the dead holder had this very process id. */
  private hasEnded({ host, pid }: Holder): boolean {
    if (host !== this.self.host) return false;
    try {
      return pid === process.pid || !process.kill(pid, 0);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'ESRCH';
    }
  }
}
