/** Finds the sums with no negative weight that no event changes. */

/** A weighted sum of counts, and how each event changes it. */
export interface Row {
  readonly weights: readonly number[];
  readonly changes: readonly number[];
  /** A bit for each weight that is not 0. */
  readonly support: bigint;
}

/** A net can have exponentially many invariants, so the search keeps only this many rows. */
const MAX_ROWS = 500;

/**
 * Farkas's method: eliminates each event in turn, by adding pairs of rows in which it has opposite signs. Only rows of
 * minimal support are kept.
 */
export function farkas(first: readonly Row[], events: number): { solved: readonly Row[]; complete: boolean } {
  let rows = first;
  let complete = true;
  for (const left = new Set(Array.from({ length: events }, (_, i) => i)); left.size > 0; ) {
    const signed = (event: number, sign: number) => rows.filter(({ changes }) => Math.sign(changes[event]!) === sign);
    const pairs = new Map([...left].map((event) => [event, signed(event, 1).length * signed(event, -1).length]));
    const event = [...left].reduce((a, b) => (pairs.get(b)! < pairs.get(a)! ? b : a));
    left.delete(event);
    const kept = signed(event, 0);
    const ups = signed(event, 1);
    const downs = signed(event, -1);
    const sums = ups.flatMap((up) => downs.map((down) => ({ up, down, support: up.support | down.support })));
    // Sorting by value puts each support before its supersets, so minimal ones are met first.
    for (const { up, down, support } of sums.sort((a, b) => (a.support < b.support ? -1 : 1))) {
      if (kept.some((row) => (row.support & support) === row.support)) continue;
      const row = kept.length < Math.max(MAX_ROWS, first.length) ? eliminate(up, down, event) : undefined;
      if (row) kept.push(row);
      else complete = false;
      if (!row) break;
    }
    rows = kept;
  }
  return { solved: rows, complete };
}

/** The weighted sum of two rows that the event does not change. Undefined if its numbers grow too large to be exact. */
function eliminate(up: Row, down: Row, event: number): Row | undefined {
  const add = (part: 'weights' | 'changes') =>
    up[part].map((a, i) => a * -down.changes[event]! + down[part][i]! * up.changes[event]!);
  const weights = add('weights');
  const changes = add('changes');
  if ([...weights, ...changes].some((number) => Math.abs(number) > 2 ** 26)) return undefined;
  const divisor = weights.reduce(gcd);
  const divided = (numbers: number[]) => numbers.map((number) => number / divisor + 0);
  return { weights: divided(weights), changes: divided(changes), support: up.support | down.support };
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}
