/** Collects a report from every partition of a net and of its linked nets, and tells whether all are idle (S13). */

import { unlessDown } from '../../net/errors.js';
import type { Report, Status } from '../../partition/requests/requests.js';
import { holdersOf, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Backend, Deployment } from '../../runtime/backend.js';
import type { Backlog } from '../../runtime/put-queue.js';

export interface PartitionReport {
  readonly table: RoutingTable;
  readonly member: Member;
  /** It has been removed. Its archives and its firings still count. */
  readonly retired: boolean;
  /** Undefined if the partition did not answer. */
  readonly report: Report | undefined;
}

/** Being asked makes a partition correct its peers' stale copies. So even a net at rest needs a few rounds until its links are empty. */
const MAX_ROUNDS = 6;

export interface Census {
  readonly partitions: readonly PartitionReport[];
  readonly status: Status;
  /** Given if the store queues puts. */
  readonly backlog?: Backlog;
}

export async function takeCensus(backend: Backend, deployment: Deployment): Promise<Census> {
  // The queue is counted first. A put that has left it by then is in some partition's report.
  const backlog = await backend.puts?.backlog(deployment.table.net);
  const { partitions, status } = await askUntilSettled(backend, deployment);
  return { partitions, status: status === 'finished' && backlog?.waiting ? 'running' : status, backlog };
}

/**
 * One round of reports is not a consistent cut: a token can pass from a partition not yet asked to one already asked.
 * But if a second round finds every partition unchanged, then all were idle at the same time, between the two.
 */
async function askUntilSettled(backend: Backend, deployment: Deployment): Promise<Census> {
  let before: PartitionReport[] | undefined;
  for (let round = 1; ; round++) {
    const partitions = await collectReports(backend, deployment);
    if (!allIdle(partitions)) return { partitions, status: 'running' };
    const isUnchanged = partitions.length === 1 || JSON.stringify(partitions) === JSON.stringify(before);
    if (isUnchanged && allDelivered(partitions))
      return { partitions, status: partitions.some(({ report }) => report?.status === 'stuck') ? 'stuck' : 'finished' };
    if (round === MAX_ROUNDS) return { partitions, status: 'running' };
    before = partitions;
  }
}

async function collectReports(backend: Backend, start: Deployment): Promise<PartitionReport[]> {
  const collected: PartitionReport[] = [];
  const nets = new Set([start.table.net]);
  for (const net of nets) {
    const table = (net === start.table.net ? start : await backend.registry.deployment(net))?.table;
    if (!table) continue;
    const reportOf = async (member: Member): Promise<PartitionReport> => {
      const retired = table.retired.includes(member);
      // This report may be stale, but a parcel sent to the partition since then shows in the sender's count.
      const lastReport = retired ? (await backend.registry.remains(member.id))?.report : undefined;
      return {
        table,
        member,
        retired,
        report: lastReport ?? (await unlessDown(backend.requests.ask(member, { is: 'report' }))),
      };
    };
    for (const each of await Promise.all([...holdersOf(table), ...table.retired].map(reportOf))) {
      collected.push(each);
      for (const link of each.report?.links ?? []) nets.add(link.net);
    }
  }
  return collected;
}

/** Whether no partition has work or an outdated layout, and all that was sent on each link has been received. */
function allIdle(partitions: readonly PartitionReport[]): boolean {
  const layoutEpochs = new Map(partitions.map(({ table }) => [table.net, table.epoch]));
  return partitions.every(({ table, retired, report }) => {
    if (table.move || !report || report.status === 'running') return false;
    return retired || report.routes.every(([net, layoutEpoch]) => layoutEpochs.get(net) === layoutEpoch);
  });
}

function allDelivered(partitions: readonly PartitionReport[]): boolean {
  return linksOf(partitions).every(({ from, to, out, back }) => {
    if (from.gone || to?.gone) return (back?.received ?? 0) === out.sent;
    return back?.received === out.sent && back.peerEpoch === from.epoch && back.serialSeen === out.serialSent;
  });
}

/** Tokens that wait in lanes, or have left one partition's log and not entered the next on links whose ends both answered. */
export function inTransit(partitions: readonly PartitionReport[]): number {
  return linksOf(partitions).reduce(
    (sum, { out, back }) => sum + (back ? Math.max(0, out.tokensSent - back.tokensReceived) : 0),
    partitions.reduce((sum, { report }) => sum + (report?.aside ?? 0), 0),
  );
}

/** Each link as both ends report it: `out` is the view of `from`, and `back` that of its peer `to`. */
function linksOf(partitions: readonly PartitionReport[]) {
  const reports = new Map(partitions.flatMap(({ report }) => (report ? [[report.id, report]] : [])));
  return [...reports.values()].flatMap((from) =>
    from.links.map((out) => {
      const to = reports.get(out.peer);
      return { from, to, out, back: to?.links.find(({ peer }) => peer === from.id) };
    }),
  );
}
