/** The upper ends of the buckets, in milliseconds. One more holds the rest. */
export const BOUNDS_MS = [
  0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1e3, 2.5e3, 5e3, 1e4, 3e4, 6e4, 3e5, 3.6e6,
];

/** Plain data, so that it can cross NATS. */
export interface Histogram {
  readonly counts: number[];
  sumMs: number;
}

export function newHistogram(): Histogram {
  return { counts: Array(BOUNDS_MS.length + 1).fill(0), sumMs: 0 };
}

export function observe(histogram: Histogram, ms: number): void {
  let bucket = 0;
  while (ms > (BOUNDS_MS[bucket] ?? Infinity)) bucket++;
  (histogram.counts[bucket] as number)++;
  histogram.sumMs += ms;
}

/** An answer needs a copy, since it is frozen and is sent only after the commit, while the original goes on counting. */
export function copyOf({ counts, sumMs }: Histogram): Histogram {
  return { counts: [...counts], sumMs };
}
