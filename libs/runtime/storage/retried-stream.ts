import type { PetrimeshError } from '../../net/errors.js';
import { steadyTime } from '../clock.js';
import type { Retrier } from '../retrier.js';
import { relayed, type Stream } from './stream.js';

/** A call that has failed for less time than this is not worth telling anyone. */
const TOLERATED_MS = 1000;

/** A stream whose calls are tried again until they work, and that knows whether one is failing now. */
export class RetriedStream {
  readonly stream: Stream;
  private readonly failing = new Map<unknown, PetrimeshError>();

  /** `onTrouble` is called at each failure once a call has failed for too long. */
  constructor(stream: Stream, retrier: Retrier, onTrouble: () => void) {
    this.stream = relayed(stream, async (operation) => {
      const began = steadyTime(retrier.clock);
      const failed = (cause: PetrimeshError) => {
        if (steadyTime(retrier.clock) - began < TOLERATED_MS) return;
        this.failing.set(operation, cause);
        onTrouble();
      };
      try {
        return await retrier.retry(operation, failed);
      } finally {
        this.failing.delete(operation);
      }
    });
  }

  /** Why a call has been failing for a while, if one has. */
  get trouble(): string | undefined {
    return this.failing.size > 0 ? this.failing.values().next().value?.message : undefined;
  }
}
