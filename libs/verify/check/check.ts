/** Static checks: what a net's arcs alone show, for any data. The hard rules were checked when the net was defined. */

import { conditionsOf } from '../../net/arcs.js';
import type { ArcModel, Model, TransitionModel } from '../../net/model.js';
import { invariantsOf, type PlaceInvariant } from './invariants.js';
import { type KeyInvariant, keyInvariantsOf } from './key-invariants.js';
import { type Warning, warningsOf } from './warnings.js';

export interface Join {
  readonly transition: string;
  /** An `update` counts as a `take`. */
  readonly kind: Exclude<ArcModel['kind'], 'update'>;
  /** Null for a test, which binds nothing. */
  readonly arc: string | null;
  readonly place: string;
  /** Such as `id = order.to`. */
  readonly on: readonly string[];
  /** The fields of the hash index that it implies. */
  readonly index: readonly string[];
  readonly crossesPartitions: boolean;
}

export interface Checked {
  readonly net: string;
  readonly warnings: readonly Warning[];
  /** Those that the net's `silence` names. */
  readonly silenced: readonly Warning[];
  readonly invariants: readonly PlaceInvariant[];
  readonly keyInvariants: readonly KeyInvariant[];
  /** False if the net has too many to list them all. */
  readonly allInvariants: boolean;
  readonly joins: readonly Join[];
}

export function checkModel(model: Model): Checked {
  const { invariants, complete } = invariantsOf(model);
  const joins = model.transitions.flatMap(joinsOf);
  const byKey = keyInvariantsOf(model);
  return {
    net: model.name,
    ...warningsOf(model, complete),
    invariants,
    keyInvariants: byKey.invariants,
    allInvariants: complete && byKey.complete,
    joins,
  };
}

function joinsOf(transition: TransitionModel): Join[] {
  return [...transition.steps, ...transition.cancels].flatMap((arc) => {
    if (arc.kind === 'guard' || (arc.slot === 0 && !arc.remote && arc.constants.length === 0)) return [];
    return {
      transition: transition.name,
      kind: arc.kind === 'update' ? 'take' : arc.kind,
      arc: arc.slot < 0 ? null : arc.as,
      place: arc.place.name,
      on: conditionsOf(transition, arc),
      index: arc.joins.map(({ field }) => field),
      crossesPartitions: arc.remote,
    };
  });
}
