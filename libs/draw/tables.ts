/** A simulation's figures as tables of text, for the terminal and for the page. */
import type { Comparison, Variant } from '../sim/study/compare.js';
import type { Simulation } from '../sim/study/simulate.js';
import type { Estimate } from '../sim/study/statistics.js';

/** The first column holds names, and the others figures. */
export interface Table {
  readonly head: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** By row: the columns that stand out, and the word for how. */
  readonly marks?: readonly (Mark | undefined)[];
}

export interface Mark {
  readonly word: string;
  readonly columns: readonly number[];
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

/** Writes durations that are read together in one unit: that of the longest, unless the shortest would vanish in it. */
export function lapsesLike(all: readonly (number | undefined)[]): (ms: number | undefined) => string {
  const sizes = all.flatMap((ms) => (ms ? Math.abs(ms) : []));
  const suits = ([unit, size]: (typeof UNITS)[number]) =>
    Math.max(...sizes) >= (unit === 's' ? 1 : 2) * size && Math.min(...sizes) >= size / (unit === 's' ? 100 : 10);
  const [unit, size] = UNITS.find(suits) ?? UNITS[4];
  return (ms) => (ms === undefined ? amount(ms) : `${amount(ms / size)} ${unit}`);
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

/** With `oneUnit` all waits share a unit, and so do all effects. That makes wider columns than a terminal has room for. */
export function tablesOf(run: Simulation, oneUnit = false): Table[] {
  const effectTime = oneUnit ? lapsesLike(Object.values(run.effects).map(({ ms }) => ms?.mean)) : lapse;
  const waitTime = oneUnit ? lapsesLike(Object.values(run.waiting).flatMap(({ mean, p99 }) => [mean, p99])) : lapse;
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
      [name, amount(count), amount(run.throughput[name]), amount(effect?.meanRunning), effectTime(effect?.ms?.mean)],
      ...outcomes,
    ];
  });
  const places = Object.entries(run.places).map(([name, count]) => {
    const tokens = run.tokens[name];
    const wait = own(run.waiting, name);
    const waits = [wait?.mean, wait?.p50, wait?.p90, wait?.p99].map(waitTime);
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

type Figure = (variant: Variant) => Estimate | undefined;

export function comparisonTable({ variants }: Comparison): Table {
  const row = (name: string, of: Figure, as: (number: number) => string, word?: 'lowest' | 'highest') => ({
    cells: [name, ...variants.map((variant) => shown(as, of(variant)))],
    mark:
      word &&
      extremes(
        variants.map((variant) => of(variant)?.mean),
        word,
      ),
  });
  const change = (of: Figure, as: (number: number) => string) => {
    const cells = variants.map((variant) => (variant.change ? shown(as, of(variant), '+') : ''));
    return variants.length > 1 ? [{ cells: ['  against the first', ...cells], mark: undefined }] : [];
  };
  const namesIn = (part: 'throughput' | 'waiting' | 'utilisation') => [
    ...new Set(
      variants.flatMap((variant) =>
        Object.entries(variant[part]).flatMap(([name, { mean }]) => (mean > 0 ? name : [])),
      ),
    ),
  ];
  const seconds = virtualTimesOf(variants);
  const rows = [
    // A run that is stuck ends early, which is no merit.
    row(
      'Virtual time',
      ({ virtualSeconds }) => virtualSeconds,
      seconds,
      variants.every(isSound) ? 'lowest' : undefined,
    ),
    ...change(({ change }) => change?.virtualSeconds, seconds),
    ...namesIn('throughput').flatMap((name) => [
      row(`${name} per second`, ({ throughput }) => own(throughput, name), amount, 'highest'),
      ...change(({ change }) => change?.throughput[name], amount),
    ]),
    ...namesIn('waiting').flatMap((name) => {
      const mean: Figure = ({ waiting }) => own(waiting, name);
      const p99: Figure = ({ waitingP99 }) => own(waitingP99, name);
      const time = lapsesLike(variants.flatMap((variant) => [mean(variant)?.mean, p99(variant)?.mean]));
      return [row(`Mean wait in ${name}`, mean, time, 'lowest'), row('  p99', p99, time, 'lowest')];
    }),
    ...namesIn('utilisation').map((name) => row(`${name} busy`, ({ utilisation }) => own(utilisation, name), percent)),
    { cells: ['Bottleneck', ...variants.map(({ bottleneck }) => bottleneck ?? 'none')], mark: undefined },
  ];
  return {
    head: ['', ...variants.map(labelOf)],
    rows: rows.map(({ cells }) => cells),
    marks: rows.map(({ mark }) => mark),
  };
}

/** Writes seconds, in one unit for all the variants. */
export function virtualTimesOf(variants: readonly Variant[]): (seconds: number) => string {
  const time = lapsesLike(variants.map(({ virtualSeconds }) => virtualSeconds.mean * 1000));
  return (seconds) => time(seconds * 1000);
}

/** Whether every run of it finished, and broke no invariant. */
export function isSound({ runs }: Variant): boolean {
  return runs.every(({ status, violations }) => status === 'finished' && violations.length === 0);
}

function shown(as: (number: number) => string, estimate: Estimate | undefined, sign = ''): string {
  if (!estimate) return '-';
  return `${estimate.mean > 0 ? sign : ''}${as(estimate.mean)}${estimate.margin === null ? '' : ` ± ${as(estimate.margin)}`}`;
}

/** Nothing stands out where all are equal. */
function extremes(means: readonly (number | undefined)[], word: 'lowest' | 'highest'): Mark | undefined {
  const known = means.filter((mean) => mean !== undefined);
  const extreme = word === 'lowest' ? Math.min(...known) : Math.max(...known);
  const columns = means.flatMap((mean, i) => (mean === extreme ? i + 1 : []));
  return columns.length < known.length ? { word, columns } : undefined;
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
