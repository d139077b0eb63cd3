/** Keeps an owner in step with the routing tables, records when it has done its part of a move, and retires a removed one. */

import { isUndoDue, withUndoStep } from '../../partition/routing/cancelling.js';
import { withDone } from '../../partition/routing/changes.js';
import { checkImports, importedNets } from '../../partition/routing/imports.js';
import { contradictionOf, lostTable } from '../../partition/routing/table-recovery.js';
import { hasMember, holdersOf, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Registry } from '../backend.js';
import { Changes } from '../changes.js';
import type { Environment } from '../environment.js';
import type { InboxReader } from '../inbox-reader.js';
import type { Owner } from '../owner.js';
import type { Retrier } from '../retrier.js';

const MOVE_POLL_MS = 50;
/** A backend may answer with a stale table for a while, so a running partition stops only after so many polls that contradict it. */
const MAX_DOUBTS = 6;

export class RoutingWatcher {
  private readonly registry: Registry;
  private readonly changes: Changes;
  /** The imported nets that have been checked against this code. */
  private readonly checked = new Set<string>();

  constructor(
    private readonly environment: Environment,
    private readonly retrier: Retrier,
  ) {
    const { backend, model } = environment;
    this.registry = backend.registry;
    this.changes = new Changes(backend.registry, [model.name, ...importedNets(model)]);
  }

  close(): void {
    this.changes.close();
  }

  async table(): Promise<RoutingTable | undefined> {
    return (await this.retrier.retry(() => this.registry.deployment(this.environment.model.name)))?.table;
  }

  /** The tables of the imported nets that are deployed. */
  async imports(): Promise<RoutingTable[]> {
    const { model, log } = this.environment;
    const found = await Promise.all(
      importedNets(model).map((net) => this.retrier.retry(() => this.registry.deployment(net))),
    );
    const deployments = found.filter((deployment) => deployment !== undefined);
    for (const { table, places } of deployments) {
      if (!this.checked.has(table.net))
        for (const complaint of checkImports(model, table.net, places)) log.error({}, complaint);
      this.checked.add(table.net);
    }
    return deployments.map(({ table }) => table);
  }

  /** Returns once the partition has been removed and has nothing left to do. Otherwise it throws when the retrier is stopped. */
  async follow(owner: Owner, inbox: InboxReader): Promise<void> {
    const { model, timing } = this.environment;
    const { self } = owner;
    for (let doubts = MAX_DOUBTS; ; ) {
      const { layout } = owner;
      const table = await this.table();
      const contradiction = contradictionOf(table, layout);
      if (contradiction && doubts === MAX_DOUBTS) throw lostTable(model.name, contradiction);
      doubts = contradiction ? doubts + 1 : 0;
      const imports = await this.imports();
      for (const known of [...(table ? [table] : []), ...imports]) owner.learn(known);
      const retired = table && hasMember({ partitions: table.retired }, self.id);
      const moving =
        table?.move && !table.move.done.includes(self.id) && hasMember({ partitions: holdersOf(table) }, self.id);
      if (retired && (await this.retire(owner, inbox))) return;
      if (moving) await this.sayIfDone(owner, table.epoch);
      if (table && isUndoDue(table)) await this.undo();
      await this.changes.wait(this.retrier, (retired || moving) && !contradiction ? MOVE_POLL_MS : timing.tablePollMs);
    }
  }

  private async sayIfDone(owner: Owner, layoutEpoch: number): Promise<void> {
    // An answer shows only what is durable.
    const { routes, move } = await owner.ask({ is: 'report' });
    // If the partition has already seen this move end, damage has rolled the table back. It is marked as done again.
    if (routes[0]?.[1] !== layoutEpoch || (move && move.stage !== 'done')) return;
    await this.retrier.retry(() =>
      this.registry.change(this.environment.model.name, (table) => withDone(table, layoutEpoch, owner.self.id)),
    );
  }

  /** Every owner tries, and the table takes the first. */
  private async undo(): Promise<void> {
    const { registry } = this;
    const step = (table: RoutingTable) => withUndoStep(table, (name, dedicated) => registry.newMember(name, dedicated));
    await this.retrier.retry(() => registry.change(this.environment.model.name, step));
  }

  /** Returns whether the partition has passed all its mail on, so that it needs no owner until more comes. */
  private async retire(owner: Owner, inbox: InboxReader): Promise<boolean> {
    const { registry, retrier } = this;
    const { id } = owner.self;
    const through = await inbox.readAll();
    const report = await owner.ask({ is: 'report' });
    if (report.status !== 'finished') return false;
    await owner.ask({ is: 'flush' });
    await owner.store.indexer?.storeAll();
    // It runs again only when new mail arrives, and none could arrive in an inbox that was left full.
    await inbox.trim();
    // The first time, its log still holds all that it has handed over.
    if (!(await retrier.retry(() => registry.remains(id)))) await owner.store.compact();
    await retrier.retry(() => registry.leave(id, { through, report }));
    return true;
  }
}
