/** Which of a comparison's variants is best: the one that finishes its work soonest. */
import type { Comparison, Variant } from '../sim/study/compare.js';
import { estimate } from '../sim/study/statistics.js';
import { isSound, labelOf, virtualTimesOf } from './tables.js';

export interface Best {
  /** Undefined if the runs single out none. */
  readonly variant: Variant | undefined;
  readonly text: string;
}

export function bestOf({ variants, seeds }: Comparison): Best {
  const [first, ...others] = variants.filter(isSound).sort((a, b) => a.virtualSeconds.mean - b.virtualSeconds.mean);
  if (!first) {
    const text =
      'No variant finished every run without a failure, so none is best. The table marks the highest rates and the lowest waits.';
    return { variant: undefined, text };
  }
  const time = virtualTimesOf(variants)(first.virtualSeconds.mean);
  const unsound = variants.length - others.length - 1;
  const leftOut =
    unsound > 0 ? ` Left out, for a run that failed or did not finish: ${unsound} of ${variants.length}.` : '';
  const level = others.filter((other) => !isSlower(other, first));
  if (level.length > 0 && level.length === others.length)
    return {
      variant: undefined,
      text: `No variant is best: the runs show no difference in the time to finish.${leftOut}`,
    };
  const ties = level.length > 0 ? ` The runs do not tell it from ${level.map(labelOf).join('; ')}.` : '';
  const chance = seeds.length === 1 ? ' With one seed, that may be chance.' : '';
  return {
    variant: first,
    text: `Best: ${labelOf(first)}, which finishes soonest, in ${time}.${ties}${chance}${leftOut}`,
  };
}

/** Seed by seed, as the table's differences are. */
function isSlower({ runs }: Variant, than: Variant): boolean {
  const { mean, margin } = estimate(runs.map((run, i) => run.virtualSeconds - (than.runs[i]?.virtualSeconds ?? 0)));
  return mean > (margin ?? 0);
}
