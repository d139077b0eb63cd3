/** The search at one arc: it tries the bucket's tokens in order, and parks those that cannot be part of any binding. */
import { Bucket, type Cause, Group, WaitQueue } from '../bucket.js';
import type { Entry } from '../token.js';
import type { Step } from './plan.js';
import { FOUND, type Search } from './search-state.js';
import { tryGroup } from './subsets.js';

/** For an arc whose tokens are in memory, and for any first arc. See `Search.bindArc`. */
export function bindResident(search: Search, step: Step, size: number, countReads: number): number {
  const { arc } = step.index!;
  const { causes, skipped, partial } = search;
  const bit = 1 << arc.slot;
  const firstCause = causes.length;
  // Most joins find exactly one token. A bucket is then needed only if that token causes a failure, to park it.
  const sole = arc.count ? undefined : step.index!.soleCandidate(partial.values);
  const soleFailure = sole && search.tryToken(step, sole);
  if (sole && (soleFailure === FOUND || !(soleFailure! & bit))) return soleFailure!;
  const bucket = step.index!.bucketFor(partial.values);
  const skippedBefore = skipped.length;
  const disk = arc.slot === 0 ? search.disk : undefined;
  let conflicts = step.sources;
  let exact = 0;
  for (let entry = bucket.first(); entry; entry = bucket.first()) {
    const heap = entry.heap!;
    // The token is in a woken queue whose blocker is blocked again, so the whole queue goes back to waiting.
    if (heap !== bucket && heap.parent !== bucket && heap.parent instanceof WaitQueue && heap.parent.blocked) {
      reportShortage(search, heap.parent.blocker);
      heap.parent.moveTo(undefined);
      continue;
    }
    if (disk && !disk.allows(entry, arc.count && size)) return FOUND;
    if (arc.waitedMs !== undefined && entry.token.at + arc.waitedMs > search.context.now) {
      // The oldest comes first, so none of the others is due either.
      search.sleepUntil(entry.token.at + arc.waitedMs);
      return search.exhausted(step, bucket, size, conflicts, exact);
    }
    const ownCauses = sole ? firstCause : causes.length;
    const failure =
      soleFailure ??
      (arc.count ? tryGroup(search, step, heap as Group, size, countReads) : search.tryToken(step, entry.token));
    if (failure === FOUND || !(failure & bit)) {
      if (failure !== FOUND && ownCauses > firstCause) causes.splice(firstCause, ownCauses - firstCause);
      skipped.restore(skippedBefore);
      return failure;
    }
    const perToken = !arc.count && (search.exact & bit) !== 0;
    if (failure === bit) {
      park(search, entry, bucket, perToken, causes.splice(ownCauses));
    } else {
      conflicts |= failure & ~bit;
      exact |= search.exact & ~bit;
      if (perToken) skipped.skipToken(entry);
      else skipped.skipGroup(heap);
    }
  }
  if (disk && !disk.allows(undefined, undefined)) return FOUND;
  skipped.restore(skippedBefore);
  // The arcs that the count read are in the conflict set: with other tokens there it might be 0, which needs no token.
  return search.exhausted(step, bucket, size, conflicts | countReads, exact | countReads);
}

/** Tells the partition, once, that a bucket of an arc that may borrow has too few tokens. */
export function reportShortage({ context }: Search, cause: Cause): void {
  if (!(cause instanceof Bucket) || cause.demand === undefined || cause.short) return;
  cause.short = true;
  context.lacks(cause);
}

function park(search: Search, entry: Entry, bucket: Bucket, perToken: boolean, causes: readonly Cause[]): void {
  // With no cause, a guard refused this token on its own. Guards are pure, so it can leave the index for good.
  if (perToken && causes.length === 0) entry.heap!.evict(entry);
  else (perToken ? Group.isolate(entry, bucket) : (entry.heap as Group)).park(causes, search.context.timers);
  for (const cause of causes) reportShortage(search, cause);
}
