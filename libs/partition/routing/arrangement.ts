/** A routing table as it is declared to be, and the changes that lead there, one at a time. */
import type { Scalar } from '../../net/place.js';
import { holdersOf, isChanging, type Member, type RoutingTable } from '../stored/routing-table.js';
import { withAdded, withPins, withRemoved } from './changes.js';

export interface Arrangement {
  readonly sharers: readonly string[];
  /** By dedicated partition: the keys to pin to it. */
  readonly dedicated: ReadonlyMap<string, readonly Scalar[]>;
  /** Adds one partition at a time. Several would all get keys as soon as any one of them had a worker. */
  readonly joinsSingly?: boolean;
}

/** The table's partitions that the arrangement does not list. */
export function surplusOf(table: RoutingTable, { sharers, dedicated }: Arrangement): string[] {
  return [...holdersOf(table), ...table.joining]
    .map(({ name }) => name)
    .filter((name) => !sharers.includes(name) && !dedicated.has(name));
}

export function withoutSurplus(table: RoutingTable, wanted: Arrangement): RoutingTable {
  const surplus = surplusOf(table, wanted);
  if (table.joining.length === 0) return isChanging(table) ? table : withRemoved(table, surplus);
  // One that was added and never got a worker would hold up every other change.
  const joining = surplus.filter((name) => table.joining.some((member) => member.name === name));
  return withRemoved(table, joining);
}

/**
 * Makes the next change towards the arrangement. It returns the very same table while a change is under way, and once
 * none is needed. Pins to partitions that are not dedicated are left alone.
 */
export function towards(
  table: RoutingTable,
  wanted: Arrangement,
  newMember: (name: string, dedicated: boolean) => Member,
): RoutingTable {
  if (isChanging(table)) return withoutSurplus(table, wanted);
  const { sharers, dedicated } = wanted;
  const members = [...sharers, ...dedicated.keys()].map((name) => newMember(name, dedicated.has(name)));
  const firstNew = members.findIndex(({ name }) => !table.partitions.some((member) => member.name === name));
  const grown = withAdded(table, wanted.joinsSingly && firstNew >= 0 ? members.slice(0, firstNew + 1) : members);
  if (grown !== table) return grown;
  if (surplusOf(table, wanted).length > 0) return withoutSurplus(table, wanted);
  const listed = table.partitions.flatMap(
    ({ id, name }) => dedicated.get(name)?.map((key) => [key, id] as const) ?? [],
  );
  const kept = table.pins.filter(
    ([key, id]) =>
      table.partitions.some((member) => member.id === id && !member.dedicated) && !listed.some((pin) => pin[0] === key),
  );
  return withPins(table, [...kept, ...listed]);
}
