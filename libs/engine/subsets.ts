/**
 * How an arc with a `count` chooses several tokens from a group. The generators give the orders in which subsets are
 * tried: each yields ascending positions, and may reuse the list.
 */

/** Every way to choose `size` of `count`, the first tokens first. */
export function* combinations(count: number, size: number): Generator<readonly number[]> {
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
export function* batches(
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
