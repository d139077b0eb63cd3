/** A net's stored format, and raising it once every partition's worker can read the new one. */
import { quoted } from '../../net/checks.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import { withFormat } from '../../partition/routing/changes.js';
import { FIRST_FORMAT, LATEST_FORMAT } from '../../partition/stored/records.js';
import { formatOf, holdersOf, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import { deploymentOf } from '../../runtime/deployment.js';

export interface FormatView {
  readonly format: number;
  /** The latest that this release knows. */
  readonly latest: number;
  /** `reads` is the latest format that the partition's worker can read, or null if it does not answer. */
  readonly partitions: readonly { readonly name: string; readonly reads: number | null }[];
}

export async function showFormat(backend: Backend, net: string): Promise<FormatView> {
  return viewOf(backend, (await deploymentOf(backend, net)).table);
}

export async function raiseFormat(backend: Backend, net: string): Promise<FormatView> {
  const { table } = await deploymentOf(backend, net);
  const view = await viewOf(backend, table);
  if (view.format >= LATEST_FORMAT) return view;
  const named = (test: (reads: number | null) => boolean) =>
    view.partitions.filter(({ reads }) => test(reads)).map(({ name }) => name);
  const old = named((reads) => reads !== null && reads < LATEST_FORMAT);
  const down = named((reads) => reads === null);
  if (old.length > 0)
    throw new PetrimeshError(
      'conflict',
      `The workers of ${quoted(old)} cannot read format ${LATEST_FORMAT}. Nothing was changed. Upgrade them first.`,
    );
  if (down.length > 0)
    throw new PetrimeshError(
      'unavailable',
      `Partitions ${quoted(down)} do not answer, so their release is unknown. Nothing was changed. Start their workers.`,
    );
  return {
    ...view,
    format: formatOf(await backend.registry.change(net, (now) => withFormat(now, LATEST_FORMAT, table))),
  };
}

async function viewOf(backend: Backend, table: RoutingTable): Promise<FormatView> {
  const partitions = holdersOf(table).map(async (member) => {
    const presence = await unlessDown(backend.requests.presence(member));
    return { name: member.name, reads: presence ? (presence.reads ?? FIRST_FORMAT) : null };
  });
  return { format: formatOf(table), latest: LATEST_FORMAT, partitions: await Promise.all(partitions) };
}
