/**
 * How an arc with a `count` chooses several tokens from a group. The generators give the orders in which subsets are
 * tried: each yields ascending positions, and may reuse the list.
 */
import type { Group } from '../bucket.js';
import { type Entry, oldestOf, type Token } from '../token.js';
import type { Step } from './plan.js';
import { FOUND, type Search } from './search-state.js';

/** Tries the subsets of one group for a counted arc, for as long as the choice among them matters. */
export function tryGroup(search: Search, step: Step, group: Group, size: number, countReads: number): number {
  const { as, slot, count } = step.index!.arc;
  const bit = 1 << slot;
  const waitMs = count?.kind === 'batch' ? count.waitMs : undefined;
  if (group.size < size) {
    if (waitMs === undefined) return search.fail(bit | countReads, bit | countReads);
    if (!hasWaited(search, group.oldest, waitMs)) return search.fail(bit, bit);
  }
  const skippedBefore = search.skipped.length;
  const firstCause = search.causes.length;
  const used = search.partial.boundIn(group, step.samePlaceArcs);
  const total = group.size - used.count;
  const drawn: Token[] = [];
  let conflicts = bit | countReads | used.slots;
  let exact = conflicts;
  let tries = 0;
  const { subsetsPerSearch } = search.context.limits;
  const choices =
    waitMs === undefined ? combinations(total, size) : batchesOf(search, step, group, total, size, waitMs);
  for (const positions of choices) {
    while (drawn.length <= positions.at(-1)!) {
      const entry = group.head as Entry;
      search.skipped.skipToken(entry);
      if (search.partial.holderOf(entry.token, step.samePlaceArcs) === 0) drawn.push(entry.token);
    }
    const tokens = positions.map((position) => drawn[position]!);
    const early = waitMs !== undefined && tokens.length < size && !hasWaited(search, oldestOf(tokens), waitMs);
    search.partial.bindList(slot, tokens);
    const ownCauses = search.causes.length;
    const failure = early ? search.fail(bit, bit) : search.solve(step.at + 1);
    if (failure === FOUND || !(search.exact & bit)) {
      if (failure !== FOUND) search.causes.splice(firstCause, ownCauses - firstCause);
      search.skipped.restore(skippedBefore);
      return failure;
    }
    if (++tries > subsetsPerSearch) {
      search.skipped.restore(skippedBefore);
      // The incident must lock a whole batch, or the remaining tokens would be searched again at once.
      if (waitMs !== undefined) search.partial.bindList(slot, drawn.slice(0, size));
      const tried = `The limit subsetsPerSearch (${subsetsPerSearch}) was reached: no choice for arc '${as}' passed`;
      return search.foundFault(slot + 1, `${tried} what follows it. Narrow the arc with on, or raise the limit.`);
    }
    conflicts |= failure;
    exact |= search.exact;
    if (search.causes.length > firstCause + 64) search.causes.push(...new Set(search.causes.splice(firstCause)));
  }
  search.skipped.restore(skippedBefore);
  return search.fail(conflicts, exact);
}

function* batchesOf(
  search: Search,
  step: Step,
  group: Group,
  size: number,
  max: number,
  waitMs: number,
): Iterable<readonly number[]> {
  const { partial, transition } = search;
  const { slot, place } = step.index!.arc;
  const bit = 1 << slot;
  const { oldest } = group;
  const { now, limits } = search.context;
  // Which tokens it takes decides which are left for a later arc on the same place.
  const laterArcCompetes = transition.arcs.some((arc) => arc.place === place && arc.slot > slot);
  partial.watched |= bit;
  partial.inspected &= ~bit;
  const sizes = { min: oldest + waitMs <= now ? 1 : max, max };
  yield* batches(size, sizes, limits.subsetsPerSearch, () => laterArcCompetes || (partial.inspected & bit) !== 0);
  if (sizes.min > 1) search.causes.push(oldest + waitMs);
}

/** Whether a batch that is not full may go. If not, the time when it may becomes a cause. */
function hasWaited(search: Search, oldest: number, waitMs: number): boolean {
  if (oldest + waitMs <= search.context.now) return true;
  search.causes.push(oldest + waitMs);
  return false;
}

/** Every way to choose `size` of `count`, the first tokens first. */
function* combinations(count: number, size: number): Generator<readonly number[]> {
  if (size > count) return;
  const chosen = Array.from({ length: size }, (_, i) => i);
  for (;;) {
    yield chosen;
    let i = size - 1;
    while (i >= 0 && chosen[i] === count - size + i) i--;
    if (i < 0) return;
    chosen[i]!++;
    for (i++; i < size; i++) chosen[i] = chosen[i - 1]! + 1;
  }
}

/** With more batches than this to choose from, those of the first tokens are tried before the rest. */
const FEW_BATCHES = 4096;

/** How many batches of up to `max` of `count` there are. It stops counting above `limit`. */
function countBatches(count: number, max: number, limit: number): number {
  let total = 0;
  for (let size = 1, ways = 1; size <= Math.min(count, max) && total <= limit; size++) {
    ways = (ways * (count - size + 1)) / size;
    total += ways;
  }
  return total;
}

/**
 * The subsets of `min` to `max` out of `count` tokens. If there are many, it first yields just the leading tokens in
 * each size, and goes on only if `choiceMatters`. Large subsets go first, unless the total is over `limit`: then small
 * ones do, since there are fewer of each size, and a search that is cut off will have tried the most sizes.
 */
function* batches(
  count: number,
  { min, max }: { readonly min: number; readonly max: number },
  limit: number,
  choiceMatters: () => boolean,
): Generator<readonly number[]> {
  const largest = Math.min(count, max);
  if (countBatches(count, max, FEW_BATCHES) > FEW_BATCHES) {
    for (let size = largest; size >= min; size--) yield* combinations(size, size);
    if (!choiceMatters()) return;
  }
  if (countBatches(count, max, limit) > limit)
    for (let size = min; size <= largest; size++) yield* combinations(count, size);
  else for (let size = largest; size >= min; size--) yield* combinations(count, size);
}
