/**
 * Cancels a move by going back to the layout that it began from. A key is whole in one partition before and after a move, and
 * not in between. So the move first runs to its end, and the way back is made of ordinary changes.
 */
import { PetrimeshError } from '../../net/errors.js';
import { FIRST_FORMAT } from '../stored/records.js';
import { formatOf, type Member, type RoutingTable } from '../stored/routing-table.js';
import { memberNamed, withAdded, withPins, withRemoved } from './changes.js';

export function withCancelled(table: RoutingTable): RoutingTable {
  const { net, move, joining, undo } = table;
  if (joining.length > 0) return withRemoved(table, namesOf(joining));
  if (undo) return table;
  if (!move) throw new PetrimeshError('conflict', `No keys of net '${net}' are moving, so there is nothing to cancel.`);
  if (formatOf(table) > FIRST_FORMAT) return { ...table, undo: move.from };
  throw new PetrimeshError(
    'conflict',
    `Net '${net}' may have workers of 0.1.0, which cannot cancel a move. Let it end and reverse it. Then run: petrimesh format raise`,
  );
}

export function isUndoDue({ undo, move, joining }: RoutingTable): boolean {
  return undo !== undefined && !move && joining.length === 0;
}

/** Makes the next change on the way back. A partition that was removed comes back under its name, with a new id. */
export function withUndoStep(
  table: RoutingTable,
  newMember: (name: string, dedicated: boolean) => Member,
): RoutingTable {
  const { undo } = table;
  if (!undo || !isUndoDue(table)) return table;
  const free = { ...table, undo: undefined };
  const [wanted, present] = [namesOf(undo.partitions), namesOf(table.partitions)];
  const missing = undo.partitions.filter(({ name }) => !present.includes(name));
  const surplus = present.filter((name) => !wanted.includes(name));
  if (missing.length > 0) {
    const members = missing.map(({ name, dedicated = false }) => newMember(name, dedicated));
    return { ...withAdded(free, members), undo };
  }
  if (surplus.length > 0) return { ...withRemoved(free, surplus), undo };
  const idsNow = new Map(undo.partitions.map(({ id, name }) => [id, memberNamed(table, name).id]));
  const pinned = withPins(
    free,
    undo.pins.map(([key, id]) => [key, idsNow.get(id) as string]),
  );
  return pinned.move ? { ...pinned, undo } : pinned;
}

function namesOf(members: readonly Member[]): string[] {
  return members.map(({ name }) => name);
}
