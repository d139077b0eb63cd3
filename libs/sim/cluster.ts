/** Whole clusters in one process and in virtual time: the production partition code on a simulated store. */

import type { Mesh, Presence } from '../admin/client/mesh.js';
import { PetrimeshError } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { Model } from '../net/model.js';
import type { Answer, Request } from '../partition/requests/requests.js';
import { withAdded, withJoined } from '../partition/routing/changes.js';
import type { Happening } from '../partition/state/ledger.js';
import { LATEST_FORMAT } from '../partition/stored/records.js';
import { firstTable, type Member, type RoutingTable } from '../partition/stored/routing-table.js';
import { structureOf } from '../partition/stored/structure.js';
import type { Effects } from '../runtime/effects/effects.js';
import type { Clock, Deployment, Remains, Streams } from '../runtime/ports.js';
import { Network } from './network.js';
import type { Random } from './random.js';
import { SimProcess } from './sim-process.js';
import { SimStore, type StoreOptions } from './sim-store.js';
import { SimWorker } from './sim-worker.js';
import { VirtualTime } from './virtual-time.js';

const ASK_TIMEOUT_MS = 3000;
const LOST_ANNOUNCEMENTS = 0.1;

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
  /** The chance that a worker dies just as it has logged a step of a move. */
  moveCrashes = 0;
  private readonly deployments = new Map<string, Deployment>();
  private readonly sites = new Map<string, Site>();
  private readonly left = new Map<string, Remains>();
  private readonly listeners = new Set<() => void>();
  private ids = 0;

  constructor(private readonly options: ClusterOptions) {
    this.network = new Network(this.time, options.random, options.latencyMs, this.count);
  }

  /** Removed ones too. */
  get members(): Member[] {
    return Array.from(this.sites.values(), (site) => site.member);
  }

  get tables(): RoutingTable[] {
    return Array.from(this.deployments.values(), ({ table }) => table);
  }

  readonly count = (what: string): void => {
    this.counters.set(what, (this.counters.get(what) ?? 0) + 1);
  };

  tell(text: string): void {
    this.history.push({ at: this.time.now, text });
  }

  deploy(model: Model, count: number): RoutingTable {
    const partitions = Array.from({ length: count }, (_, i) => ({ name: `${model.name}${i + 1}`, id: this.newId() }));
    const table = firstTable(model.name, partitions);
    for (const member of partitions) this.build(model, member);
    this.publish({ table, places: structureOf(model).places });
    return table;
  }

  /** As a worker does that starts under a new name. */
  async add(net: string, name: string, dedicated: boolean): Promise<void> {
    const member = this.newMember(name, dedicated);
    const { partitions, joining } = await this.change(net, (table) => withAdded(table, [member]));
    if (!joining.includes(member)) return;
    this.build(this.site((partitions[0] as Member).id).model, member);
    await this.change(net, (table) => withJoined(table, joining));
  }

  /** Starts a worker, which takes the partition over from any that still runs. */
  start(member: Member): void {
    const { model, workers } = this.site(member.id);
    const { table } = this.deployments.get(model.name) as Deployment;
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
        register: this,
        listen: (callback) => {
          this.listeners.add(callback);
          return () => this.listeners.delete(callback);
        },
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

  async change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable> {
    const deployment = this.deployments.get(net) as Deployment;
    const table = edit(deployment.table);
    if (table !== deployment.table) this.publish({ ...deployment, table });
    if (deployment.table.move && !table.move) this.tell(`${net}: the move to epoch ${table.epoch} ends`);
    return table;
  }

  async remains(partition: string): Promise<Remains | undefined> {
    return this.left.get(partition);
  }

  async leave(partition: string, remains: Remains): Promise<void> {
    if (this.left.has(partition)) this.count('removed partition woken');
    this.left.set(partition, remains);
    this.restartLater(this.site(partition).member);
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
    return { pid: 0, host: 'simulated', reads: LATEST_FORMAT };
  }

  streams(member: Member): Streams {
    return this.site(member.id).store;
  }

  newMember(name: string, dedicated: boolean): Member {
    return { name, id: this.newId(), dedicated };
  }

  private build(model: Model, member: Member): void {
    const { random, committed } = this.options;
    const moved = (step: string) => {
      if (!random.chance(this.moveCrashes)) return;
      this.count(`crash as ${step}`);
      this.crash(member);
    };
    const store = new SimStore(member.name, this.options, { count: this.count, committed, moved });
    this.sites.set(member.id, { member, model, store, workers: new Set() });
    store.readers.add(() => this.left.has(member.id) && this.restartLater(member));
    this.restartLater(member);
  }

  private publish(deployment: Deployment): void {
    this.deployments.set(deployment.table.net, deployment);
    for (const listener of this.listeners) {
      if (!this.options.random.chance(LOST_ANNOUNCEMENTS)) this.time.after(this.network.latency(), listener);
    }
  }

  /** A deposed worker stands by, and starts again only if the partition has no other. A removed one needs mail too. */
  private restartLater(member: Member): void {
    this.time.after(this.options.random.next() * this.options.restartMs, () => {
      const { workers, store } = this.site(member.id);
      if (workers.size === 0 && store.posted > (this.left.get(member.id)?.through ?? -1)) this.start(member);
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
