/** The default of the limit `memoryBytes`, which follows the heap and the container. */
import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import { type Limits, limitsWith } from '../../libs/net/limits.js';

const MiB = 2 ** 20;
/**
 * Set aside first: from the heap, V8's young generation; from the container, what a process takes without any token.
 */
const HEAP_RESERVE = 80 * MiB;
const PROCESS_RESERVE = 128 * MiB;
/**
 * The share for tokens. The remainder is for garbage, requests, snapshots, and the copy of the marking that a backup
 * makes.
 */
const HEAP_SHARE = 0.5;
const CONTAINER_SHARE = 0.45;
const MIN_BYTES = 16 * MiB;

/** `processes` share this machine or container. */
export function defaultMemoryBytes(processes = 1): number {
  const heap = (getHeapStatistics().heap_size_limit - HEAP_RESERVE) * HEAP_SHARE;
  const container = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return Math.floor(Math.max(MIN_BYTES, Math.min(heap, (container / processes - PROCESS_RESERVE) * CONTAINER_SHARE)));
}

/** The limits for a partition that runs in this process. */
export function hostLimits(changes: Partial<Limits> = {}): Limits {
  return limitsWith({ memoryBytes: defaultMemoryBytes(), ...changes });
}
