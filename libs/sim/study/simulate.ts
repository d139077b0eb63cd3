/** Runs a scenario in virtual time, on one partition or in the cluster simulator, and reports its figures. */
import { quoted } from '../../net/checks.js';
import { type Duration, milliseconds } from '../../net/duration.js';
import { PetrimeshError, refuse } from '../../net/errors.js';
import { type Limits, limitsWith } from '../../net/limits.js';
import type { Value } from '../../net/model.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { mockOf } from '../../net/scenarios/mocks.js';
import { fingerprint } from '../../net/scenarios/trace.js';
import type { Status } from '../../partition/requests/requests.js';
import { MAX_PARTITIONS } from '../../partition/routing/changes.js';
import { importedNets } from '../../partition/routing/imports.js';
import { runClustered } from './clustered.js';
import { type Figures, figuresOf } from './figures.js';
import { Recorder, type TimedViolation } from './recorder.js';
import { runSinglePartition } from './single-partition.js';
import { rounded } from './statistics.js';

export interface SimulateOptions {
  /** By default 1. */
  seed?: number;
  /** Virtual time. Without it the run ends when the net comes to rest. */
  for?: Duration;
  /** Runs it in the cluster simulator. */
  partitions?: number;
  /** Crashes, freezes and a failing store. Without `partitions` there are three. */
  faults?: boolean;
  /** By default 10,000,000. */
  maxFirings?: number;
  limits?: Partial<Limits>;
  /** Ends the run as a limit does. */
  signal?: AbortSignal;
  /** Called every few thousand steps. The run waits for a promise that it returns. */
  onProgress?(progress: { readonly firings: number; readonly virtualSeconds: number }): unknown;
}

export interface Simulation extends Figures {
  readonly net: string;
  readonly seed: number;
  readonly partitions: number;
  /** `running` if the time ran out, or a limit was met, before the net came to rest. */
  readonly status: Status;
  /** The limit that ended it, if one did. */
  readonly limit: string | null;
  readonly virtualSeconds: number;
  /** The first violation of each name, with the steps just before it. */
  readonly violations: readonly TimedViolation[];
  /** How many there were of each kind. */
  readonly faults?: Record<string, number>;
}

const FAULTY_PARTITIONS = 3;
/** A run is stopped as endless after this many firings with no time passing, and some more for each initial token. */
const MAX_FIRINGS_PER_INSTANT = 200_000;
const EXTRA_FIRINGS_PER_TOKEN = 50;

export async function simulateScenario(scenario: BuiltScenario, options: SimulateOptions = {}): Promise<Simulation> {
  const { model } = scenario;
  const {
    seed = 1,
    faults = false,
    partitions = faults ? FAULTY_PARTITIONS : undefined,
    maxFirings = 10_000_000,
  } = options;
  checkRange('seed', seed, 0, 2 ** 31 - 1);
  checkRange('partitions', partitions ?? 1, 1, MAX_PARTITIONS);
  checkRange('maxFirings', maxFirings, 1, Number.MAX_SAFE_INTEGER);
  if (importedNets(model).length > 0)
    refuse(`Net '${model.name}' imports from ${quoted(importedNets(model))}. Simulate them together, with compose().`);
  for (const transition of model.transitions) if (transition.effect) mockOf(scenario.mocks, transition);

  const recorder = new Recorder(
    scenario,
    partitions === undefined ? (value) => value : rememberedFingerprints(),
    partitions ?? 1,
  );
  const maxPerInstant = model.initial.reduce(
    (sum, { values }) => sum + values.length * EXTRA_FIRINGS_PER_TOKEN,
    MAX_FIRINGS_PER_INSTANT,
  );
  let limit = null as string | null;
  let instant = { at: 0, firings: 0 };
  const mayGoOn = async () => {
    const { at, firings } = recorder;
    if (at > instant.at) instant = { at, firings };
    await options.onProgress?.({ firings, virtualSeconds: at / 1000 });
    if (options.signal?.aborted) limit = 'It was interrupted.';
    else if (firings >= maxFirings)
      limit = `It met the limit of ${maxFirings.toLocaleString('en')} firings. Simulate a shorter time, or raise the limit.`;
    else if (firings - instant.firings > maxPerInstant)
      limit = 'The net fires without end while no time passes. Give a mock a `takes`, or put a token with `after`.';
    return limit === null;
  };
  const forMs = options.for === undefined ? Infinity : milliseconds(options.for);
  const run = { scenario, limits: limitsWith(options.limits), seed, forMs, maxFirings, recorder, mayGoOn };
  const { timeIsUp, ...result } = await (partitions === undefined
    ? runSinglePartition(run)
    : runClustered(run, partitions, faults));
  // A net whose timers are still to come has not stopped for good.
  const status = timeIsUp ? 'running' : result.status;
  const end = timeIsUp ? forMs : recorder.at;
  recorder.end(status, end);
  return {
    ...{ net: model.name, seed, partitions: partitions ?? 1, status, limit, virtualSeconds: rounded(end / 1000) },
    violations: [...recorder.violations.values()],
    ...(result.faults && { faults: result.faults }),
    ...figuresOf(model, recorder.measures, end, partitions ?? 1),
  };
}

function rememberedFingerprints(): (value: Value) => string {
  const known = new WeakMap<Value, string>();
  return (value) => known.get(value) ?? known.set(value, fingerprint(value)).get(value)!;
}

export function checkRange(name: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  throw new PetrimeshError('input', `${name} must be a whole number from ${min} to ${max}, not ${value}.`);
}
