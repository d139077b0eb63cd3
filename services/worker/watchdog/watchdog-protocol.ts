/** What the watchdog's two threads share. It imports no code, so that the thread starts quickly. */
import type { StoreOptions } from '../shared-store.js';

export const TICK_MS = 50;

/** Indexes into the array that the threads share. */
export enum Cell {
  /** Raised by the main thread at each tick of a timer. */
  Turns = 0,
  /** 1 while the main thread does a partition's own work. */
  Busy = 1,
}

export interface WatchdogData {
  readonly cells: Int32Array;
  /** The signals that ask the process to stop. `graceMs` is how long it then gives its effects. */
  readonly signals: readonly NodeJS.Signals[];
  readonly graceMs: number;
  /** The fields of a line in the log, or undefined for plain text. */
  readonly logFields: object | undefined;
  readonly store: StoreOptions;
}

export type WatchdogMessage = LeaseMessage | { readonly pulse: string };

export interface LeaseMessage {
  readonly partition: string;
  readonly holder: string;
  /** Undefined once it is held no longer. */
  readonly leaseMs: number | undefined;
}
