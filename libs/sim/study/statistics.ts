export interface Distribution {
  readonly mean: number;
  readonly p50: number;
  readonly p90: number;
  readonly p99: number;
  readonly max: number;
}

export interface Estimate {
  readonly mean: number;
  /** Half the width of the 95% confidence interval. Null for one run. */
  readonly margin: number | null;
}

/** Each bucket is 1% wider than the last. */
const GROWTH = Math.log(1.01);
const MIN_MS = 0.001;

/** Durations, in constant memory. The mean is exact, and percentiles are within 1%. */
export class Histogram {
  count = 0;
  sum = 0;
  private max = 0;
  private readonly counts = new Float64Array(4096);
  private readonly sums = new Float64Array(4096);

  add(ms: number): void {
    const bucket = ms <= MIN_MS ? 0 : Math.min(this.counts.length - 1, Math.ceil(Math.log(ms / MIN_MS) / GROWTH));
    this.counts[bucket]!++;
    this.sums[bucket]! += ms;
    this.count++;
    this.sum += ms;
    if (ms > this.max) this.max = ms;
  }

  distribution(): Distribution | null {
    const percentile = (share: number) => {
      let left = share * this.count;
      const bucket = this.counts.findIndex((count) => {
        left -= count;
        return left <= 0;
      });
      return rounded(this.sums[bucket]! / this.counts[bucket]!);
    };
    if (this.count === 0) return null;
    const p50 = percentile(0.5);
    const p90 = percentile(0.9);
    const p99 = percentile(0.99);
    return { mean: rounded(this.sum / this.count), p50, p90, p99, max: rounded(this.max) };
  }
}

/** A count that changes over time. */
export class Gauge {
  value = 0;
  max = 0;
  private area = 0;
  private since = 0;

  change(by: number, at: number): void {
    this.area += this.value * (at - this.since);
    this.since = at;
    this.value += by;
    if (this.value > this.max) this.max = this.value;
  }

  /** The integral of the count over time, up to `at`. */
  areaAt(at: number): number {
    return this.area + this.value * (at - this.since);
  }
}

/** Student's t at 97.5%, from one degree of freedom on. */
const T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

export function estimate(samples: readonly number[]): Estimate {
  const { length } = samples;
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / length;
  if (length < 2) return { mean: rounded(mean), margin: null };
  const freedom = length - 1;
  // Beyond the table, t is approximated by the first terms of its series around the normal distribution.
  const t = T[freedom - 1] ?? 1.96 + 2.372 / freedom + 2.823 / freedom ** 2;
  const variance = samples.reduce((sum, sample) => sum + (sample - mean) ** 2, 0) / freedom;
  return { mean: rounded(mean), margin: rounded(t * Math.sqrt(variance / length)) };
}

export function rounded(number: number): number {
  return Math.round(number * 1e6) / 1e6 + 0;
}
