/** One partition in virtual time, with no store: only delays and effects take any time. */

import { finish } from '../../engine/slices.js';
import { Timers } from '../../engine/timers.js';
import { drawResult, mockOf } from '../../net/scenarios/mocks.js';
import { Partition } from '../../partition/partition.js';
import { Replica } from '../../partition/replica.js';
import type { Happening } from '../../partition/state/ledger.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { firstTable } from '../../partition/stored/routing-table.js';
import { Random } from '../random.js';
import { START_TIME } from '../virtual-time.js';
import type { RunOptions, RunResult } from './run.js';

const STEP_BUDGET = 256;
const WORK_BETWEEN_PAUSES = 4096;

export async function runSinglePartition({
  scenario,
  limits,
  seed,
  forMs,
  maxFirings,
  recorder,
  mayGoOn,
}: RunOptions): Promise<RunResult> {
  const { model } = scenario;
  const mocks = model.transitions.map((transition) => transition.effect && mockOf(scenario.mocks, transition));
  // Two generators, so that compared runs draw the same mock results however often their outputs call `random`.
  const forOutputs = new Random(seed);
  const forMocks = new Random(~seed);
  const self = { name: 'p1', id: 'sim' };
  const effects = new Timers();
  let now = START_TIME;
  const observer = (happening: Happening) => void recorder.follow(happening, now - START_TIME, now);
  const options = { model, table: firstTable(model.name, [self]), self, limits, random: forOutputs.next, observer };
  const partition = finish(
    Partition.recover(options, finish(Replica.build(options, new DurableState(), now)), now, false),
  );
  const hasTimersAtRest = forMs === Infinity && model.places.some(({ background }) => background);

  for (let steps = 0, pauseAt = 0; ; steps++) {
    const budget = Math.max(1, Math.min(STEP_BUDGET, maxFirings - recorder.firings));
    for (const firing of partition.step(now, budget).launches) {
      if (!partition.launch(firing, now)) continue;
      const { result, ms } = drawResult(mocks[firing.transition.index]!, firing.binding, forMocks.next);
      effects.at(now + ms, () => partition.finish(firing, result, now));
    }
    if (steps + recorder.firings >= pauseAt || recorder.firings >= maxFirings) {
      if (!(await mayGoOn())) return { status: 'running', timeIsUp: false };
      pauseAt = steps + recorder.firings + WORK_BETWEEN_PAUSES;
    }
    if (partition.busy) continue;
    const idle = partition.isIdle;
    // First, since it searches for bindings that back pressure holds, and so may set a batch's timer.
    const isOver = idle && (hasTimersAtRest || partition.nextWake === Infinity) && partition.status() !== 'running';
    // With no firing running, any timer left in `effects` is for an effect that timed out or was cancelled.
    const next = Math.min(partition.nextWake, idle ? Infinity : effects.next);
    if (next === Infinity || isOver) {
      return { status: partition.status(), timeIsUp: false };
    }
    if (next > START_TIME + forMs) return { status: 'running', timeIsUp: true };
    now = Math.max(now, next);
    effects.advance(now);
  }
}
