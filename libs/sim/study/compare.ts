/** Simulates a scenario with several choices of parameters, each over the same seeds. */
import { PetrimeshError } from '../../net/errors.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { checkRange, type SimulateOptions, type Simulation, simulateScenario } from './simulate.js';
import { type Estimate, estimate } from './statistics.js';

type Estimates = Record<string, Estimate>;

export interface Variant {
  readonly params: Readonly<Record<string, unknown>>;
  readonly virtualSeconds: Estimate;
  readonly throughput: Estimates;
  /** By place: the mean wait in milliseconds, and the 99th percentile. */
  readonly waiting: Estimates;
  readonly waitingP99: Estimates;
  readonly utilisation: Estimates;
  /** The difference from the first variant, taken seed by seed. Null for the first. */
  readonly change: { readonly virtualSeconds: Estimate; readonly throughput: Estimates } | null;
  /** The one that most runs named. */
  readonly bottleneck: string | null;
  readonly runs: readonly Simulation[];
}

export interface Comparison {
  readonly net: string;
  readonly seeds: readonly number[];
  readonly variants: readonly Variant[];
}

export interface CompareOptions extends SimulateOptions {
  /** How many, from `seed` on. By default 5. */
  seeds?: number;
}

const MAX_VARIANTS = 64;
const MAX_SEEDS = 1000;

/** Every combination of the values. */
export function combinationsOf<T>(values: Readonly<Record<string, readonly T[]>>): Record<string, T>[] {
  const lists = Object.entries(values);
  const count = lists.reduce((product, [, list]) => product * (Array.isArray(list) ? list.length : 0), 1);
  if (count < 1 || count > MAX_VARIANTS) {
    throw new PetrimeshError(
      'input',
      `There are ${count} combinations of values. Give lists that make 1 to ${MAX_VARIANTS}.`,
    );
  }
  let combinations: Record<string, T>[] = [{}];
  for (const [name, list] of lists)
    combinations = combinations.flatMap((some) => list.map((value) => ({ ...some, [name]: value })));
  return combinations;
}

/** `build` is called afresh for each run, since a scenario's closures may keep state. */
export async function compareScenarios(
  choices: readonly { readonly params: Variant['params']; build(): BuiltScenario }[],
  { seeds: count = 5, ...options }: CompareOptions = {},
): Promise<Comparison> {
  checkRange('seeds', count, 1, MAX_SEEDS);
  const seeds = Array.from({ length: count }, (_, i) => (options.seed ?? 1) + i);
  const variants: Variant[] = [];
  for (const { params, build } of choices) {
    const runs: Simulation[] = [];
    for (const seed of seeds) runs.push(await simulateScenario(build(), { ...options, seed }));
    options.signal?.throwIfAborted();
    variants.push(variantOf(params, runs, variants[0]?.runs));
  }
  return { net: variants[0]!.runs[0]!.net, seeds, variants };
}

function variantOf(
  params: Variant['params'],
  runs: readonly Simulation[],
  base: readonly Simulation[] | undefined,
): Variant {
  const each = <T>(
    part: (run: Simulation) => Record<string, T>,
    of: (item: T, name: string, run: number) => number,
  ): Estimates => {
    const names = new Set(runs.flatMap((run) => Object.keys(part(run))));
    const samplesOf = (name: string) =>
      runs.flatMap((run, i) => (Object.hasOwn(part(run), name) ? of(part(run)[name]!, name, i) : []));
    return Object.fromEntries(Array.from(names, (name) => [name, estimate(samplesOf(name))]));
  };
  const named = runs.map(({ bottleneck }) => bottleneck?.name ?? null);
  const times = (name: string | null) => named.filter((other) => other === name).length;
  return {
    params,
    virtualSeconds: estimate(runs.map(({ virtualSeconds }) => virtualSeconds)),
    throughput: each((run) => run.throughput, Number),
    waiting: each(
      (run) => run.waiting,
      ({ mean }) => mean,
    ),
    waitingP99: each(
      (run) => run.waiting,
      ({ p99 }) => p99,
    ),
    utilisation: each((run) => run.utilisation, Number),
    change: base
      ? {
          virtualSeconds: estimate(runs.map((run, i) => run.virtualSeconds - base[i]!.virtualSeconds)),
          throughput: each(
            (run) => run.throughput,
            (rate, name, i) => rate - (base[i]!.throughput[name] ?? 0),
          ),
        }
      : null,
    bottleneck: named.reduce((a, b) => (times(b) > times(a) ? b : a)),
    runs,
  };
}
