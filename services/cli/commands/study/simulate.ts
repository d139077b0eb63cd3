import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { comparisonPage, simulationPage } from '../../../../libs/draw/report.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import type { BuiltScenario } from '../../../../libs/net/scenarios/build.js';
import { jsonOrText } from '../../../../libs/net/tokens/json.js';
import { combinationsOf, compareScenarios } from '../../../../libs/sim/study/compare.js';
import { type SimulateOptions, type Simulation, simulateScenario } from '../../../../libs/sim/study/simulate.js';
import { EXIT, exitStatusOf, stopSignal } from '../../../command/exit.js';
import { outputTo } from '../../../command/files.js';
import { assignments, type LimitFlags, limitsFrom, type NetFlags } from '../../../command/flags.js';
import { NetFile } from '../../../command/load-net.js';
import { Progress } from '../../../command/progress.js';
import { figure } from '../../../command/text.js';
import { describeComparison, describeSimulation } from './simulate-view.js';

interface SimulateFlags
  extends NetFlags,
    LimitFlags,
    Pick<SimulateOptions, 'seed' | 'for' | 'partitions' | 'faults' | 'maxFirings'> {
  readonly seeds?: number;
  readonly replay?: string;
  readonly from?: string;
  readonly token?: string;
  readonly keep?: readonly string[];
  readonly out?: string;
  readonly json?: boolean;
}

const YIELD_EVERY_MS = 100;

export async function simulate(file: string, given: SimulateFlags): Promise<void> {
  if (given.replay !== undefined) return (await import('./replay.js')).replay(file, given.replay, given);
  const save = given.out === undefined ? undefined : outputTo(given.out, file);
  const source = await NetFile.open(file);
  const flags = source.choose(given, true);
  const values = valuesOf(flags.set, source.paramsOf(flags));
  let adapt = (setting: BuiltScenario) => setting;
  const choices = combinationsOf(values).map((texts) => {
    const set = Object.entries(texts).map(([name, text]) => `${name}=${text}`);
    const varied = Object.entries(texts).filter(([name]) => values[name]?.length !== 1);
    return {
      params: Object.fromEntries(varied.map(([name, text]) => [name, jsonOrText(text)])),
      build: () => adapt(source.build({ ...flags, set })),
    };
  });
  // Every choice is built now, so that a wrong value is refused before the first run.
  let setting = choices.map(({ build }) => build())[0] as BuiltScenario;
  if (flags.from !== undefined) {
    adapt = await (await import('./simulate-from.js')).settingsFromNet({ ...flags, from: flags.from }, setting);
    setting = adapt(setting);
  } else if (flags.keep) throw new PetrimeshError('input', '--keep is for --from. Give that too, or leave it out.');

  const progress = new Progress();
  let nextYieldAt = 0;
  const options: SimulateOptions = {
    ...flags,
    limits: limitsFrom(flags),
    signal: stopSignal(),
    async onProgress({ firings, virtualSeconds }) {
      if (performance.now() < nextYieldAt) return;
      progress.show(`${figure(firings)} firings in ${figure(Math.round(virtualSeconds))} virtual seconds`, []);
      await yieldToEventLoop();
      nextYieldAt = performance.now() + YIELD_EVERY_MS;
    },
  };
  let runs: readonly Simulation[];
  if (choices.length === 1 && flags.seeds === undefined) {
    const run = await simulateScenario(setting, options).finally(() => progress.clear());
    console.log(flags.json ? JSON.stringify(run) : describeSimulation(run));
    save?.(await simulationPage(setting.model, run));
    runs = [run];
  } else {
    const comparison = await compareScenarios(choices, options).finally(() => progress.clear());
    runs = comparison.variants.flatMap((variant) => variant.runs);
    const violations = comparison.variants.flatMap(({ params, runs }) =>
      runs.flatMap(({ seed, violations }) => violations.map((violation) => ({ ...violation, params, seed }))),
    );
    console.log(flags.json ? JSON.stringify({ ...comparison, violations }) : describeComparison(comparison));
    save?.(await comparisonPage(setting.model, comparison));
  }
  if (!flags.json) console.error(save ? `\nThe report is in ${flags.out}` : '\nFor plots, add -o report.html');
  if (options.signal?.aborted) process.exitCode = exitStatusOf(options.signal.reason);
  else if (runs.some(({ violations, limit }) => violations.length > 0 || limit)) process.exitCode = EXIT.failed;
}

/** A name has several values if it is set several times, or to numbers or booleans with commas between. */
function valuesOf(set: NetFlags['set'], defaults: Readonly<Record<string, unknown>>): Record<string, string[]> {
  const values = new Map<string, string[]>();
  for (const [name, text] of assignments('--set', set)) {
    const parts = text.split(',').map((part) => part.trim());
    const isList =
      typeof defaults[name] !== 'string' &&
      parts.every((part) => ['number', 'boolean'].includes(typeof jsonOrText(part)));
    values.set(name, [...new Set([...(values.get(name) ?? []), ...(isList ? parts : [text])])]);
  }
  return Object.fromEntries(values);
}
