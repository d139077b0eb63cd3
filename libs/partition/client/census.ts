/** Asks every partition of a net, and of the nets that it is linked to, and tells whether all have come to rest (S13). */
import type { Report, Status } from '../requests.js';
import type { Member } from '../routing.js';
import { type Deployment, type Mesh, unlessDown } from './mesh.js';

export interface Counted {
  readonly net: string;
  readonly member: Member;
  readonly routingEpoch: number;
  /** Undefined if the partition did not answer. */
  readonly report: Report | undefined;
}

export interface Census {
  readonly partitions: readonly Counted[];
  readonly status: Status;
}

/**
 * One round is not a consistent cut: a token can pass from a partition not yet asked to one already asked. But if a
 * second round finds every partition just as it was, then all were at rest together between the two.
 */
export async function takeCensus(mesh: Mesh, deployment: Deployment): Promise<Census> {
  const first = await round(mesh, deployment);
  if (!isAtRest(first)) return { partitions: first, status: 'running' };
  const second = first.length > 1 ? await round(mesh, deployment) : first;
  if (JSON.stringify(first) !== JSON.stringify(second)) return { partitions: second, status: 'running' };
  const stuck = second.some(({ report }) => report?.status === 'stuck');
  return { partitions: second, status: stuck ? 'stuck' : 'finished' };
}

async function round(mesh: Mesh, start: Deployment): Promise<Counted[]> {
  const counted: Counted[] = [];
  const nets = new Set([start.table.net]);
  for (const net of nets) {
    const deployment = net === start.table.net ? start : await mesh.deployment(net);
    if (!deployment) continue;
    const { partitions, epoch } = deployment.table;
    const reports = await Promise.all(partitions.map((member) => unlessDown(mesh.ask(member, { is: 'report' }))));
    for (const [i, member] of partitions.entries()) {
      counted.push({ net, member, routingEpoch: epoch, report: reports[i] });
      for (const link of reports[i]?.links ?? []) nets.add(link.net);
    }
  }
  return counted;
}

function isAtRest(partitions: readonly Counted[]): boolean {
  const idle = partitions.every(
    ({ report, routingEpoch }) => report && report.status !== 'running' && report.routingEpoch === routingEpoch,
  );
  return (
    idle &&
    linksOf(partitions).every(
      ({ from, out, back }) =>
        back?.received === out.sent && back.peerEpoch === from.epoch && back.serialSeen === out.serialSent,
    )
  );
}

/** Tokens that have left one partition's log and not entered the next, on links whose ends both answered. */
export function inTransit(partitions: readonly Counted[]): number {
  return linksOf(partitions).reduce(
    (sum, { out, back }) => sum + (back ? Math.max(0, out.tokensSent - back.tokensReceived) : 0),
    0,
  );
}

function linksOf(partitions: readonly Counted[]) {
  const reports = new Map(partitions.flatMap(({ report }) => (report ? [[report.id, report]] : [])));
  return [...reports.values()].flatMap((from) =>
    from.links.map((out) => ({ from, out, back: reports.get(out.peer)?.links.find(({ peer }) => peer === from.id) })),
  );
}
