import { performance } from 'node:perf_hooks';
import type { Clock } from '../../libs/runtime/clock.js';

const ORIGIN = performance.timeOrigin;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const CHECK_EVERY_MS = 100;
const MAX_DRIFT_MS = 20;

/** While the wall clock is behind, this one runs at half speed until the two meet. */
const SLEW = 0.5;

let checkedAt = 0;
/** How much of a step back has yet to be made up. */
let behind = 0;
let readAt = 0;

export const systemClock: Clock & { lead: number } = {
  lead: 0,
  /**
   * With its fraction: counted from a time rounded down, a delay would end up to a millisecond early (S17). Delays are
   * stored as wall-clock times, so it follows the wall clock when that is set forward or the machine sleeps. It never
   * goes back, and does not stand still either, which would stall every delay.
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
