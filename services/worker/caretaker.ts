/**
 * Runs other partitions beside a worker's own, where they have no worker and are needed. All that a partition is lies
 * in NATS, so any worker of the net can be it.
 *
 * During a move each partition's worker stands by for the next in the table, and later for any that is behind, so a
 * move ends for as long as one worker lives. And the home key's worker wakes a removed partition whenever something has reached its inbox.
 */

import { deploymentOf } from '../../libs/admin/client/mesh.js';
import { streamName } from '../../libs/backends/jetstream/layout.js';
import { NatsStream } from '../../libs/backends/jetstream/stream.js';
import { Bell } from '../../libs/backends/jetstream/table-changes.js';
import { messageOf } from '../../libs/net/errors.js';
import { Router } from '../../libs/partition/routing/router.js';
import { hasMember, holdersOf, type Member, type RoutingTable } from '../../libs/partition/stored/routing-table.js';
import { IDLE_POLL_MS } from '../../libs/runtime/routing-watcher.js';
import { newRetrier } from './hosting.js';
import { PartitionRunner, type PartitionRunnerOptions } from './partition-runner.js';

const MOVE_POLL_MS = 250;
const RETRY_MS = 10_000;
const OVERDUE_LEASES = 3;

export class Caretaker {
  private readonly patience;
  private readonly wards = new Map<string, PartitionRunner>();
  /** By removed partition: how much of its inbox it is known to have dealt with. */
  private readonly dealtWith = new Map<string, number>();
  private readonly watching: Promise<void>;
  private move = { epoch: 0, since: 0 };
  private stopping = false;

  /** `options` are those of the worker's `own` tenancy. */
  constructor(
    private readonly options: PartitionRunnerOptions,
    private readonly own: PartitionRunner,
    private readonly graceMs: number,
  ) {
    this.patience = newRetrier(options.log);
    this.watching = this.watch();
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    this.patience.end();
    await Promise.all([this.watching, ...Array.from(this.wards.values(), (ward) => ward.stop(graceMs))]);
  }

  private async watch(): Promise<void> {
    const { nats, mesh, model, log } = this.options;
    const bell = new Bell(nats, [model.name]);
    while (!this.stopping) {
      try {
        const { table } = await this.patience.persist(() => deploymentOf(mesh, model.name));
        const inMove = this.neededInMove(table);
        this.takeOnAll(inMove, table);
        const needed = [...inMove, ...this.takeOnAll(await this.withMail(table), table)];
        for (const [id, ward] of this.wards) {
          // A removed partition that is awake goes to sleep by itself.
          const resting = ward.owning && hasMember({ partitions: table.retired }, id);
          if (!resting && !hasMember({ partitions: needed }, id)) void ward.stop(this.graceMs);
        }
        await bell.rest(this.patience, table.move ? MOVE_POLL_MS : IDLE_POLL_MS);
      } catch (error) {
        if (!this.stopping) log.error({}, `Cannot look after other partitions: ${messageOf(error)}`);
        await this.patience.sleep(RETRY_MS);
      }
    }
    bell.close();
  }

  private neededInMove(table: RoutingTable): Member[] {
    const { member, leaseMs } = this.options;
    const self = member.id;
    const ring = table.move ? holdersOf(table) : [];
    if (this.move.epoch !== table.epoch) this.move = { epoch: table.epoch, since: performance.now() };
    // The neighbour may be unable to run it, as with other code.
    const overdue = performance.now() - this.move.since > OVERDUE_LEASES * leaseMs;
    const late = overdue ? ring.filter(({ id }) => id !== self && !table.move?.done.includes(id)) : [];
    return ring.flatMap(({ id }, i) => {
      const next = ring[(i + 1) % ring.length] as Member;
      const follows = (id === self ? this.own : this.wards.get(id))?.owning && next.id !== self;
      return follows || late.includes(next) || (next.id !== self && this.wards.get(next.id)?.owning) ? next : [];
    });
  }

  private async withMail(table: RoutingTable): Promise<Member[]> {
    const { nats, mesh, member } = this.options;
    if (!this.own.owning || new Router(table).home.id !== member.id) return [];
    const woken: Member[] = [];
    for (const retired of table.retired) {
      const last = await this.patience.persist(() => new NatsStream(nats, streamName('inbox', retired.id)).last());
      if (last === this.dealtWith.get(retired.id)) continue;
      const through = (await this.patience.persist(() => mesh.remains(retired.id)))?.through ?? -1;
      if (last > through) woken.push(retired);
      else this.dealtWith.set(retired.id, through);
    }
    return woken;
  }

  private takeOnAll(members: Member[], table: RoutingTable): Member[] {
    for (const member of members) if (!this.wards.has(member.id) && !this.stopping) this.takeOn(member, table);
    return members;
  }

  private takeOn(member: Member, table: RoutingTable): void {
    const { log } = this.options;
    const why =
      table.move && hasMember({ partitions: holdersOf(table) }, member.id)
        ? 'until the move has ended'
        : 'to pass on what has reached it since its removal';
    const ward = new PartitionRunner({
      ...this.options,
      member,
      caretaker: this.options.member.name,
      reluctant: hasMember(table, member.id),
      onOwning: () => log.info({}, `Partition '${member.name}' has no worker. Running it here ${why}`),
    });
    this.wards.set(member.id, ward);
    void ward.ended.then(async (error) => {
      if (error) {
        log.error({}, `Cannot run partition '${member.name}' here: ${error.message}`);
        await this.patience.sleep(RETRY_MS);
      }
      this.wards.delete(member.id);
    });
  }
}
