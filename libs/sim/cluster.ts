/** Whole clusters in one process and in virtual time: the production partition code on a simulated store. */
import { PetrimeshError } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { Model } from '../net/model.js';
import type { Deployment, Mesh, Presence } from '../partition/client/mesh.js';
import type { Effects } from '../partition/driver/effects.js';
import type { Clock, Stream } from '../partition/driver/ports.js';
import { checkImports, importedNets } from '../partition/imports.js';
import type { Happening } from '../partition/ledger.js';
import type { Answer, Request } from '../partition/requests.js';
import type { Member, RoutingTable } from '../partition/routing.js';
import { structureOf } from '../partition/stored/structure.js';
import { Network } from './network.js';
import type { Random } from './random.js';
import { SimProcess } from './sim-process.js';
import { SimStore, type StoreOptions } from './sim-store.js';
import { SimWorker } from './sim-worker.js';
import { VirtualTime } from './virtual-time.js';

const ASK_TIMEOUT_MS = 3000;

export interface ClusterOptions extends StoreOptions {
  readonly random: Random;
  readonly limits: Limits;
  readonly latencyMs: number;
  /** Each process's clock is off by up to this, either way. */
  readonly skewMs: number;
  readonly restartMs: number;
  readonly stepBudget: number;
  effects(model: Model, clock: Clock): Effects;
  /** What it returns is logged with the happening, and given to `committed` if that batch is ever stored. */
  observe(partition: Member, happening: Happening, now: number): unknown;
  committed(note: unknown): void;
}

interface Site {
  readonly member: Member;
  readonly model: Model;
  readonly table: RoutingTable;
  readonly store: SimStore;
  /** Deposed ones too, until they notice. */
  readonly workers: Set<SimWorker>;
}

export class SimCluster implements Mesh {
  readonly time = new VirtualTime();
  readonly network: Network;
  /** How often each path was taken. */
  readonly counters = new Map<string, number>();
  readonly history: { readonly at: number; readonly text: string }[] = [];
  /** The first error that a worker ended with, other than being fenced. */
  failure: Error | undefined;
  private readonly deployments = new Map<string, Deployment>();
  private readonly sites = new Map<string, Site>();
  private ids = 0;

  constructor(private readonly options: ClusterOptions) {
    this.network = new Network(this.time, options.random, options.latencyMs, this.count);
  }

  get members(): Member[] {
    return Array.from(this.sites.values(), (site) => site.member);
  }

  readonly count = (what: string): void => {
    this.counters.set(what, (this.counters.get(what) ?? 0) + 1);
  };

  tell(text: string): void {
    this.history.push({ at: this.time.now, text });
  }

  deploy(model: Model, count: number): RoutingTable {
    const partitions = Array.from({ length: count }, (_, i) => ({ name: `${model.name}${i + 1}`, id: this.newId() }));
    const table = { net: model.name, epoch: 1, partitions };
    this.deployments.set(model.name, { table, places: structureOf(model).places });
    const witness = { count: this.count, committed: this.options.committed };
    for (const member of partitions) {
      const store = new SimStore(member.name, this.options, witness);
      this.sites.set(member.id, { member, model, table, store, workers: new Set() });
    }
    for (const member of partitions) this.restartLater(member);
    for (const { workers, model: importer } of this.sites.values()) {
      if (!importedNets(importer).includes(model.name)) continue;
      for (const worker of workers) worker.process.after(this.network.latency(), () => worker.owner?.learn(table));
    }
    return table;
  }

  /** Starts a worker, which takes the partition over from any that still runs. */
  start(member: Member): void {
    const { model, table, workers } = this.site(member.id);
    const { random, limits, skewMs, stepBudget, effects, observe } = this.options;
    const process = new SimProcess(this.time, (random.next() * 2 - 1) * skewMs);
    const options = { model, table, self: member, limits, stepBudget, random: random.next, writerId: this.newId() };
    const observer = (happening: Happening, now: number) => observe(member, happening, now);
    this.tell(`${member.name}: a worker starts`);
    const worker: SimWorker = new SimWorker(
      process,
      { ...options, observer, effects: effects(model, process) },
      {
        network: this.network,
        storeOf: (id) => this.site(id).store,
        imports: () => this.importsOf(model),
        ended: (how, failure) => {
          this.tell(`${member.name}: a worker ${how}`);
          this.failure ??= failure;
          workers.delete(worker);
          this.restartLater(member);
        },
      },
    );
    workers.add(worker);
  }

  crash(member: Member): void {
    for (const worker of this.site(member.id).workers) worker.end('crashes');
  }

  freeze(member: Member, ms: number): void {
    this.tell(`${member.name}: frozen for ${ms} ms`);
    for (const worker of this.site(member.id).workers) worker.process.freeze(ms);
  }

  /** As SIGTERM does. */
  stop(member: Member, graceMs: number): void {
    for (const { process, owner } of this.site(member.id).workers) process.wake(() => void owner?.stop(graceMs));
  }

  async nets(): Promise<string[]> {
    return [...this.deployments.keys()];
  }

  async deployment(net: string): Promise<Deployment | undefined> {
    return this.deployments.get(net);
  }

  /** Every worker of the partition hears it, as on NATS, and the first answer counts. */
  ask<R extends Request>(member: Member, request: R): Promise<Answer<R>> {
    return new Promise((resolve, reject) => {
      const down = () => reject(new PetrimeshError('unavailable', `Partition '${member.name}' does not answer.`));
      const workers = [...this.site(member.id).workers].filter((worker) => worker.owner);
      const timeout = this.time.after(workers.length > 0 ? ASK_TIMEOUT_MS : this.network.latency(), down);
      const relay =
        <T>(settle: (value: T) => void) =>
        (value: T) =>
          this.time.after(this.network.latency(), () => {
            timeout.cancel();
            settle(value);
          });
      for (const { process, owner } of workers) {
        process.after(this.network.latency(), () => owner?.ask(request).then(relay(resolve), relay(reject)));
      }
    });
  }

  async presence(member: Member): Promise<Presence> {
    await this.ask(member, { is: 'sync' });
    return { pid: 0, host: 'simulated' };
  }

  archive(member: Member): Stream {
    return this.site(member.id).store.archive;
  }

  /** A deposed worker stands by, and starts again only if the partition has no other. */
  private restartLater(member: Member): void {
    this.time.after(this.options.random.next() * this.options.restartMs, () => {
      if (this.site(member.id).workers.size === 0) this.start(member);
    });
  }

  private importsOf(model: Model): RoutingTable[] {
    return importedNets(model).flatMap((net) => {
      const deployment = this.deployments.get(net);
      if (deployment) checkImports(model, net, deployment.places);
      return deployment?.table ?? [];
    });
  }

  private site(id: string): Site {
    return this.sites.get(id) as Site;
  }

  private newId(): string {
    // Scrambled, since the order of ids is the order in which loans are requested.
    return (this.options.random.integer(0, 0xffff) * 2 ** 32 + ++this.ids).toString(16).padStart(16, '0');
  }
}
