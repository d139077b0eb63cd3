/** `run` has no standbys, so it watches its workers' leases itself, by the same rule, and ends a worker that is frozen. */

import { hostname } from 'node:os';
import { unlessDown } from '../../libs/net/errors.js';
import type { Member } from '../../libs/partition/stored/routing-table.js';
import type { Leases } from '../../libs/runtime/backend.js';
import type { Retrier } from '../../libs/runtime/retrier.js';
import { LeaseWatch } from '../../libs/runtime/workers/lease-watch.js';
import type { WorkerProcesses } from './worker-processes.js';

/** It asks for no pulse, which would cost each worker a connection, and so has no need to look often. */
const POLL_MS = 500;

export class FrozenWorkers {
  private watches = new Map<string, readonly [Member, LeaseWatch]>();

  constructor(
    private readonly leases: Leases,
    private readonly workers: WorkerProcesses,
    private readonly retrier: Retrier,
  ) {}

  watch(members: readonly Member[]): void {
    const { leases, watches, retrier } = this;
    this.watches = new Map(
      members.map((member) => [
        member.id,
        watches.get(member.id) ?? [member, new LeaseWatch(leases, member.id, retrier.clock)],
      ]),
    );
  }

  /** Ends once the retrier is stopped. */
  async run(): Promise<void> {
    for (; !this.retrier.stopped; await this.retrier.sleep(POLL_MS)) {
      const looks = Array.from(this.watches.values(), async ([{ name }, watch]) => {
        const { lapsed, value } = (await unlessDown(watch.look())) ?? {};
        if (lapsed && value?.holder?.host === hostname()) this.workers.replace(value.holder.pid, name);
      });
      await Promise.all(looks);
    }
  }
}
