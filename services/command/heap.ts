import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import type { Model } from '../../libs/net/model.js';

const LARGE_HEAP_BYTES = 128 * 2 ** 20;
const GROWTH_PERCENT = 10;
const GROWTH_PERCENT_WITH_DISK = 60;
const CHECK_EVERY_MS = 250;

let watching: NodeJS.Timeout | undefined;

/**
 * By default V8 lets garbage grow to three times the live heap, which is a lot when that is a large marking. This
 * trades some time in the collector for predictable memory. A small heap keeps the default, since it would gain
 * nothing.
 */
export function limitHeapGrowth(): void {
  watching ??= setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
    clearInterval(watching);
    watching = undefined;
  }, CHECK_EVERY_MS).unref();
}

/** With disk places the live heap stays small, but each token lives long enough to become garbage of the old generation. */
export function limitHeapGrowthFor({ places }: Model): void {
  if (!places.some(({ disk }) => disk)) return;
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT_WITH_DISK}`);
  // The heap may have been large for a while already, as when seeds were checked. The lower limit must still follow.
  limitHeapGrowth();
}
