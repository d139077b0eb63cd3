/** An invariant that says what it counts, so that it can be proved from the arcs as well as tested in each state. */
import { bindsTokens, givesKey } from '../arcs.js';
import { checkCount, checkOptions, isKind } from '../checks.js';
import { refuse } from '../errors.js';
import type { Value } from '../model.js';
import type { Place } from '../place.js';
import type { ArcDefinition, Binding, TransitionDefinition } from '../transition.js';
import type { Transition } from '../transition-types.js';
import type { MarkingView } from './scenario.js';

export interface Bound {
  readonly limit: number;
  readonly counted: Place<unknown> | Transition;
  readonly eachKey: boolean;
}

// A registered symbol, since the net's file and the command may each have loaded their own copy of this module.
const BOUND = Symbol.for('petrimesh.bound');

/** An invariant: the transition has at most `limit` running firings, or the place at most `limit` tokens that are not locked. */
export function atMost(
  limit: number,
  counted: Place<unknown> | Transition,
  options: { each?: 'key' } = {},
): (marking: MarkingView) => boolean {
  checkCount('atMost()', 'the limit', limit, 0);
  checkOptions('atMost()', options, ['each']);
  if (options.each !== undefined && options.each !== 'key')
    refuse("atMost(): write { each: 'key' }, or leave it out to count over the whole net.");
  const { list, keyOf } = isKind(counted, 'place')
    ? tokensOf(counted as Place<unknown>)
    : firingsOf(counted as Transition);
  const eachKey = options.each === 'key';
  if (eachKey && !keyOf) refuse(`atMost(): '${counted.name}' has no key. Leave out { each: 'key' }.`);
  const holds = (marking: MarkingView) => {
    const items = list(marking);
    if (items.length <= limit) return true;
    if (!eachKey || !keyOf) return false;
    const counts = new Map<unknown, number>();
    for (const key of items.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
    return [...counts.values()].every((count) => count <= limit);
  };
  return Object.assign(holds, { [BOUND]: { limit, counted, eachKey } satisfies Bound });
}

/** What the invariant says, if `atMost` made it. */
export function boundOf(invariant: (marking: MarkingView) => boolean): Bound | undefined {
  return (invariant as { [BOUND]?: Bound })[BOUND];
}

interface Items {
  list(marking: MarkingView): readonly Value[];
  readonly keyOf: ((item: Value) => unknown) | undefined;
}

function tokensOf(place: Place<unknown>): Items {
  const { key } = place;
  return {
    list: (marking) => marking.in(place) as Value[],
    keyOf: key === undefined ? undefined : (token) => token[key],
  };
}

function firingsOf(transition: Transition): Items {
  if (!isKind(transition, 'transition'))
    refuse('atMost(): the second argument must be a place or a finished transition.');
  const { name, effect, inputs } = transition as unknown as TransitionDefinition;
  if (!effect) refuse(`atMost(): '${name}' has no effect, so its firings never run. Count a place that it puts to.`);
  const arcs = inputs.filter((input): input is ArcDefinition => input.kind !== 'guard' && bindsTokens(input.kind));
  const arc = arcs.find(givesKey);
  return {
    list: (marking) => marking.running(transition) as readonly Binding[],
    keyOf: arc && ((binding) => ([binding[arc.as as string]].flat()[0] as Value)[arc.place.key as string]),
  };
}
