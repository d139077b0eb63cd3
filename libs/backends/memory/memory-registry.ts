import { PetrimeshError } from '../../net/errors.js';
import { withJoined } from '../../partition/routing/changes.js';
import { firstTable, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { PlaceStructure, Structure } from '../../partition/stored/structure.js';
import type { Deployment, Registry, Remains } from '../../runtime/backend.js';

export class MemoryRegistry implements Registry {
  private readonly deployments = new Map<string, Deployment>();
  private readonly lastReports = new Map<string, Remains>();
  private readonly watchers = new Set<{ readonly net: string; changed(): void }>();

  /** If `fixed`, every change to a table is refused, as for a net that one process runs alone. */
  constructor(
    private readonly newId: () => string,
    private readonly fixed: boolean,
  ) {}

  get tables(): RoutingTable[] {
    return Array.from(this.deployments.values(), ({ table }) => table);
  }

  async nets(): Promise<string[]> {
    return [...this.deployments.keys()].sort();
  }

  async deployment(net: string): Promise<Deployment | undefined> {
    return this.deployments.get(net);
  }

  newMember(name: string, dedicated: boolean): Member {
    return { name, id: this.newId(), ...(dedicated && { dedicated }) };
  }

  async create(net: string, members: readonly Member[], places: readonly PlaceStructure[]): Promise<Deployment> {
    return this.deployments.get(net) ?? this.publish({ table: firstTable(net, members), places });
  }

  async change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable> {
    const deployment = this.deployments.get(net);
    if (!deployment) throw new PetrimeshError('unavailable', `Net '${net}' is not deployed. Start a worker for it.`);
    const table = edit(deployment.table);
    if (table === deployment.table) return table;
    if (!this.fixed) return this.publish({ ...deployment, table }).table;
    throw new PetrimeshError(
      'input',
      `Net '${net}' runs in one process, with no NATS. To have partitions, run it with --partitions.`,
    );
  }

  admit(net: string): Promise<RoutingTable> {
    return this.change(net, (table) => withJoined(table, table.joining));
  }

  async describe({ net, places, transitions }: Structure): Promise<void> {
    const deployment = this.deployments.get(net);
    if (deployment) this.deployments.set(net, { ...deployment, places, transitions });
  }

  watch(net: string, changed: () => void): () => void {
    const watcher = { net, changed };
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }

  async remains(partition: string): Promise<Remains | undefined> {
    return this.lastReports.get(partition);
  }

  async leave(partition: string, remains: Remains): Promise<void> {
    if (remains.report.epoch >= (this.lastReports.get(partition)?.report.epoch ?? 0))
      this.lastReports.set(partition, remains);
  }

  private publish(deployment: Deployment): Deployment {
    this.deployments.set(deployment.table.net, deployment);
    for (const { net, changed } of this.watchers) if (net === deployment.table.net) changed();
    return deployment;
  }
}
