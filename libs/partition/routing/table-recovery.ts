/** The routing table can be rebuilt from the partitions' logs, since each logs the layout that it routes by. */
import { PetrimeshError } from '../../net/errors.js';
import { sameData } from '../../net/tokens/plain.js';
import type { StoredRoute } from '../stored/facts.js';
import { hasMember, type Layout, layoutOf, type Member, type RoutingTable, unionOf } from '../stored/routing-table.js';

/** What one partition's log says of its place in the net. */
export interface LoggedRouting {
  readonly member: Member;
  readonly route: StoredRoute;
  /** It has been removed, and has handed everything over. */
  readonly gone: boolean;
  readonly format: number;
}

export function lostTable(net: string, how: string): PetrimeshError {
  return new PetrimeshError(
    'damaged',
    `The routing table of net '${net}' ${how}. Nothing was changed. Stop its workers, and rebuild the table from the ` +
      "partitions' logs with `petrimesh repair`. To start the net afresh instead, use `petrimesh delete`.",
  );
}

/** How the table contradicts a layout that a partition had followed before the table was read, if it does. */
export function contradictionOf(table: RoutingTable | undefined, followed: Layout): string | undefined {
  if (!table) return 'is missing';
  if (table.epoch < followed.epoch)
    return `has gone back to epoch ${table.epoch}, and a partition has reached ${followed.epoch}`;
  const essence = ({ partitions, pins }: Layout) => [
    partitions.map(({ name, id, dedicated = false }) => [name, id, dedicated]),
    pins,
  ];
  const differs = table.epoch === followed.epoch && !sameData(essence(table), essence(followed));
  return differs ? "differs from the one in a partition's log" : undefined;
}

/** Logs that name each other's partitions are of one net. There are several if a net was started afresh beside old streams. */
export function generationsOf<Log extends LoggedRouting>(logs: readonly Log[]): Log[][] {
  const idsOf = ({ member, route }: Log) =>
    [member, ...unionOf(route.layout, route.previous ?? undefined)].map(({ id }) => id);
  let generations: Log[][] = [];
  for (const log of logs) {
    const ids = new Set(idsOf(log));
    const related = generations.filter((others) => others.flatMap(idsOf).some((id) => ids.has(id)));
    generations = [...generations.filter((others) => !related.includes(others)), [...related.flat(), log]];
  }
  return generations;
}

export function tableFrom(logs: readonly LoggedRouting[]): RoutingTable {
  const epoch = Math.max(...logs.map(({ route }) => route.layout.epoch));
  const latest = logs.map(({ route }) => route).filter(({ layout }) => layout.epoch === epoch);
  const { layout, previous } = latest[0] as StoredRoute;
  // A partition forgets the previous layout only when the table says that the move has ended.
  const from = latest.every((route) => route.previous) ? previous : null;
  const holders = { partitions: unionOf(layout, from ?? undefined) };
  const others = logs.filter(({ member }) => !hasMember(holders, member.id));
  const retired = others
    .filter(({ gone }) => gone)
    .map(({ member, route }) => route.previous?.partitions.find(({ id }) => id === member.id) ?? member);
  // Its worker had started, and no other partition had yet learned of the move to it.
  const joining = others.filter(({ gone }) => !gone).map(({ member }) => member);
  const names = new Set([...retired, ...holders.partitions].map(({ name }) => name));
  for (const { name } of [...layout.partitions, ...joining]) names.delete(name);
  return {
    ...layoutOf(layout),
    joining,
    move: from && { from, done: [] },
    retired,
    removedNames: [...names],
    format: Math.max(...logs.map(({ format }) => format)),
  };
}
