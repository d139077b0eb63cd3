/** A census as users see it. `Object.fromEntries` makes every name, `__proto__` too, an ordinary field. */
import type { Deployment } from '../driver/ports.js';
import type { PlaceCounts, Report, Status } from '../requests.js';
import type { Member } from '../routing.js';
import { type Census, inTransit } from './census.js';

type Counts = Record<string, number>;

export interface MarkingSummary {
  readonly status: Status;
  /** Tokens present in each place, over the partitions that answered. */
  readonly places: Counts;
  readonly partitions: Record<string, { readonly places: Counts }>;
  readonly inTransit: number;
  /** Partitions that did not answer. One of a linked net is given as `net/name`. */
  readonly missing: readonly string[];
  /** Whether keys are moving between partitions. */
  readonly moving: boolean;
  /** Finished firings since the net was first run on its store. */
  readonly firings: Counts;
  readonly running: number;
  readonly incidents: number;
  /** From the first firing to the last, of the workers that run now. */
  readonly seconds: number;
}

export function summarise({ table, places }: Deployment, { partitions, status }: Census): MarkingSummary {
  const own = partitions.flatMap(({ table: { net }, member, retired, report }) =>
    net === table.net && report ? [{ member, retired, report }] : [],
  );
  const live = own.filter(({ retired }) => !retired);
  const reports = own.map(({ report }) => report);
  const countIn = (some: readonly Report[], place: string) => sum(some, (report) => total(countsOf(report, place)));
  const countsIn = (some: readonly Report[]) =>
    Object.fromEntries(places.flatMap(({ id, name, external }) => (external ? [] : [[name, countIn(some, id)]])));
  const everyone = partitions.flatMap(({ report }) => report ?? []);
  const firings = new Map<string, number>();
  for (const [name, count] of reports.flatMap((report) => report.firings)) {
    firings.set(name, (firings.get(name) ?? 0) + count);
  }
  const times = live.flatMap(({ report }) => report.firedBetween ?? []);
  return {
    status,
    // Another net's partitions may hold this net's tokens on loan.
    places: countsIn(everyone),
    partitions: Object.fromEntries(live.map(({ member, report }) => [member.name, { places: countsIn([report]) }])),
    inTransit: inTransit(partitions),
    missing: partitions.flatMap(({ table: { net }, member, report }) =>
      report ? [] : net === table.net ? member.name : `${net}/${member.name}`,
    ),
    moving: table.move !== null,
    firings: Object.fromEntries(firings),
    running: sum(reports, (report) => report.running),
    incidents: sum(reports, (report) => report.incidents),
    seconds: times.length > 0 ? Math.round((Math.max(...times) - Math.min(...times)) * 1000) / 1e6 : 0,
  };
}

/** Only a borrower knows what it holds, so `lent` is what the others report. */
export function detail({ places }: Deployment, { partitions }: Census, member: Member, report: Report) {
  const loans = partitions.flatMap((other) => other.report?.borrowed ?? []).filter(([, owner]) => owner === member.id);
  const lent = (place: string) => sum(loans, ([id, , count]) => (id === place ? count : 0));
  return Object.fromEntries(places.map(({ id, name }) => [name, { ...countsOf(report, id), lent: lent(id) }]));
}

function countsOf(report: Report, place: string): PlaceCounts {
  return report.places.find(([id]) => id === place)?.[1] ?? { available: 0, delayed: 0, locked: 0, archived: 0 };
}

function total({ available, delayed, locked, archived }: PlaceCounts): number {
  return available + delayed + locked + archived;
}

function sum<T>(items: readonly T[], of: (item: T) => number): number {
  return items.reduce((subtotal, item) => subtotal + of(item), 0);
}
