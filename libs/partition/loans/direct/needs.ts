/** What a binding needs of each key, and the one order in which all partitions book keys. */
import type { Token } from '../../../engine/token.js';
import { putsTo } from '../../../net/arcs.js';
import type { ArcModel, PlaceModel, TransitionModel } from '../../../net/model.js';
import type { Where } from '../../messaging/messages.js';

export interface Need {
  readonly place: PlaceModel;
  /** It begins with the key. */
  readonly where: Where;
  readonly count: number;
  readonly early: boolean;
  /** Whether the key will get as many tokens back without waiting for an effect. */
  readonly brief: boolean;
}

export function keyNeeded({ where }: Need): unknown {
  return where[0]?.[1];
}

/** Whether a firing leaves the arc's place ready for another in the same step. */
export function isBrief({ effect, outcomes }: TransitionModel, { kind, place }: ArcModel): boolean {
  return kind !== 'take' || (!effect && outcomes.some((outcome) => putsTo(outcome, place)));
}

/** For `count` tokens like this one, which may be a stand-in. */
export function needOf(transition: TransitionModel, arc: ArcModel, { value }: Token, count: number): Need {
  const { place, joins, constants, early } = arc;
  const key = place.key as string;
  const where: [string, unknown][] = [[key, value[key]]];
  for (const { field } of joins) if (field !== key) where.push([field, value[field]]);
  for (const { field } of constants) if (field !== key) where.push([field, value[field]]);
  return { place, where, count, early, brief: isBrief(transition, arc) };
}

/**
 * By owner first, so that one request gets all that an owner has, and a chain of waits is no longer than there are
 * partitions. Then by place and key.
 */
export function compareNeeds(a: Need & { owner: string }, b: Need & { owner: string }): number {
  const [left, right] = [keyNeeded(a), keyNeeded(b)];
  return (
    compare(a.owner, b.owner) ||
    compare(a.place.id, b.place.id) ||
    compare(typeof left, typeof right) ||
    compare(left as string, right as string)
  );
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
