import type { Marking } from '../../engine/marking.js';
import type { Model } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { Firing } from './firing.js';

/** Rates are averaged over the current window and the one before. */
const WINDOW_MS = 10_000;
const FIRING_SAMPLES = 2048;
/** Of each place. It is kept small, since each sample is a cache miss and the partition fires nothing meanwhile. */
const TOKEN_SAMPLES = 1000;
const HEAVIEST = 5;

export interface LoadReport {
  readonly firingsPerSecond: number;
  readonly tokens: number;
  readonly heaviestKeys: readonly {
    readonly key: Scalar;
    readonly firingsPerSecond: number;
    readonly tokens: number;
  }[];
}

/** Samples the key of every `stride`th firing. The stride doubles as the window fills, so most firings are only counted. */
class Window {
  count = 0;
  stride = 1;
  keys: unknown[] = [];

  constructor(readonly since: number) {}
}

/** What keeps a partition busy, so that an operator knows what to pin. Figures for keys are estimated from samples. */
export class Load {
  private current: Window;
  private last: Window | undefined;
  private skip = 0;

  constructor(
    private readonly model: Model,
    private readonly marking: Marking,
    private readonly random: () => number,
  ) {
    this.current = new Window(marking.now);
  }

  started(firing: Firing): void {
    if (this.marking.now - this.current.since >= WINDOW_MS) this.roll();
    const window = this.current;
    window.count++;
    if (--this.skip > 0) return;
    // At random, since keys that take turns would fall in step with a fixed stride.
    this.skip = window.stride === 1 ? 1 : 1 + Math.floor(this.random() * (2 * window.stride - 1));
    if (window.keys.push(firing.key) < FIRING_SAMPLES) return;
    window.keys = window.keys.filter(() => this.random() < 0.5);
    window.stride *= 2;
  }

  /** For when keys have come or gone, so that earlier firings say nothing of the load. */
  restart(): void {
    this.current = new Window(this.marking.now);
    this.last = undefined;
    this.skip = 0;
  }

  /** A key that is moving away is left out, although it fired here. */
  report(holds: (key: unknown) => boolean, most = HEAVIEST): LoadReport {
    if (this.marking.now - this.current.since >= WINDOW_MS) this.roll();
    const windows = this.last ? [this.last, this.current] : [this.current];
    const seconds = Math.max(1, (this.marking.now - (windows[0] as Window).since) / 1000);
    const weights = new Map<unknown, { firingsPerSecond: number; tokens: number }>();
    const weightOf = (key: unknown) => {
      const weight = weights.get(key) ?? { firingsPerSecond: 0, tokens: 0 };
      weights.set(key, weight);
      return weight;
    };
    for (const { keys, count } of windows)
      for (const key of keys) weightOf(key).firingsPerSecond += count / keys.length / seconds;
    let tokens = 0;
    for (const place of this.model.places) {
      const stock = this.marking.stock(place);
      tokens += stock.size;
      const sample =
        place.key === undefined || place.external
          ? []
          : (this.marking.diskOf(place) ?? stock).sample(TOKEN_SAMPLES, this.random);
      for (const { value } of sample) weightOf(value[place.key as string]).tokens += stock.size / sample.length;
    }
    const keys = [...weights].flatMap(([key, weight]) =>
      key == null || !holds(key) ? [] : [{ key: key as Scalar, ...weight }],
    );
    const heaviest = (by: 'firingsPerSecond' | 'tokens') =>
      keys
        .filter((each) => each[by] > 0)
        .sort((a, b) => b[by] - a[by])
        .slice(0, most);
    return {
      firingsPerSecond: tenths(windows.reduce((sum, { count }) => sum + count, 0) / seconds),
      tokens,
      heaviestKeys: [...new Set([...heaviest('firingsPerSecond'), ...heaviest('tokens')])].map((each) => ({
        key: each.key,
        firingsPerSecond: tenths(each.firingsPerSecond),
        tokens: Math.round(each.tokens),
      })),
    };
  }

  private roll(): void {
    const { now } = this.marking;
    const recent = now - this.current.since < 2 * WINDOW_MS;
    this.last = recent ? this.current : new Window(now - WINDOW_MS);
    this.current = new Window(now);
    this.skip = 0;
  }
}

function tenths(number: number): number {
  return Math.round(number * 10) / 10;
}
