/** The changes that can be made to a routing table. One that has been made already returns the very same table. */
import { checkName, quoted } from '../../net/checks.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Scalar } from '../../net/place.js';
import {
  formatOf,
  hasMember,
  holdersOf,
  type Layout,
  layoutOf,
  type Member,
  type RoutingTable,
} from '../stored/routing-table.js';

export const MAX_PARTITIONS = 256;
/** These two limits keep a table, which holds two layouts during a move, within one NATS message. */
export const MAX_PINS = 1000;
const MAX_PIN_BYTES = 300;

/** No key moves until a worker calls `withJoined`. */
export function withAdded(table: RoutingTable, members: readonly Member[]): RoutingTable {
  const added = members.filter(({ name, dedicated = false }) => {
    checkName('a partition', name);
    const known = [...table.partitions, ...table.joining].find((member) => member.name === name);
    if (!known || (known.dedicated ?? false) === dedicated) return !known;
    const kind = known.dedicated ? 'dedicated' : 'not dedicated';
    throw new PetrimeshError('input', `Partition '${name}' exists, and is ${kind}. Remove it first to change that.`);
  });
  if (added.length === 0) return table;
  checkNoChange(table);
  if (table.partitions.length + added.length > MAX_PARTITIONS) {
    throw new PetrimeshError('input', `A net may have ${MAX_PARTITIONS} partitions. Remove one first.`);
  }
  const removedNames = table.removedNames.filter((name) => !added.some((member) => member.name === name));
  return { ...table, joining: added, removedNames };
}

/** For when the streams of the joining partitions exist. */
export function withJoined(table: RoutingTable, joining: readonly Member[]): RoutingTable {
  if (table.joining.length === 0 || !table.joining.every(({ id }) => hasMember({ partitions: joining }, id)))
    return table;
  return moveTo({ ...table, joining: [] }, { partitions: [...table.partitions, ...table.joining] });
}

export function withoutJoining(table: RoutingTable, members: readonly Member[]): RoutingTable {
  const joining = table.joining.filter(({ id }) => !hasMember({ partitions: members }, id));
  return joining.length === table.joining.length ? table : { ...table, joining, undo: undefined };
}

/** Keys that were pinned to them are pinned no more. */
export function withRemoved(table: RoutingTable, names: readonly string[]): RoutingTable {
  const named = names.filter((name) => !table.removedNames.includes(name));
  if (named.length === 0) return table;
  const stays = ({ name }: Member) => !named.includes(name);
  const removedNames = [...table.removedNames, ...named];
  const joining = table.joining.filter(stays);
  if (joining.length + named.length === table.joining.length)
    return { ...table, joining, removedNames, undo: undefined };
  for (const name of named) if (!table.joining.some((member) => member.name === name)) memberNamed(table, name);
  checkNoChange(table);
  const partitions = table.partitions.filter(stays);
  if (partitions.every((member) => member.dedicated)) {
    const last = partitions.length > 0 ? 'last partition that is not dedicated' : 'last partition';
    throw new PetrimeshError(
      'input',
      `${quoted(named)} is the ${last}, and its keys would have no owner. Add another first.`,
    );
  }
  const pins = table.pins.filter(([, id]) => hasMember({ partitions }, id));
  return moveTo({ ...table, removedNames }, { partitions, pins });
}

export function withPin(table: RoutingTable, key: Scalar, name: string): RoutingTable {
  if (table.joining.some((member) => member.name === name)) checkNoChange(table);
  const { id } = memberNamed(table, name);
  return withPins(table, [...table.pins.filter((pin) => pin[0] !== key), [key, id]]);
}

export function withoutPin(table: RoutingTable, key: Scalar): RoutingTable {
  return withPins(
    table,
    table.pins.filter((pin) => pin[0] !== key),
  );
}

export function withPins(table: RoutingTable, pins: RoutingTable['pins']): RoutingTable {
  const now = new Map(table.pins);
  if (pins.length === now.size && pins.every(([key, id]) => now.get(key) === id)) return table;
  checkNoChange(table);
  if (pins.length > MAX_PINS || !pins.every(([key]) => mayPin(key))) {
    throw new PetrimeshError(
      'input',
      `A net may have ${MAX_PINS} pins, on keys of up to ${MAX_PIN_BYTES} bytes. Unpin some, or add partitions.`,
    );
  }
  return moveTo(table, { pins });
}

export function mayPin(key: Scalar): boolean {
  return Buffer.byteLength(JSON.stringify(key)) <= MAX_PIN_BYTES;
}

/** For when every partition of `checked` has said that it can read the format. */
export function withFormat(table: RoutingTable, format: number, checked: RoutingTable): RoutingTable {
  if (formatOf(table) >= format) return table;
  checkNoChange(table);
  if (table.epoch === checked.epoch) return { ...table, format };
  throw new PetrimeshError(
    'moving',
    `The partitions of net '${table.net}' have just changed. Nothing was changed. Try again.`,
  );
}

export function numberedNames(count: number): string[] {
  return Array.from({ length: count }, (_, i) => `p${i + 1}`);
}

/** A partition has sent and received all its keys in the move to that layout. The last to do so ends the move. */
export function withDone(table: RoutingTable, layoutEpoch: number, partition: string): RoutingTable {
  if (!table.move || table.epoch !== layoutEpoch || table.move.done.includes(partition)) return table;
  const done = [...table.move.done, partition];
  const holders = holdersOf(table);
  if (done.length < holders.length) return { ...table, move: { ...table.move, done } };
  return { ...table, move: null, retired: [...table.retired, ...holders.slice(table.partitions.length)] };
}

export function memberNamed({ partitions }: Pick<Layout, 'partitions'>, name: string): Member {
  const member = partitions.find((each) => each.name === name);
  if (member) return member;
  const names = quoted(partitions.map((each) => each.name));
  throw new PetrimeshError('not-found', `There is no partition '${name}'. Use one of: ${names}.`);
}

function moveTo(table: RoutingTable, change: Partial<Layout>): RoutingTable {
  return { ...table, ...change, epoch: table.epoch + 1, move: { from: layoutOf(table), done: [] } };
}

function checkNoChange({ net, move, joining, undo }: RoutingTable): void {
  if (move || (undo && joining.length === 0)) {
    throw new PetrimeshError(
      'moving',
      `Keys of net '${net}' are moving, and it takes one change at a time. Nothing was changed. Try again once the move has ended.`,
    );
  }
  if (joining.length === 0) return;
  const names = quoted(joining.map(({ name }) => name));
  throw new PetrimeshError(
    'moving',
    `Partition ${names} has been added and waits for its worker. Nothing was changed. Start that worker, or remove the partition.`,
  );
}
