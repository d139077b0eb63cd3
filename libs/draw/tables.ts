/** A simulation's figures as tables of text, for the terminal and for the page. */
import type { Comparison, Variant } from '../sim/study/compare.js';
import type { Simulation } from '../sim/study/simulate.js';
import type { Estimate } from '../sim/study/statistics.js';

/** The first column holds names, and the others figures. */
export interface Table {
  readonly head: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
  ['ms', 1],
] as const;

/** A number as text, with three significant digits below 1,000. */
export function amount(number: number | undefined): string {
  if (number === undefined) return '-';
  return number.toLocaleString(
    'en',
    Math.abs(number) < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** A duration as text, in a unit that suits its size. */
export function lapse(ms: number | undefined): string {
  if (!ms) return amount(ms);
  const [unit, size] = UNITS.find(([unit, size]) => Math.abs(ms) >= (unit === 's' ? 1 : 2) * size) ?? UNITS[4];
  return `${amount(ms / size)} ${unit}`;
}

const percent = (share: number | undefined) =>
  share === undefined ? '-' : `${amount(Math.round(share * 1000) / 10)}%`;
const own = <T>(record: Readonly<Record<string, T>>, name: string) =>
  Object.hasOwn(record, name) ? record[name] : undefined;

export function headline({ net, status, virtualSeconds, seed, partitions }: Simulation): string {
  const state = { finished: 'finished after', stuck: 'is stuck after', running: 'is still running after' }[status];
  const where = partitions > 1 ? `, ${partitions} partitions` : '';
  return `Net '${net}' ${state} ${virtualSeconds > 0 ? lapse(virtualSeconds * 1000) : '0 ms'} of virtual time (seed ${seed}${where}).`;
}

export function verdictOf({ bottleneck }: Simulation): string {
  return bottleneck
    ? `Bottleneck: ${bottleneck.text}`
    : 'No bottleneck: no resource that work waits for is in use half of the time.';
}

export function tablesOf(run: Simulation): Table[] {
  const transitions = Object.entries(run.firings).flatMap(([name, count]) => {
    const effect = own(run.effects, name);
    const outcomes = Object.entries(own(run.outcomes, name) ?? {}).map(([outcome, n]) => [
      `  ${outcome}`,
      amount(n),
      '',
      '',
      '',
    ]);
    return [
      [name, amount(count), amount(run.throughput[name]), amount(effect?.meanRunning), lapse(effect?.ms?.mean)],
      ...outcomes,
    ];
  });
  const places = Object.entries(run.places).map(([name, count]) => {
    const tokens = run.tokens[name];
    const wait = own(run.waiting, name);
    const waits = [wait?.mean, wait?.p50, wait?.p90, wait?.p99].map(lapse);
    return [name, ...[count, tokens?.mean, tokens?.max].map(amount), percent(own(run.utilisation, name)), ...waits];
  });
  return [
    { head: ['Transition', 'Firings', 'Per second', 'Running', 'Effect'], rows: transitions },
    { head: ['Place', 'At end', 'Mean', 'Most', 'Busy', 'Mean wait', 'p50', 'p90', 'p99'], rows: places },
    { head: ['Faults', ''], rows: Object.entries(run.faults ?? {}).map(([kind, count]) => [kind, amount(count)]) },
  ];
}

export function labelOf({ params }: Variant): string {
  return (
    Object.entries(params)
      .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
      .join(' ') || 'as set'
  );
}

export function comparisonHeadline({ net, seeds }: Comparison): string {
  return `Net '${net}': ${seeds.length > 1 ? `means over ${seeds.length} seeds, with 95% confidence intervals` : 'one seed'}.`;
}

export function comparisonTable({ variants }: Comparison): Table {
  const shown = (as: (number: number) => string, estimate: Estimate | undefined, sign = '') =>
    estimate
      ? `${estimate.mean > 0 ? sign : ''}${as(estimate.mean)}${estimate.margin === null ? '' : ` ± ${as(estimate.margin)}`}`
      : '-';
  const row = (name: string, of: (variant: Variant) => string) => [name, ...variants.map(of)];
  const change = (of: (variant: Variant) => string) =>
    variants.length > 1 ? [row('  against the first', (each) => (each.change ? of(each) : ''))] : [];
  const namesIn = (part: 'throughput' | 'waiting' | 'utilisation') => [
    ...new Set(
      variants.flatMap((variant) =>
        Object.entries(variant[part]).flatMap(([name, { mean }]) => (mean > 0 ? name : [])),
      ),
    ),
  ];
  const seconds = (number: number) => lapse(number * 1000);
  const rows = [
    row('Virtual time', ({ virtualSeconds }) => shown(seconds, virtualSeconds)),
    ...change(({ change }) => shown(seconds, change?.virtualSeconds, '+')),
    ...namesIn('throughput').flatMap((name) => [
      row(`${name} per second`, ({ throughput }) => shown(amount, own(throughput, name))),
      ...change(({ change }) => shown(amount, change?.throughput[name], '+')),
    ]),
    ...namesIn('waiting').flatMap((name) => [
      row(`Mean wait in ${name}`, ({ waiting }) => shown(lapse, own(waiting, name))),
      row('  p99', ({ waitingP99 }) => shown(lapse, own(waitingP99, name))),
    ]),
    ...namesIn('utilisation').map((name) =>
      row(`${name} busy`, ({ utilisation }) => shown(percent, own(utilisation, name))),
    ),
    row('Bottleneck', ({ bottleneck }) => bottleneck ?? 'none'),
  ];
  return { head: row('', labelOf), rows };
}

/** What went wrong in each run, a line for each. */
export function troublesOf({ variants }: Comparison): string[] {
  return variants.flatMap((variant) =>
    variant.runs.flatMap(({ seed, violations, limit }) =>
      [...violations.map(({ message }) => message), ...(limit ? [limit] : [])].map(
        (text) => `${labelOf(variant)}, seed ${seed}: ${text}`,
      ),
    ),
  );
}
