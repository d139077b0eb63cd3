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

/** A guard that refuses every batch could be asked 2^n times. Beyond this, each size is tried on the first tokens alone. */
const MOST_BATCHES = 4096;

/** Batches of up to `max` of `count`, the largest first. */
export function* batches(count: number, max: number): Generator<readonly number[]> {
  const largest = Math.min(count, max);
  let total = 0;
  for (let size = 1, ways = 1; size <= largest && total <= MOST_BATCHES; size++) {
    ways = (ways * (count - size + 1)) / size;
    total += ways;
  }
  for (let size = largest; size > 0; size--) yield* combinations(total > MOST_BATCHES ? size : count, size);
}
