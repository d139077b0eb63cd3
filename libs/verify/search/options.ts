import { PetrimeshError } from '../../net/errors.js';
import type { Progress, SearchOptions } from './search.js';

export interface VerifyOptions {
  /** By default 2,000,000, and for PNML 10,000,000. */
  maxStates?: number;
  /** By default 2 GiB, and 8 GiB at most. */
  maxBytes?: number;
  /** False keeps no edges, and so saves most of the memory. */
  liveness?: boolean;
  stopAtFirst?: boolean;
  /** Lets delays, time-outs and the mocks' durations count. */
  timed?: boolean;
  /** Ends the search as a limit does. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

/** Leaves out states that cannot change a verdict. It is not among `VerifyOptions`, since it changes the report's type. */
export type Reducing = { reduce?: boolean };

/** Offsets in the tables are 32-bit numbers of words. */
const MAX_BYTES = 8 * 2 ** 30;

export function withDefaults(options: VerifyOptions, states: number): SearchOptions {
  const { maxStates = states, maxBytes = 2 * 2 ** 30, liveness = true, stopAtFirst = false } = options;
  if (!(maxStates >= 1 && maxBytes >= 1 && maxBytes <= MAX_BYTES)) {
    throw new PetrimeshError('input', 'The limit on states must be 1 or more, and that on memory 8 GiB at most.');
  }
  return { ...options, maxStates, maxBytes, liveness, stopAtFirst };
}
