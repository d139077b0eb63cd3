/** A worker: it stands by until it has its partition's lease, owns the partition until it loses it, and so on. */
import { hostname } from 'node:os';
import type { Nats } from '../../libs/jetstream/connection.js';
import { Inbox } from '../../libs/jetstream/inbox.js';
import { natsStore, subjects } from '../../libs/jetstream/layout.js';
import { type Holder, Lease } from '../../libs/jetstream/lease.js';
import { NatsMesh, type WorkerRequest } from '../../libs/jetstream/nats-mesh.js';
import { natsPost } from '../../libs/jetstream/post.js';
import { Registry } from '../../libs/jetstream/registry.js';
import { serve } from '../../libs/jetstream/requests.js';
import { quoted } from '../../libs/net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../libs/net/errors.js';
import type { Deployment } from '../../libs/partition/client/mesh.js';
import type { Owner } from '../../libs/partition/driver/owner.js';
import type { Patience } from '../../libs/partition/driver/patience.js';
import { checkImports, importedNets } from '../../libs/partition/imports.js';
import type { Member, RoutingTable } from '../../libs/partition/routing.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import { type Hosting, newId, newPatience, openOwner, setUp } from './hosting.js';

const IMPORT_POLL_MS = 250;
const ELECTION_MS = 10_000;

export interface WorkerOptions extends Hosting {
  readonly nats: Nats;
  readonly partition: string;
  /** The first routing table, if the net has none yet. */
  readonly partitions: readonly string[];
  readonly replicas?: number | undefined;
  readonly leaseMs: number;
  readonly onOwning?: () => void;
}

/** The net's deployment on this NATS, which is made with these partitions if there is none. */
export function deploy(
  options: Pick<WorkerOptions, 'nats' | 'model' | 'partitions' | 'replicas' | 'limits'>,
  patience: Patience,
): Promise<Deployment> {
  const { nats, model, partitions, limits, replicas = nats.clustered ? 3 : 1 } = options;
  if (replicas > 1 && !nats.clustered) {
    throw new PetrimeshError('input', `The NATS at ${nats.address} is not a cluster, so it can keep only 1 replica.`);
  }
  const { places } = structureOf(model);
  const settings = { replicas, inboxBytes: limits.inboxBytes };
  return patience.persist(() => new Registry(nats).found(model.name, partitions, places, settings));
}

export class NatsWorker {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  private readonly registry: Registry;
  private readonly self: Holder = { id: newId(), pid: process.pid, host: hostname() };
  private patience: Patience;
  private owner: Owner | undefined;
  private stopping = false;

  constructor(private readonly options: WorkerOptions) {
    this.registry = new Registry(options.nats);
    this.patience = newPatience(options.log);
    this.ended = this.run().then(
      () => undefined,
      (error) => (this.stopping && isPetrimeshError(error, 'unavailable') ? undefined : error),
    );
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    if (this.owner) await this.owner.stop(graceMs);
    else this.patience.end();
    await this.ended;
  }

  private async run(): Promise<void> {
    const { nats, log, limits, partition, leaseMs } = this.options;
    const { table } = await deploy(this.options, this.patience);
    const member = table.partitions.find(({ name }) => name === partition);
    if (!member) {
      const names = quoted(table.partitions.map(({ name }) => name));
      throw new PetrimeshError(
        'input',
        `Net '${table.net}' has no partition '${partition}', and its partitions are fixed. Use one of: ${names}.`,
      );
    }
    const mesh = new NatsMesh(nats, limits);
    const lease = new Lease(this.registry, member.id, {
      self: this.self,
      leaseMs,
      isDead: async (holder) => this.hasEnded(holder) && !(await mesh.isConnected(holder.id)),
      onStandby: ({ pid, host }) =>
        log.info({}, `Standing by: process ${pid} on ${host} holds partition '${partition}'`),
    });
    const tearDown = await setUp(this.options);
    const unserve = serve(nats, subjects.worker(this.self.id), async () => true);
    let doubtedAt = -Infinity;
    try {
      while (!this.stopping) {
        await lease.acquire(this.patience);
        const error = await this.own(table, member, lease).finally(() => this.patience.end());
        await lease.release();
        this.patience = newPatience(log);
        // In a cluster a deposed leader's stale answers look like damage, so it must still be there after an election.
        if (nats.clustered && isPetrimeshError(error, 'damaged') && performance.now() - doubtedAt > 10 * ELECTION_MS) {
          doubtedAt = performance.now();
          log.warn({}, `Checking again, once NATS has had time for an election: ${error.message}`);
          if (!this.stopping) await this.patience.sleep(ELECTION_MS);
        } else if (isPetrimeshError(error, 'fenced')) log.warn({}, `${error.message} Standing by.`);
        else if (error) throw error;
      }
    } finally {
      unserve();
      await tearDown();
    }
  }

  private async own(table: RoutingTable, self: Member, lease: Lease): Promise<Error | undefined> {
    const { nats, model, log } = this.options;
    const { patience } = this;
    let lost: Error | undefined;
    let opened: Owner | undefined;
    // Renewed from the start, since replaying a long log can outlast a lease.
    void lease.keep(patience).then(
      () => {
        lost = new PetrimeshError('fenced', "Another worker has taken this partition's lease.");
        opened?.end(lost);
        patience.end();
      },
      (error) => opened?.end(error),
    );
    try {
      const imports = await this.deployedImports(importedNets(model), patience);
      const [store, post] = [natsStore(nats, self.id), natsPost(nats, self.id)];
      const owner = await openOwner(this.options, { table, self, imports, store, post, patience });
      this.owner = opened = owner;
      if (lost || this.stopping) owner.end(lost);
      new Inbox(nats, self.id, owner, patience);
      const { pid, host } = this.self;
      const unserve = serve<WorkerRequest>(nats, subjects.requests(self.id), async (request) =>
        request.is === 'presence' ? { pid, host } : owner.ask(request),
      );
      this.announce(owner, imports, patience).catch((error) => owner.end(error));
      log.info({ epoch: owner.epoch }, `Owning partition '${self.name}'`);
      return await owner.ended.finally(unserve);
    } catch (error) {
      return lost ?? (error as Error);
    } finally {
      this.owner = undefined;
    }
  }

  /** Publishes this code's places, then waits for the imported nets that have yet to be deployed. */
  private async announce(owner: Owner, known: readonly RoutingTable[], patience: Patience): Promise<void> {
    const { model, log, onOwning } = this.options;
    await patience.persist(() => this.registry.describe(model.name, structureOf(model).places));
    onOwning?.();
    const awaited = new Set(importedNets(model).filter((net) => !known.some((table) => table.net === net)));
    if (awaited.size > 0) log.warn({}, `Transitions that use ${quoted(awaited)} wait until it is deployed`);
    while (awaited.size > 0) {
      await patience.sleep(IMPORT_POLL_MS);
      for (const table of await this.deployedImports([...awaited], patience)) {
        owner.learn(table);
        awaited.delete(table.net);
      }
    }
  }

  private async deployedImports(nets: readonly string[], patience: Patience): Promise<RoutingTable[]> {
    const found = await Promise.all(nets.map((net) => patience.persist(() => this.registry.deployment(net))));
    const deployments = found.filter((deployment) => deployment !== undefined);
    const { model, log } = this.options;
    for (const { table, places } of deployments) {
      for (const complaint of checkImports(model, table.net, places)) log.error({}, complaint);
    }
    return deployments.map(({ table }) => table);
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
