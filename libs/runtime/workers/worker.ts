/** A worker: it finds its partition in the routing table or joins that, and runs it for as long as it is there. */

import { isPetrimeshError } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import { withAdded } from '../../partition/routing/changes.js';
import { holdersOf, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import { structureOf } from '../../partition/stored/structure.js';
import { checkMayJoin } from '../../partition/upgrade/compatibility.js';
import type { Backend, Deployment } from '../backend.js';
import { Changes } from '../changes.js';
import { deploymentOf } from '../deployment.js';
import { DEFAULT_GRACE_MS, type Environment } from '../environment.js';
import { Retrier } from '../retrier.js';
import { Caretaker } from './caretaker.js';
import { PartitionRunner } from './partition-runner.js';

export interface WorkerOptions {
  readonly partition: string;
  /** If it joins, it is to own only the keys that are pinned to it. */
  readonly dedicated?: boolean | undefined;
  /** The first routing table, if the net has none yet. With none it waits for another worker to make one. */
  readonly partitions: readonly string[];
  /** Opens what the net's effects need, and returns how to close it. */
  setUp(): Promise<() => Promise<void>>;
  readonly onOwning?: () => void;
  readonly onRemoved?: () => void;
}

/** Returns the net's deployment, which is made with these partitions if there is none. */
export function deploy(
  { registry }: Backend,
  model: Model,
  partitions: readonly string[],
  retrier: Retrier,
): Promise<Deployment> {
  const members = () => partitions.map((name) => registry.newMember(name, false));
  return retrier.retry(() => registry.create(model.name, members(), structureOf(model).places));
}

export class Worker {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  private readonly retrier: Retrier;
  private running: readonly { stop(graceMs: number): Promise<void> }[] = [];
  private stopping = false;
  private state: { member: Member; runner: PartitionRunner } | { waiting: string } | undefined;

  constructor(
    private readonly environment: Environment,
    private readonly options: WorkerOptions,
  ) {
    this.retrier = new Retrier(environment.clock, environment.log);
    this.ended = this.run().then(
      () => undefined,
      (error) => (this.stopping && isPetrimeshError(error, 'unavailable') ? undefined : error),
    );
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    this.retrier.stop();
    await Promise.all([...this.running.map((each) => each.stop(graceMs)), this.ended]);
  }

  /** Ready means that its partition answers through the backend, so a rolling update waits for each one's recovery. */
  async readiness(): Promise<string> {
    const { state } = this;
    const { backend, model } = this.environment;
    if (!state || this.stopping) throw new Error(`It is ${this.stopping ? 'stopping' : 'starting'}.`);
    if ('waiting' in state) {
      // It has no partition to answer for, and a deployment may add one only once its workers are ready.
      await deploymentOf(backend, model.name);
      return state.waiting;
    }
    const { trouble } = await backend.requests.presence(state.member);
    if (trouble) throw new Error(trouble);
    if (state.runner.isCatchingUp) throw new Error("It is a standby that is catching up with its partition's state.");
    return state.runner.owning ? 'owning' : 'standing by';
  }

  private async run(): Promise<void> {
    // First, so that a worker which cannot run takes no keys.
    const tearDown = await this.options.setUp();
    try {
      const { backend, model } = this.environment;
      const { partitions } = this.options;
      if (partitions.length > 0) await deploy(backend, model, partitions, this.retrier);
      while (!this.stopping) {
        const member = await this.join();
        if (!this.stopping) await this.serve(member);
      }
    } finally {
      await tearDown();
    }
  }

  private async serve(member: Member): Promise<void> {
    const { backend, model, log } = this.environment;
    const runner = new PartitionRunner(this.environment, {
      member,
      onOwning: async (retrier, ownerEpoch) => {
        log.info({ epoch: ownerEpoch }, `Owning partition '${member.name}'`);
        await retrier.retry(() => backend.registry.describe(structureOf(model)));
        this.options.onOwning?.();
      },
    });
    const caretaker = new Caretaker(this.environment, member, runner);
    this.running = [runner, caretaker];
    this.state = { member, runner };
    const error = await runner.ended;
    await caretaker.stop(DEFAULT_GRACE_MS);
    if (error) throw error;
  }

  private async join(): Promise<Member> {
    const { backend, model, log, timing } = this.environment;
    const changes = new Changes(backend.registry, [model.name]);
    try {
      for (let said = ''; ; ) {
        const found = await this.retrier.retry(() => this.tryToJoin());
        if (typeof found !== 'string') return found;
        if (found !== said) log.info({}, found);
        said = found;
        this.state = { waiting: found };
        await changes.wait(this.retrier, timing.tablePollMs);
      }
    } finally {
      changes.close();
    }
  }

  /** Returns its partition, or what it waits for. */
  private async tryToJoin(): Promise<Member | string> {
    const { partition: name, dedicated = false, onRemoved } = this.options;
    const { model } = this.environment;
    const { registry } = this.environment.backend;
    const find = (members: readonly Member[]) => members.find((member) => member.name === name);
    const deployment = await registry.deployment(model.name);
    if (!deployment) return `Net '${model.name}' is not deployed. Waiting for a worker that is not dedicated.`;
    let { table } = deployment;
    if (!find(holdersOf(table)) && !table.removedNames.includes(name))
      checkMayJoin(deployment.places, structureOf(model));
    const known = (now: RoutingTable) => find([...holdersOf(now), ...now.joining]);
    try {
      const member = registry.newMember(name, dedicated);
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
