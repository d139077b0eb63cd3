import type { Limits } from '../../net/limits.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import type { Status } from '../../partition/requests/requests.js';
import type { Recorder } from './recorder.js';

/** What both `runSinglePartition` and `runClustered` are given. */
export interface RunOptions {
  readonly scenario: BuiltScenario;
  readonly limits: Limits;
  readonly seed: number;
  /** Infinity to run until the net has come to rest. */
  readonly forMs: number;
  readonly maxFirings: number;
  readonly recorder: Recorder;
  /** Call it now and then. Resolves to false if the run must end. */
  mayGoOn(): Promise<boolean>;
}

export interface RunResult {
  readonly status: Status;
  /** Whether it ended because `forMs` had passed. */
  readonly timeIsUp: boolean;
  readonly faults?: Record<string, number>;
}
