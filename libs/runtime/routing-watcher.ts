/** Keeps an owner in step with the routing tables, says when it has played its part in a move, and lays a removed one to rest. */
import type { Model } from '../net/model.js';
import { withDone } from '../partition/routing/changes.js';
import { checkImports, importedNets } from '../partition/routing/imports.js';
import { contradictionOf, lostTable } from '../partition/routing/table-recovery.js';
import { hasMember, holdersOf, type Member, type RoutingTable } from '../partition/stored/routing-table.js';
import type { Owner } from './owner.js';
import type { Register } from './ports.js';
import type { Retrier } from './retrier.js';

/** A change is announced too, so this only bounds how long a lost announcement delays it. */
export const IDLE_POLL_MS = 2000;
const MOVE_POLL_MS = 50;
/** A NATS leader that has just been deposed may answer with an old table, so a running partition believes it only after so many polls. */
const MAX_DOUBTS = 6;

export interface RoutingWatcherOptions {
  readonly model: Model;
  readonly self: Member;
  readonly register: Register;
  readonly patience: Retrier;
  /** Waits this long, or until a routing table may have changed. */
  rest(ms: number): Promise<void>;
  /** Gives the owner all that its inbox has now, and returns the number of the last record there. */
  readInbox(): Promise<number>;
  complain(complaint: string): void;
}

export class RoutingWatcher {
  /** The imported nets that have been checked against this code. */
  private readonly checked = new Set<string>();

  constructor(private readonly options: RoutingWatcherOptions) {}

  /** The tables of the imported nets that are deployed. */
  async imports(): Promise<RoutingTable[]> {
    const { model, register, patience, complain } = this.options;
    const found = await Promise.all(importedNets(model).map((net) => patience.persist(() => register.deployment(net))));
    const deployments = found.filter((deployment) => deployment !== undefined);
    for (const { table, places } of deployments) {
      if (!this.checked.has(table.net))
        for (const complaint of checkImports(model, table.net, places)) complain(complaint);
      this.checked.add(table.net);
    }
    return deployments.map(({ table }) => table);
  }

  /** Returns once the partition has been removed and has nothing left to do. Otherwise it throws as patience ends. */
  async attend(owner: Owner): Promise<void> {
    const { model, self, register, patience, rest } = this.options;
    for (let doubts = MAX_DOUBTS; ; ) {
      const { layout } = owner;
      const table = (await patience.persist(() => register.deployment(model.name)))?.table;
      const contradiction = contradictionOf(table, layout);
      if (contradiction && doubts === MAX_DOUBTS) throw lostTable(model.name, contradiction);
      doubts = contradiction ? doubts + 1 : 0;
      const imports = await this.imports();
      for (const known of [...(table ? [table] : []), ...imports]) owner.learn(known);
      const retired = table && hasMember({ partitions: table.retired }, self.id);
      const playing =
        table?.move && !table.move.done.includes(self.id) && hasMember({ partitions: holdersOf(table) }, self.id);
      if (retired && (await this.layToRest(owner))) return;
      if (playing) await this.sayIfDone(owner, table.epoch);
      await rest((retired || playing) && !contradiction ? MOVE_POLL_MS : IDLE_POLL_MS);
    }
  }

  private async sayIfDone(owner: Owner, epoch: number): Promise<void> {
    const { model, self, register, patience } = this.options;
    // An answer shows only what is durable.
    const { routes, move } = await owner.ask({ is: 'report' });
    // With no move at this layout it has seen the move end, and damage has since brought back an earlier revision of the table.
    if (routes[0]?.[1] !== epoch || (move && move.stage !== 'done')) return;
    await patience.persist(() => register.change(model.name, (table) => withDone(table, epoch, self.id)));
  }

  private async layToRest(owner: Owner): Promise<boolean> {
    const { self, register, patience, readInbox } = this.options;
    const through = await readInbox();
    const report = await owner.ask({ is: 'report' });
    if (report.status !== 'finished') return false;
    await owner.ask({ is: 'flush' });
    // Its log still holds all that it has handed over.
    if (!(await patience.persist(() => register.remains(self.id)))) await owner.compact();
    await patience.persist(() => register.leave(self.id, { through, report }));
    return true;
  }
}
