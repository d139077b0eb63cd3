import { firingStep, type Step, showPuts } from '../../net/scenarios/trace.js';
import { Choice } from './choices.js';
import type { NetSpace } from './net-space.js';
import type { Move } from './rules.js';

/** A step out of the loaded state, for a trace. */
export function describeMove(
  move: Move,
  { choices, rules, atoms }: Pick<NetSpace, 'choices' | 'rules' | 'atoms'>,
): Step {
  if (!(move instanceof Choice)) {
    const { from, to, tokens } = move.shares[0]!;
    return { is: 'deliver', text: `a put from ${from} reaches ${to}`, puts: showPuts(tokens) };
  }
  const { match, firing, ending } = move;
  const { adds, outcome, placings, waits, shares = [] } = choices.changeOf(move);
  const late = shares.filter((share) => share.tested || rules.transitOf(share)).flatMap(({ tokens }) => tokens);
  const puts = placings?.map((put) => {
    const isLate = late.length > 0 && late.includes(atoms.token(put.place, put.value, put.delayMs));
    return `${showPuts([put])}${isLate ? ', in transit' : ''}`;
  });
  const resumed = match.transition.resumes && choices.tries.resumedBy(match);
  const { transition, binding } = resumed?.match ?? match;
  const shown = firingStep(
    firing ? 'finish' : transition.effect ? 'start' : 'fire',
    transition,
    binding,
    ending?.result,
  );
  const attempt = (resumed ?? firing)?.progress?.attempt ?? 1;
  const text =
    waits && !firing ? `${transition.name} has to wait` : `${shown.text}${waits ? ', and will try again' : ''}`;
  return {
    ...shown,
    text: attempt > 1 ? `${text} (try ${attempt})` : text,
    ...(outcome !== undefined && { outcome }),
    ...(puts && (puts.length > 0 || !adds) && { puts }),
    ...(adds?.is === 'incident' && { incident: adds.cause }),
  };
}
