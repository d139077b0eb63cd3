/** A worker: it finds its partition in the routing table or joins that, and runs it for as long as it is there. */

import { deploymentOf } from '../../libs/admin/client/mesh.js';
import type { Nats } from '../../libs/backends/jetstream/connection.js';
import { newMember } from '../../libs/backends/jetstream/layout.js';
import { NatsMesh } from '../../libs/backends/jetstream/nats-mesh.js';
import { Registry } from '../../libs/backends/jetstream/registry.js';
import { Bell } from '../../libs/backends/jetstream/table-changes.js';
import { isPetrimeshError } from '../../libs/net/errors.js';
import { withAdded } from '../../libs/partition/routing/changes.js';
import { holdersOf, type Member, type RoutingTable } from '../../libs/partition/stored/routing-table.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import { checkMayJoin } from '../../libs/partition/upgrade/compatibility.js';
import type { Deployment } from '../../libs/runtime/ports.js';
import type { Retrier } from '../../libs/runtime/retrier.js';
import { IDLE_POLL_MS } from '../../libs/runtime/routing-watcher.js';
import { Caretaker } from './caretaker.js';
import { DEFAULT_GRACE_MS, type Hosting, newRetrier, setUp } from './hosting.js';
import { PartitionRunner, type PartitionRunnerOptions } from './partition-runner.js';

export interface WorkerOptions extends Hosting {
  readonly nats: Nats;
  readonly partition: string;
  /** If it joins, it is to own only the keys that are pinned to it. */
  readonly dedicated?: boolean | undefined;
  /** The first routing table, if the net has none yet. With none it waits for another worker to make one. */
  readonly partitions: readonly string[];
  readonly replicas?: number | undefined;
  readonly leaseMs: number;
  readonly onOwning?: () => void;
  readonly onRemoved?: () => void;
}

/** The net's deployment on this NATS, which is made with these partitions if there is none. */
export function deploy(
  options: Pick<WorkerOptions, 'nats' | 'model' | 'partitions' | 'replicas' | 'limits'>,
  patience: Retrier,
): Promise<Deployment> {
  const { nats, model, partitions, limits, replicas } = options;
  const { places } = structureOf(model);
  nats.replicasFor(replicas);
  const members = () => partitions.map((name) => newMember(name));
  return patience.persist(() => new Registry(nats).found(model.name, members(), places, { replicas, limits }));
}

export class NatsWorker {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  private readonly mesh: NatsMesh;
  private readonly patience: Retrier;
  private running: readonly { stop(graceMs: number): Promise<void> }[] = [];
  private stopping = false;
  private state: { member: Member; tenancy: PartitionRunner } | { waiting: string } | undefined;

  constructor(private readonly options: WorkerOptions) {
    this.mesh = new NatsMesh(options.nats, options.limits);
    this.patience = newRetrier(options.log);
    this.ended = this.run().then(
      () => undefined,
      (error) => (this.stopping && isPetrimeshError(error, 'unavailable') ? undefined : error),
    );
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    this.patience.end();
    await Promise.all([...this.running.map((each) => each.stop(graceMs)), this.ended]);
  }

  /** Ready means that its partition answers through NATS, so a rolling update waits for each one's recovery. */
  async readiness(): Promise<string> {
    const { state, mesh, options } = this;
    if (!state || this.stopping) throw new Error(`It is ${this.stopping ? 'stopping' : 'starting'}.`);
    if ('waiting' in state) {
      // It has no partition to answer for, and a deployment may add one only once its workers are ready.
      await deploymentOf(mesh, options.model.name);
      return state.waiting;
    }
    const { trouble } = await mesh.presence(state.member);
    if (trouble) throw new Error(trouble);
    return state.tenancy.owning ? 'owning' : 'standing by';
  }

  private async run(): Promise<void> {
    // First, so that a worker which cannot run takes no keys.
    const tearDown = await setUp(this.options);
    try {
      if (this.options.partitions.length > 0) await deploy(this.options, this.patience);
      while (!this.stopping) {
        const member = await this.join();
        if (!this.stopping) await this.serve(member);
      }
    } finally {
      await tearDown();
    }
  }

  private async serve(member: Member): Promise<void> {
    const { model, log, onOwning } = this.options;
    const options: PartitionRunnerOptions = {
      ...this.options,
      mesh: this.mesh,
      member,
      onOwning: async (patience, epoch) => {
        log.info({ epoch }, `Owning partition '${member.name}'`);
        await patience.persist(() => this.mesh.registry.describe(structureOf(model)));
        onOwning?.();
      },
    };
    const tenancy = new PartitionRunner(options);
    const caretaker = new Caretaker(options, tenancy, DEFAULT_GRACE_MS);
    this.running = [tenancy, caretaker];
    this.state = { member, tenancy };
    const error = await tenancy.ended;
    await caretaker.stop(DEFAULT_GRACE_MS);
    if (error) throw error;
  }

  private async join(): Promise<Member> {
    const { nats, model, log } = this.options;
    const bell = new Bell(nats, [model.name]);
    try {
      for (let said = ''; ; ) {
        const found = await this.patience.persist(() => this.tryToJoin());
        if (typeof found !== 'string') return found;
        if (found !== said) log.info({}, found);
        said = found;
        this.state = { waiting: found };
        await bell.rest(this.patience, IDLE_POLL_MS);
      }
    } finally {
      bell.close();
    }
  }

  /** Returns its partition, or what it waits for. */
  private async tryToJoin(): Promise<Member | string> {
    const { model, partition: name, dedicated = false, onRemoved } = this.options;
    const { registry } = this.mesh;
    const find = (members: readonly Member[]) => members.find((member) => member.name === name);
    const deployment = await registry.deployment(model.name);
    if (!deployment) return `Net '${model.name}' is not deployed. Waiting for a worker that is not dedicated.`;
    let { table } = deployment;
    if (!find(holdersOf(table)) && !table.removedNames.includes(name))
      checkMayJoin(deployment.places, structureOf(model));
    const known = (now: RoutingTable) => find([...holdersOf(now), ...now.joining]);
    try {
      const member = newMember(name, dedicated);
      // Only `--dedicated` is checked against the table: its absence may just be a shared command line.
      const add = (now: RoutingTable) =>
        now.removedNames.includes(name) || (known(now) && !dedicated) ? now : withAdded(now, [member]);
      table = await registry.change(model.name, add);
    } catch (error) {
      if (!isPetrimeshError(error, 'moving')) throw error;
      return `Waiting to join: net '${model.name}' takes one change at a time, and another is under way.`;
    }
    if (find(table.joining)) table = await registry.admit(model.name);
    const member = find(holdersOf(table));
    if (member) return member;
    onRemoved?.();
    return `Partition '${name}' has been removed, and this worker can be stopped. To bring it back: petrimesh partitions add ${name}`;
  }
}
