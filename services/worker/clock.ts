/** The real clock: as precise as the monotonic one, and following the wall clock without ever going back. */
import { performance } from 'node:perf_hooks';
import type { Clock } from '../../libs/runtime/clock.js';

const ORIGIN = performance.timeOrigin;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const CHECK_EVERY_MS = 100;
const MAX_DRIFT_MS = 20;

/** While the wall clock is behind, this one runs at half speed until the two meet. */
const SLEW = 0.5;

let checkedAt = 0;
/** How far the wall clock is behind this one, after it was set back. */
let behind = 0;
let readAt = 0;

export const systemClock: Clock & { lead: number } = {
  lead: 0,
  /**
   * Keeps the fraction of a millisecond, since a delay counted from a time rounded down would end early (S17). Delays
   * are stored as wall-clock times, so it jumps forward with the wall clock, as after the machine has slept. When that
   * is set back, it only slows down: standing still would stall every delay.
   */
  now() {
    const elapsed = performance.now();
    if (behind > 0) {
      const madeUp = Math.min(behind, (elapsed - readAt) * SLEW);
      behind -= madeUp;
      systemClock.lead -= madeUp;
    }
    readAt = elapsed;
    if (elapsed - checkedAt > CHECK_EVERY_MS) {
      checkedAt = elapsed;
      const drift = Date.now() - (ORIGIN + elapsed + systemClock.lead);
      const between = performance.now() - elapsed;
      // If the process was paused between the two readings, the drift is not real.
      if (between < 1) {
        behind = drift < -MAX_DRIFT_MS ? -drift : 0;
        if (drift > MAX_DRIFT_MS) systemClock.lead += drift;
      }
    }
    return ORIGIN + elapsed + systemClock.lead;
  },
  soon(callback) {
    setImmediate(callback);
  },
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(1, Math.ceil(ms)), MAX_TIMEOUT_MS));
    return () => clearTimeout(timer);
  },
};
