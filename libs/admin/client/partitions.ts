/** Lists a net's partitions, and changes them. */

import { PetrimeshError, unlessDown } from '../../net/errors.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import { sameData } from '../../net/tokens/plain.js';
import type { MoveReport } from '../../partition/moves/moves.js';
import type { PartitionLoad } from '../../partition/requests/requests.js';
import { withCancelled } from '../../partition/routing/cancelling.js';
import { withAdded, withoutPin, withPin, withPins, withRemoved } from '../../partition/routing/changes.js';
import { Router } from '../../partition/routing/router.js';
import {
  hasMember,
  holdersOf,
  isChanging,
  type Member,
  type RoutingTable,
} from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { standbyOf } from '../../runtime/workers/lease-watch.js';
import { CANDIDATE_KEYS, type Plan, pinsAfter, planBalance } from './balance.js';
import { keyedPlaces, readKeyAmong, readValue } from './keys.js';

export interface PartitionView {
  readonly name: string;
  readonly state: 'active' | 'joining' | 'draining';
  readonly dedicated: boolean;
  readonly up: boolean;
  /** Whether a standby follows it. One of 0.1.0 does not say so. */
  readonly standby: boolean;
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
    private readonly by?: string,
  ) {}

  async list(): Promise<PartitionsView> {
    const { table } = await deploymentOf(this.backend, this.net);
    const members = [...holdersOf(table), ...table.joining];
    const nameOf = (id: string) => members.find((member) => member.id === id)?.name ?? 'another net';
    const standbys = withStandbys(this.backend, table);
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
        standby: (await standbys).has(member.id),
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
    return this.change(`add partition ${name}`, (table) => withAdded(table, [member]));
  }

  async remove(name: string): Promise<Changed> {
    await this.checkRoomWithout(name);
    return this.change(`remove partition ${name}`, (table) => withRemoved(table, [name]));
  }

  async pin(given: unknown, partition: string): Promise<Changed> {
    const key = checkKey(readValue(given, keyedPlaces(await deploymentOf(this.backend, this.net))));
    return this.change(`pin to ${partition}`, (table) => withPin(table, key, partition), key);
  }

  async unpin(given: unknown): Promise<Changed> {
    const deployment = await deploymentOf(this.backend, this.net);
    const pinned = deployment.table.pins.map(([key]) => key);
    const key = checkKey(readKeyAmong(given, keyedPlaces(deployment), pinned));
    return this.change('unpin', (table) => withoutPin(table, key), key);
  }

  cancel(): Promise<Changed> {
    return this.change('cancel the move', withCancelled);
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
    return { ...plan, ...(await this.change('balance', edit)) };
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

  private async change(action: string, edit: (table: RoutingTable) => RoutingTable, key?: Scalar): Promise<Changed> {
    const { backend, net, by } = this;
    const before = (await deploymentOf(backend, net)).table;
    const table = await backend.registry.change(net, edit);
    // The table is in no partition's log, so the history is told afterwards, and not at all if that partition is down.
    if (by !== undefined && !sameData(table, before))
      backend.requests.ask(new Router(before).home, { is: 'action', action, key, by }).catch(() => {});
    return changed(table);
  }
}

/** The ids of the partitions that a standby follows. */
export async function withStandbys({ leases }: Backend, table: RoutingTable): Promise<Set<string>> {
  const found = holdersOf(table).map(async ({ id }) => ((await leases.isConnected(standbyOf(id))) ? id : []));
  return new Set((await Promise.all(found)).flat());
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
