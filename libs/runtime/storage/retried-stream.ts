import type { PetrimeshError } from '../../net/errors.js';
import { relayed, type Stream, steadyTime } from '../ports.js';
import type { Retrier } from '../retrier.js';

/** A call that has failed for less time than this is not worth telling anyone. */
const TOLERATED_MS = 1000;

/** A stream whose calls are tried again until they work, and that knows whether one is failing now. */
export class RetriedStream {
  readonly stream: Stream;
  private readonly failing = new Map<unknown, PetrimeshError>();

  /** `onTrouble` is called at each failure once a call has failed for too long. */
  constructor(stream: Stream, patience: Retrier, onTrouble: () => void) {
    this.stream = relayed(stream, async (operation) => {
      const began = steadyTime(patience.clock);
      const failed = (cause: PetrimeshError) => {
        if (steadyTime(patience.clock) - began < TOLERATED_MS) return;
        this.failing.set(operation, cause);
        onTrouble();
      };
      try {
        return await patience.persist(operation, failed);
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
