/**
 * Runs other partitions beside a worker's own, where they have no worker and are needed. All that a partition is lies
 * in the store, so any worker of the net can be it.
 *
 * During a move each partition's worker stands by for the next in the table, and later for any that is behind, so a
 * move ends for as long as one worker lives. And the home key's worker runs a removed partition
 * whenever something has reached its inbox, and lets its archives expire.
 */

import { messageOf } from '../../net/errors.js';
import { Router } from '../../partition/routing/router.js';
import { hasMember, holdersOf, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import { Changes } from '../changes.js';
import { steadyTime } from '../clock.js';
import { deploymentOf } from '../deployment.js';
import { DEFAULT_GRACE_MS, type Environment } from '../environment.js';
import { Retrier } from '../retrier.js';
import { PartitionRunner } from './partition-runner.js';
import { RemovedArchives } from './removed-archives.js';

const MOVE_POLL_MS = 250;
const RETRY_MS = 10_000;
const OVERDUE_LEASES = 3;

export class Caretaker {
  private readonly retrier: Retrier;
  private readonly runners = new Map<string, PartitionRunner>();
  /** By removed partition: how much of its inbox it is known to have dealt with. */
  private readonly dealtWith = new Map<string, number>();
  private readonly watching: Promise<void>;
  private move = { layoutEpoch: 0, since: 0 };
  private stopping = false;

  /** `own` runs the worker's own partition, `self`. */
  constructor(
    private readonly environment: Environment,
    private readonly self: Member,
    private readonly own: PartitionRunner,
  ) {
    this.retrier = new Retrier(environment.clock, environment.log);
    this.watching = this.watch();
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    this.retrier.stop();
    await Promise.all([this.watching, ...Array.from(this.runners.values(), (runner) => runner.stop(graceMs))]);
  }

  private async watch(): Promise<void> {
    const { backend, model, log, timing } = this.environment;
    const changes = new Changes(backend.registry, [model.name]);
    const archives = new RemovedArchives(this.environment, this.retrier);
    while (!this.stopping) {
      try {
        const { table } = await this.retrier.retry(() => deploymentOf(backend, model.name));
        const inMove = this.neededInMove(table);
        this.takeOnAll(inMove, table);
        const needed = [...inMove, ...this.takeOnAll(await this.withMail(table), table)];
        for (const [id, runner] of this.runners) {
          // A removed partition stops by itself, once it has passed its mail on.
          const retiring = runner.owning && hasMember({ partitions: table.retired }, id);
          if (!retiring && !hasMember({ partitions: needed }, id)) void runner.stop(DEFAULT_GRACE_MS);
        }
        if (this.isHome(table)) await archives.expire(table.retired.filter(({ id }) => !this.runners.has(id)));
        await changes.wait(this.retrier, table.move ? MOVE_POLL_MS : timing.tablePollMs);
      } catch (error) {
        if (!this.stopping) log.error({}, `Cannot look after other partitions: ${messageOf(error)}`);
        await this.retrier.sleep(RETRY_MS);
      }
    }
    changes.close();
  }

  private neededInMove(table: RoutingTable): Member[] {
    const { clock, timing } = this.environment;
    const self = this.self.id;
    const ring = table.move ? holdersOf(table) : [];
    if (this.move.layoutEpoch !== table.epoch) this.move = { layoutEpoch: table.epoch, since: steadyTime(clock) };
    // If a move takes long, any worker may step in: the next one in the table may be unable to, as when it runs other code.
    const overdue = steadyTime(clock) - this.move.since > OVERDUE_LEASES * timing.leaseMs;
    const late = overdue ? ring.filter(({ id }) => id !== self && !table.move?.done.includes(id)) : [];
    return ring.flatMap(({ id }, i) => {
      const next = ring[(i + 1) % ring.length] as Member;
      const follows = (id === self ? this.own : this.runners.get(id))?.owning && next.id !== self;
      return follows || late.includes(next) || (next.id !== self && this.runners.get(next.id)?.owning) ? next : [];
    });
  }

  private isHome(table: RoutingTable): boolean {
    return this.own.owning && new Router(table).home.id === this.self.id;
  }

  private async withMail(table: RoutingTable): Promise<Member[]> {
    const { backend } = this.environment;
    if (!this.isHome(table)) return [];
    const woken: Member[] = [];
    for (const retired of table.retired) {
      const last = await this.retrier.retry(() => backend.inbox(retired.id).last());
      if (last === this.dealtWith.get(retired.id)) continue;
      const through = (await this.retrier.retry(() => backend.registry.remains(retired.id)))?.through ?? -1;
      if (last > through) woken.push(retired);
      else this.dealtWith.set(retired.id, through);
    }
    return woken;
  }

  private takeOnAll(members: Member[], table: RoutingTable): Member[] {
    for (const member of members) if (!this.runners.has(member.id) && !this.stopping) this.takeOn(member, table);
    return members;
  }

  private takeOn(member: Member, table: RoutingTable): void {
    const { log } = this.environment;
    const why =
      table.move && hasMember({ partitions: holdersOf(table) }, member.id)
        ? 'until the move has ended'
        : 'to pass on what has reached it since its removal';
    const runner = new PartitionRunner(this.environment, {
      member,
      caretaker: this.self.name,
      defers: hasMember(table, member.id),
      onOwning: () => log.info({}, `Partition '${member.name}' has no worker. Running it here ${why}`),
    });
    this.runners.set(member.id, runner);
    void runner.ended.then(async (error) => {
      if (error) {
        log.error({}, `Cannot run partition '${member.name}' here: ${error.message}`);
        await this.retrier.sleep(RETRY_MS);
      }
      this.runners.delete(member.id);
    });
  }
}
