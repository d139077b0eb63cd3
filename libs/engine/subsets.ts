/** The orders in which a counted arc tries its tokens. Each yields ascending positions, and may reuse the list. */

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
 * Batches of `min` to `max` of `count`. Among many, each size is first tried on the first tokens, and the others only if
 * `choiceMatters` then. The largest go first, unless there are more than `limit`: then the smallest do, since they are
 * the fewest, and so a search that is cut off has seen the most sizes.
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
