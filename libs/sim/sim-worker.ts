/** The production worker, with its standing by and its caretaking, in a simulated process. */

import type { Leases } from '../runtime/backend.js';
import type { Environment } from '../runtime/environment.js';
import { Worker } from '../runtime/workers/worker.js';
import type { SimProcess } from './sim-process.js';

export interface SimWorkerOptions
  extends Pick<
    Environment,
    | 'backend'
    | 'model'
    | 'limits'
    | 'effects'
    | 'timing'
    | 'random'
    | 'newId'
    | 'hasEnded'
    | 'observerFor'
    | 'stepBudget'
    | 'segmentRecords'
    | 'openStore'
  > {
  readonly partition: string;
  readonly pid: number;
  /** It wrongly takes the lease's holder for dead, once, and so deposes an owner that may be running. */
  readonly mistaken: boolean;
}

export interface SimWorkerObserver {
  count(what: string): void;
  tell(text: string): void;
  /** The code has failed. No simulated fault excuses that. */
  fail(error: Error): void;
}

/** Lines of the log that show which paths a run has taken. */
const NOTABLE = [
  [/^Standing by: /, 'stands by'],
  [/^Ready to take /, 'is a warm standby'],
  [/^Copying \d+ token/, 'rebuilds its local copy'],
  [/ Standing by\.$/, 'is deposed'],
  [/until the move has ended$/, 'takes care of a partition during a move'],
  [/since its removal$/, 'takes care of a removed partition'],
] as const;

export class SimWorker {
  private readonly worker: Worker;
  private stoodBy = false;

  constructor(
    readonly process: SimProcess,
    { partition, pid, mistaken, backend, hasEnded, ...rest }: SimWorkerOptions,
    private readonly observer: SimWorkerObserver,
  ) {
    let isMistaken = mistaken;
    const leases: Leases = {
      ...backend.leases,
      isConnected: async (holder) => !isMistaken && backend.leases.isConnected(holder),
    };
    const environment: Environment = {
      ...rest,
      backend: { ...backend, leases },
      mocked: true,
      clock: process,
      log: { info: this.note, warn: this.note, error: this.note },
      process: { pid, host: 'simulated' },
      hasEnded: (holder) => isMistaken || hasEnded(holder),
    };
    this.worker = new Worker(environment, {
      partition,
      partitions: [],
      setUp: async () => async () => {},
      onOwning: () => {
        isMistaken = false;
        if (this.stoodBy) this.tell('takes over as a standby');
        this.stoodBy = false;
      },
      onRemoved: () => process.end('is not needed any more'),
    });
    void this.worker.ended.then((error) => {
      if (error && process.alive) observer.fail(error);
      process.end(error ? 'fails' : 'stops');
    });
  }

  /** As SIGTERM does. */
  stop(graceMs: number): void {
    this.process.wake(() => void this.worker.stop(graceMs));
  }

  private readonly note = (_: object, message: string): void => {
    if (!this.process.alive) return;
    // A caretaker and a standby only log their failures, so that those do not end the worker.
    if (/^(Cannot (run|look after)|This standby cannot)/.test(message)) this.observer.fail(new Error(message));
    this.stoodBy ||= message.includes('Standing by');
    for (const [pattern, what] of NOTABLE) if (pattern.test(message)) this.tell(what);
  };

  private tell(what: string): void {
    this.observer.count(`a worker ${what}`);
    this.observer.tell(`a worker ${what}`);
  }
}
