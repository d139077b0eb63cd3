/** The uses of a disk place that would need all its tokens in memory. */
import { isComputed } from '../arcs.js';
import { refuse } from '../errors.js';
import type { ArcModel, TransitionModel } from '../model.js';
import { describeArc } from './joins.js';

export function checkDiskArcs(transition: TransitionModel): void {
  for (const arc of transition.arcs) {
    const problem = arc.place.disk && problemWith(transition, arc);
    if (!problem) continue;
    const where = describeArc(transition.name, arc, arc.place.ownName);
    refuse(`${where}: the place is on disk, and ${problem.cause}. ${problem.remedy}, or remove disk from the place.`);
  }
}

function problemWith({ steps, key }: TransitionModel, arc: ArcModel): { cause: string; remedy: string } | undefined {
  const later = steps.slice(steps.indexOf(arc) + 1);
  const laterArcs = later.filter((step) => step.kind !== 'guard');
  const namesKey = [...arc.joins, ...arc.constants].some(({ field }) => field === arc.place.key);
  if (arc.slot > 0 && arc.slot === key?.slot && !namesKey) {
    return {
      cause: "this arc would have to try every key's tokens for each token of the arcs before it",
      remedy: 'Write this arc first',
    };
  }
  const isJoinedOn = laterArcs.some(({ joins }) => joins.some(({ source }) => source.slot === arc.slot));
  if (arc.slot > 0 && isJoinedOn && arc.joins.length + arc.constants.length === 0) {
    return {
      cause: 'a later arc joins on this one, which joins on nothing, so each search would try all its tokens',
      remedy: 'Write this arc first, narrow it with on',
    };
  }
  const choosesAmong = (step: (typeof later)[number]) =>
    step.kind === 'guard' || (step.slot >= 0 && (step.place === arc.place || isComputed(step)));
  if (arc.count && arc.count.kind !== 'keys' && later.some(choosesAmong)) {
    return {
      cause:
        'a guard, a computed count or another arc on the place follows this count, so every subset of its tokens might have to be tried',
      remedy: 'Write this arc after those',
    };
  }
  return undefined;
}
