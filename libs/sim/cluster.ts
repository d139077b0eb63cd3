/** Whole clusters in one process and in virtual time: the production workers on a simulated store and network. */

import type { Limits } from '../net/limits.js';
import type { Model } from '../net/model.js';
import { withAdded } from '../partition/routing/changes.js';
import type { Happening } from '../partition/state/ledger.js';
import { holdersOf, type Member, type RoutingTable } from '../partition/stored/routing-table.js';
import { structureOf } from '../partition/stored/structure.js';
import type { Clock } from '../runtime/clock.js';
import type { OrderedStore } from '../runtime/disk/ordered-store.js';
import type { Effects } from '../runtime/effects/effects.js';
import { DEFAULT_TIMING, type Timing } from '../runtime/environment.js';
import { Network } from './network.js';
import type { Random } from './random.js';
import { remoteBackend } from './remote-backend.js';
import { SimProcess } from './sim-process.js';
import { SimRequests } from './sim-requests.js';
import { SimStore, type StoreOptions } from './sim-store.js';
import { SimWorker, type SimWorkerOptions } from './sim-worker.js';
import { VirtualTime } from './virtual-time.js';

/** A second worker for a partition is stopped again after this long at most, so that a long run does not collect standbys. */
const MAX_SPARE_MS = 8000;
const MAX_WORKERS = 3;

export interface ClusterOptions extends StoreOptions {
  readonly random: Random;
  readonly limits: Limits;
  readonly timing?: Partial<Timing>;
  readonly latencyMs: number;
  /** Each process's clock is off by up to this, either way. */
  readonly skewMs: number;
  /** A worker that has ended is started again within this time. */
  readonly restartMs: number;
  /** Whether the workers share a machine. If they do, one can tell that another has died, and need not wait out its lease. */
  readonly oneMachine?: boolean;
  readonly stepBudget: number;
  readonly segmentRecords?: number;
  /** The local copy that a new worker of this name finds. Without it, disk places stay in memory. */
  openStore?(worker: string, partition: string, process: SimProcess): OrderedStore;
  effects(model: Model, clock: Clock): Effects;
  /** What it returns is logged with the happening, and given to `committed` if that batch is ever stored. */
  observe(partition: Member, happening: Happening, now: number): unknown;
  committed(note: unknown): void;
}

/** The workers that are started under one partition's name. */
interface Slot {
  readonly name: string;
  model: Model;
  readonly workers: Set<SimWorker>;
  /** No worker is restarted before this time. */
  downUntil: number;
}

export class SimCluster {
  readonly time = new VirtualTime();
  readonly network: Network;
  /** The store as an operator's client reaches it: without faults, but for partitions that do not answer. */
  readonly backend: SimStore;
  /** How often each path was taken. */
  readonly counters = new Map<string, number>();
  readonly history: { readonly at: number; readonly text: string }[] = [];
  /** Every partition that there has been, removed ones too. */
  readonly members: Member[] = [];
  /** The first error that a worker ended with. */
  failure: Error | undefined;
  /** The chance that a worker dies just as it has logged a step of a move. */
  moveCrashes = 0;
  private readonly slots = new Map<string, Slot>();
  /** By process id. */
  private readonly processes: SimProcess[] = [];
  private ids = 0;

  constructor(private readonly options: ClusterOptions) {
    const { random, latencyMs, committed } = options;
    this.network = new Network(this.time, random, latencyMs, this.count);
    const observer = {
      count: this.count,
      committed,
      moved: (member: Member, step: string) => this.maybeCrash(member, step),
    };
    this.backend = new SimStore(options, observer, this.newId, new SimRequests(this.time, this.network));
  }

  get tables(): RoutingTable[] {
    return this.backend.registry.tables;
  }

  readonly count = (what: string): void => {
    this.counters.set(what, (this.counters.get(what) ?? 0) + 1);
  };

  tell(text: string): void {
    this.history.push({ at: this.time.now, text });
  }

  /** The partitions are named after the net: `bank1`, `bank2` and so on. */
  deploy(model: Model, count: number): RoutingTable {
    const { registry } = this.backend;
    const members = Array.from({ length: count }, (_, i) => registry.newMember(`${model.name}${i + 1}`, false));
    void registry.create(model.name, members, structureOf(model).places);
    for (const member of members) this.provide(model, member);
    return this.tables.at(-1) as RoutingTable;
  }

  /** Adds a partition, and starts a worker for it. */
  async add(net: string, name: string, dedicated: boolean): Promise<void> {
    const { registry } = this.backend;
    const member = registry.newMember(name, dedicated);
    const { partitions, joining } = await registry.change(net, (table) => withAdded(table, [member]));
    if (joining.includes(member)) this.provide(this.slotOf(partitions[0] as Member).model, member);
  }

  /** Starts a second worker for a while. It stands by, unless it is `mistaken`: then it deposes the owner at once. */
  startSpare(member: Member, mistaken: boolean): void {
    const slot = this.slotOf(member);
    if (slot.workers.size >= MAX_WORKERS) return;
    const worker = this.start(slot, mistaken);
    this.time.after(this.options.random.next() * MAX_SPARE_MS, () => slot.workers.size > 1 && worker.stop(0));
  }

  /** Kills its workers, and lets none start for `downMs`. */
  crash(member: Member, downMs = 0): void {
    const slot = this.slotOf(member);
    slot.downUntil = Math.max(slot.downUntil, this.time.now + downMs);
    for (const { process } of slot.workers) process.end('crashes');
  }

  /** Replaces its workers by ones that run other code. */
  upgrade(member: Member, model: Model): void {
    this.slotOf(member).model = model;
    this.crash(member);
  }

  freeze(member: Member, ms: number): void {
    this.tell(`${member.name}: frozen for ${ms} ms`);
    for (const { process } of this.slotOf(member).workers) process.freeze(ms);
  }

  stop(member: Member, graceMs: number): void {
    for (const worker of this.slotOf(member).workers) worker.stop(graceMs);
  }

  private provide(model: Model, member: Member): void {
    const slot = this.slots.get(member.name) ?? { name: member.name, model, workers: new Set(), downUntil: 0 };
    this.slots.set(member.name, slot);
    this.members.push(member);
    this.restartLater(slot);
  }

  private start(slot: Slot, mistaken: boolean): SimWorker {
    const { random, limits, timing, skewMs, oneMachine = true, stepBudget, effects, observe, openStore } = this.options;
    const { name, model, workers } = slot;
    const tell = (text: string) => this.tell(`${name}: ${text}`);
    const process = new SimProcess(this.time, (random.next() * 2 - 1) * skewMs, (how) => {
      tell(`a worker ${how}`);
      workers.delete(worker);
      this.restartLater(slot);
    });
    const fail = (error: Error) => {
      this.failure ??= error;
    };
    tell('a worker starts');
    const options: SimWorkerOptions = {
      ...{ partition: name, mistaken, model, limits, stepBudget, random: random.next, newId: this.newId },
      segmentRecords: this.options.segmentRecords,
      pid: this.processes.push(process) - 1,
      backend: remoteBackend(this.backend, this.network, process, random),
      timing: { ...DEFAULT_TIMING, ...timing },
      effects: effects(model, process),
      openStore: openStore && ((partition) => openStore(name, partition, process)),
      hasEnded: ({ pid }) => oneMachine && !this.processes[pid]?.alive,
      observerFor: (member) => (happening, now) => observe(member, happening, now),
    };
    const worker: SimWorker = new SimWorker(process, options, { count: this.count, tell, fail });
    workers.add(worker);
    return worker;
  }

  /** A removed partition gets no worker, so only a caretaker can pass its mail on. */
  private restartLater(slot: Slot): void {
    const waitMs = Math.max(0, slot.downUntil - this.time.now) + this.options.random.next() * this.options.restartMs;
    this.time.after(waitMs, () => {
      const table = this.tables.find(({ net }) => net === slot.model.name) as RoutingTable;
      const isNeeded = [...holdersOf(table), ...table.joining].some(({ name }) => name === slot.name);
      if (isNeeded && slot.workers.size === 0) this.start(slot, false);
    });
  }

  private maybeCrash(member: Member, step: string): void {
    if (!this.options.random.chance(this.moveCrashes)) return;
    this.count(`crash as ${step}`);
    for (const process of this.backend.requests.ownersOf(member)) process.end('crashes');
  }

  private slotOf({ name }: Member): Slot {
    return this.slots.get(name) as Slot;
  }

  /** Scrambled, since the order of ids is the order in which loans are requested. */
  private readonly newId = (): string =>
    (this.options.random.integer(0, 0xffff) * 2 ** 32 + ++this.ids).toString(16).padStart(16, '0');
}
