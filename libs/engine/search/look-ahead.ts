/**
 * Finds the bindings that lack only tokens of keys which they name, so that the partition can fetch just those.
 *
 * When such an arc has no token, the search goes on with a *stand-in*: a token that has only the joined fields. If a later
 * step fails all the same, nothing is worth fetching. If none does, the partition is told, and the search fails as usual.
 */
import { isComputed } from '../../net/arcs.js';
import type { ArcModel, TransitionModel } from '../../net/model.js';
import type { Bucket } from '../bucket.js';
import { probeOf } from '../join-key.js';
import { Token } from '../token.js';
import type { Step } from './plan.js';
import { FOUND, type Search } from './search-state.js';

export function isStandIn({ id, tenure }: Token): boolean {
  return tenure === 'copy' && id === 0;
}

/**
 * The arcs that may get a stand-in. There are none unless all that the transition may borrow can be named before any of it
 * has come. The first lendable arc of its own key gets none: a search begins again whenever that token comes back.
 */
export function fetchableArcs({ arcs, steps, key }: TransitionModel): ArcModel[] {
  const dependsOn = (arc: ArcModel) => (later: (typeof steps)[number]) =>
    later.kind !== 'guard' && (isComputed(later) || later.joins.some(({ source }) => source.slot === arc.slot));
  const isNamed = (arc: ArcModel) =>
    arc.place.key !== undefined &&
    !arc.place.external &&
    arc.slot !== key?.slot &&
    arc.count?.kind !== 'batch' &&
    !steps.slice(steps.indexOf(arc) + 1).some(dependsOn(arc));
  const borrowing = arcs.filter((arc) => arc.remote && (arc.slot !== key?.slot || arc.place.external));
  if (borrowing.length === 0 || !borrowing.every(isNamed)) return [];
  return arcs.filter(({ place }) => place.lent).filter((arc, i) => isNamed(arc) && (arc.remote || i > 0));
}

export class LookAhead {
  /** The buckets that have a stand-in now, in the order of the arcs. */
  readonly lacking: Bucket[] = [];

  constructor(private readonly search: Search) {}

  /** For a bucket that has too few tokens. Returns what the search should, or undefined if it is to fail on this bucket. */
  past(step: Step, bucket: Bucket, size: number): number | undefined {
    const { search, lacking } = this;
    const { partial, causes, context } = search;
    const { arc } = bucket;
    if (!context.fetching) return undefined;
    const probe = probeOf(arc, partial.values);
    if (!context.fetching.mayFetch(bucket, probe[arc.place.key!], lacking.length === 0)) return undefined;
    const standIn = new Token(0, arc.place, probe, 0, 'copy');
    const [bit, before, causeCount] = [1 << arc.slot, partial.standIns, causes.length];
    partial.standIns |= bit;
    lacking.push(bucket);
    if (arc.count) partial.bindList(arc.slot, new Array<Token>(size).fill(standIn));
    const outcome = arc.count ? search.solve(step.at + 1) : search.tryToken(step, standIn);
    lacking.pop();
    partial.standIns = before;
    if (outcome === FOUND ? lacking.length > 0 || search.isInterrupted : !(outcome & bit)) return outcome;
    causes.length = causeCount;
    return undefined;
  }
}
