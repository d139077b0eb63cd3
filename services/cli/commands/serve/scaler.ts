import { quoted } from '../../../../libs/net/checks.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import {
  type Arrangement,
  surplusOf,
  towards,
  withoutSurplus,
} from '../../../../libs/partition/routing/arrangement.js';
import { isChanging, type RoutingTable } from '../../../../libs/partition/stored/routing-table.js';
import type { SharedBackend } from '../../../../libs/runtime/shared-backend.js';
import { newId } from '../../../worker/hosting.js';

/** Brings a net's routing table to one arrangement, a change at a time. */
export class Scaler {
  private readonly id = newId();
  private hasBegun = false;

  constructor(
    private readonly backend: SharedBackend,
    private readonly net: string,
    private readonly wanted: Arrangement,
    private readonly onlyRemove: boolean,
  ) {}

  /** Makes the next change that is due. Returns what must be waited for, or undefined when all is done. */
  async advance(): Promise<string | undefined> {
    const { net, wanted, onlyRemove, step } = this;
    const { registry } = this.backend;
    if (!(await registry.deployment(net))) return onlyRemove ? undefined : "Waiting for the net's first worker";
    await this.checkIsLatest();
    const table = await registry.change(net, step);
    if (onlyRemove && surplusOf(table, wanted).length === 0) return undefined;
    if (table.joining.length > 0) return `Waiting for a worker of ${quoted(table.joining.map(({ name }) => name))}`;
    return step(table) !== table || isChanging(table) ? `Keys are moving, to epoch ${table.epoch}` : undefined;
  }

  private readonly step = (table: RoutingTable): RoutingTable =>
    this.onlyRemove
      ? withoutSurplus(table, this.wanted)
      : towards(table, this.wanted, (name, dedicated) => this.backend.registry.newMember(name, dedicated));

  /** Two commands that want different partitions would undo each other's changes for ever, so the earlier gives way. */
  private async checkIsLatest(): Promise<void> {
    const { net, id } = this;
    const { maintenance } = this.backend;
    for (;;) {
      const { value, revision } = await maintenance.readScaler(net);
      if (this.hasBegun && value !== id)
        throw new PetrimeshError(
          'conflict',
          `A later \`scale\` of net '${net}' has started, and this one gives way to it.`,
        );
      this.hasBegun = value === id || (await maintenance.swapScaler(net, id, revision));
      if (this.hasBegun) return;
    }
  }
}
