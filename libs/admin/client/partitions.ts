/** Lists a net's partitions, and changes them. */

import { PetrimeshError, unlessDown } from '../../net/errors.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import { sameData } from '../../net/tokens/plain.js';
import type { MoveReport } from '../../partition/moves/moves.js';
import type { PartitionLoad } from '../../partition/requests/requests.js';
import { withCancelled } from '../../partition/routing/cancelling.js';
import { withAdded, withoutPin, withPin, withPins, withRemoved } from '../../partition/routing/changes.js';
import {
  hasMember,
  holdersOf,
  isChanging,
  type Member,
  type RoutingTable,
} from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { CANDIDATE_KEYS, type Plan, pinsAfter, planBalance } from './balance.js';

export interface PartitionView {
  readonly name: string;
  readonly state: 'active' | 'joining' | 'draining';
  readonly dedicated: boolean;
  readonly up: boolean;
  readonly pid: number | null;
  readonly host: string | null;
  /** If it has no worker of its own during a move: the partition whose worker runs it meanwhile. */
  readonly caretaker: string | null;
  /** Why its worker cannot write to the store, if it cannot. */
  readonly trouble: string | null;
  readonly load: PartitionLoad | null;
  /** Its part in the move, with the partitions that it waits for by name. */
  readonly move: MoveReport | null;
}

export interface PartitionsView {
  readonly epoch: number;
  readonly moving: boolean;
  /** Whether the change has been cancelled, and its keys have yet to go back. */
  readonly cancelled: boolean;
  readonly partitions: readonly PartitionView[];
  readonly pins: readonly { readonly key: Scalar; readonly partition: string }[];
  /** Names that no worker may take until they are added again. */
  readonly removed: readonly string[];
}

/** The answer to a change. `epoch` is the layout's, and the change is complete once `moving` is false. */
export interface Changed {
  readonly epoch: number;
  readonly moving: boolean;
}

export class Partitions {
  constructor(
    private readonly backend: Backend,
    private readonly net: string,
  ) {}

  async list(): Promise<PartitionsView> {
    const { table } = await deploymentOf(this.backend, this.net);
    const members = [...holdersOf(table), ...table.joining];
    const nameOf = (id: string) => members.find((member) => member.id === id)?.name ?? 'another net';
    const describe = async (member: Member): Promise<PartitionView> => {
      const [presence, answer] = await Promise.all([
        unlessDown(this.backend.requests.presence(member)),
        unlessDown(this.backend.requests.ask(member, { is: 'load' })),
      ]);
      const { move = null, ...load } = answer ?? {};
      return {
        name: member.name,
        state: hasMember(table, member.id) ? 'active' : table.joining.includes(member) ? 'joining' : 'draining',
        dedicated: member.dedicated ?? false,
        up: presence !== undefined,
        pid: presence?.pid ?? null,
        host: presence?.host ?? null,
        caretaker: presence?.caretaker ?? null,
        trouble: presence?.trouble ?? null,
        load: answer ? (load as PartitionView['load']) : null,
        move: table.move && move && { ...move, waitingFor: [...new Set(move.waitingFor.map(nameOf))] },
      };
    };
    return {
      ...changed(table),
      cancelled: table.undo !== undefined,
      partitions: await Promise.all(members.map(describe)),
      pins: table.pins.map(([key, id]) => ({ key, partition: nameOf(id) })),
      removed: table.removedNames.filter((name) => !members.some((member) => member.name === name)),
    };
  }

  add(name: string, dedicated = false): Promise<Changed> {
    const member = this.backend.registry.newMember(name, dedicated);
    return this.change((table) => withAdded(table, [member]));
  }

  async remove(name: string): Promise<Changed> {
    await this.checkRoomWithout(name);
    return this.change((table) => withRemoved(table, [name]));
  }

  pin(key: unknown, partition: string): Promise<Changed> {
    return this.change((table) => withPin(table, checkKey(key), partition));
  }

  unpin(key: unknown): Promise<Changed> {
    return this.change((table) => withoutPin(table, checkKey(key)));
  }

  cancel(): Promise<Changed> {
    return this.change(withCancelled);
  }

  /** Proposes pins from the load of the last 10 to 20 seconds, and with `apply` makes them, in one move. */
  async balance(apply: boolean): Promise<Plan & Changed> {
    const { table } = await deploymentOf(this.backend, this.net);
    const changing = () =>
      new PetrimeshError(
        'moving',
        `The partitions of net '${this.net}' are changing, so their load says little. Nothing was changed. Try again once the move has ended.`,
      );
    if (isChanging(table)) throw changing();
    const loadOf = async (member: Member) => {
      const load = await unlessDown(this.backend.requests.ask(member, { is: 'load', keys: CANDIDATE_KEYS }));
      if (load) return [member.name, load] as const;
      throw new PetrimeshError(
        'unavailable',
        `Partition '${member.name}' does not answer, so its load is not known. Start its worker.`,
      );
    };
    const plan = planBalance(
      table,
      new Map(await Promise.all(table.partitions.filter((each) => !each.dedicated).map(loadOf))),
    );
    if (!apply) return { ...plan, ...changed(table) };
    const edit = (now: RoutingTable) => {
      const pins = pinsAfter(table, plan);
      // The second case is this very change, whose answer was lost.
      if (now.epoch !== table.epoch && !sameData(now.pins, pins)) throw changing();
      return withPins(now, pins);
    };
    return { ...plan, ...(await this.change(edit)) };
  }

  /** A move into a partition that has no memory left never ends, and holds up every other change. */
  private async checkRoomWithout(name: string): Promise<void> {
    const { table } = await deploymentOf(this.backend, this.net);
    const leaving = table.partitions.find((member) => member.name === name);
    const staying = table.partitions.filter((member) => member !== leaving && !member.dedicated);
    if (!leaving || table.move) return;
    const memoryOf = async (member: Member) =>
      (await unlessDown(this.backend.requests.ask(member, { is: 'load' })))?.memory;
    const [moving, ...others] = await Promise.all([leaving, ...staying].map(memoryOf));
    const full = others.findIndex((use) => moving && use && use.bytes + moving.bytes / staying.length > use.limit);
    if (full < 0) return;
    throw new PetrimeshError(
      'full',
      `The tokens of '${name}' would take partition '${staying[full]?.name}' over its limit memoryBytes. Nothing was changed. Let the net drain, or add a partition first.`,
    );
  }

  private async change(edit: (table: RoutingTable) => RoutingTable): Promise<Changed> {
    await deploymentOf(this.backend, this.net);
    return changed(await this.backend.registry.change(this.net, edit));
  }
}

export function checkKey(key: unknown): Scalar {
  const whole = typeof key === 'number' ? Number.isFinite(key) : typeof key !== 'string' || key.isWellFormed();
  // Tokens never hold -0, and JSON would not keep it.
  if (isScalar(key) && whole) return key === 0 ? 0 : key;
  throw new PetrimeshError('input', 'A key is a string, number or boolean. Correct it.');
}

function changed(table: RoutingTable): Changed {
  return { epoch: table.epoch, moving: isChanging(table) };
}
