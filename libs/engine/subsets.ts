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

/** A guard that refuses every batch would be asked 2^n times, so beyond this only the first tokens are tried. */
const MOST_FOR_EVERY_SUBSET = 12;

/** Batches of up to `max` of `count`, the largest first. */
export function* batches(count: number, max: number): Generator<readonly number[]> {
  for (let size = Math.min(count, max); size > 0; size--) {
    yield* combinations(count > MOST_FOR_EVERY_SUBSET ? size : count, size);
  }
}
