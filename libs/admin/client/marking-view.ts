/** A census as users see it. `Object.fromEntries` makes every name, `__proto__` too, an ordinary field. */
import { nameInId, netInId, withoutVersion } from '../../net/compile/compile.js';
import type { PlaceCounts, Report, Status } from '../../partition/requests/requests.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Deployment } from '../../runtime/backend.js';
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
  /** On PostgreSQL: calls of `petrimesh.put` that the net has yet to take, and tokens that it has ever rejected. */
  readonly sqlPuts?: { readonly waiting: number; readonly rejected: number };
}

/** A place as users know it. During a rolling migration its tokens are under two ids, by each worker's code. */
export interface ShownPlace {
  readonly name: string;
  readonly ids: readonly string[];
  readonly archive: boolean;
  readonly external: boolean;
}

/** The deployment's places, and those that only some workers' code has and that hold tokens. */
export function placesShown({ table, places }: Deployment, { partitions }: Census): ShownPlace[] {
  const shown = new Map(
    places.map(({ id, name, archive, external }) => [withoutVersion(id), { name, ids: [id], archive, external }]),
  );
  const imported = new Set(places.flatMap(({ id, external }) => (external ? netInId(id) : [])));
  for (const [id, counts] of partitions.flatMap(
    (each) => (each.table.net === table.net && each.report?.places) || [],
  )) {
    const known = shown.get(withoutVersion(id));
    if (known && !known.ids.includes(id)) known.ids.push(id);
    if (known || total(counts) === 0 || imported.has(netInId(id))) continue;
    const isTaken = [...shown.values()].some(({ name }) => name === nameInId(id));
    const name = isTaken ? `${netInId(id)}.${nameInId(id)}` : nameInId(id);
    shown.set(withoutVersion(id), { name, ids: [id], archive: counts.archived > 0, external: false });
  }
  return [...shown.values()];
}

export function summarise(deployment: Deployment, census: Census): MarkingSummary {
  const { table } = deployment;
  const { partitions, status } = census;
  const places = placesShown(deployment, census);
  const own = partitions.flatMap(({ table: { net }, member, retired, report }) =>
    net === table.net && report ? [{ member, retired, report }] : [],
  );
  const live = own.filter(({ retired }) => !retired);
  const reports = own.map(({ report }) => report);
  const countIn = (some: readonly Report[], place: ShownPlace) => sum(some, (report) => total(countsOf(report, place)));
  const countsIn = (some: readonly Report[]) =>
    Object.fromEntries(places.flatMap((place) => (place.external ? [] : [[place.name, countIn(some, place)]])));
  const everyone = partitions.flatMap(({ report }) => report ?? []);
  const firings = new Map<string, number>();
  for (const [name, count] of reports.flatMap((report) => report.firings)) {
    firings.set(name, (firings.get(name) ?? 0) + count);
  }
  const times = live.flatMap(({ report }) => report.firedBetween ?? []);
  return {
    status,
    ...(census.backlog && { sqlPuts: { waiting: census.backlog.waiting, rejected: census.backlog.rejected } }),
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

/**
 * One partition's counts by place and state. Only a borrower knows what it holds, so `lent` adds up the others'
 * reports.
 */
export function detail(deployment: Deployment, census: Census, member: Member, report: Report) {
  const loans = census.partitions
    .flatMap((other) => other.report?.borrowed ?? [])
    .filter(([, owner]) => owner === member.id);
  const lent = ({ ids }: ShownPlace) => sum(loans, ([id, , count]) => (ids.includes(id) ? count : 0));
  return Object.fromEntries(
    placesShown(deployment, census).map((place) => [place.name, { ...countsOf(report, place), lent: lent(place) }]),
  );
}

export function countsOf(report: Report, { ids }: ShownPlace): PlaceCounts {
  // A worker has two versions of a disk place while it migrates that.
  const versions = report.places.flatMap(([id, counts]) => (ids.includes(id) ? counts : []));
  const count = (state: keyof PlaceCounts) => sum(versions, (counts) => counts[state]);
  return {
    available: count('available'),
    delayed: count('delayed'),
    locked: count('locked'),
    archived: count('archived'),
  };
}

function total({ available, delayed, locked, archived }: PlaceCounts): number {
  return available + delayed + locked + archived;
}

function sum<T>(items: readonly T[], of: (item: T) => number): number {
  return items.reduce((subtotal, item) => subtotal + of(item), 0);
}
