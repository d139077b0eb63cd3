import { ArcIndex } from '../../../libs/engine/arc-index.js';

const { sweep } = ArcIndex.prototype;

function sweepNow(searches) {
  this.sweepAt = 0;
  sweep.call(this, searches);
}

/** Generated nets are too small for their idle buckets to be dropped, so for even seeds that happens at every step. */
export function sweepAsFor(seed) {
  ArcIndex.prototype.sweep = seed % 2 === 0 ? sweepNow : sweep;
}
