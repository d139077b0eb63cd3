/** A worker process for each of some partitions. What dies is restarted. */
import type { ChildProcess } from 'node:child_process';
import { type ErrorCode, PetrimeshError } from '../../libs/net/errors.js';
import type { Log } from '../../libs/runtime/environment.js';
import type { Retrier } from '../../libs/runtime/retrier.js';

const FIRST_RESTART_MS = 100;
const MAX_RESTART_MS = 5000;
/** After a process has lived this long, the wait before a restart goes back to its shortest. */
const STEADY_MS = 10_000;
/** On top of the grace for effects: a worker's last writes and the release of its lease. */
const KILL_AFTER_MS = 8000;
const MAX_FAILED_STARTS = 8;

/** What a worker tells its supervisor. A restart would not mend what it calls `failed`. */
export type WorkerMessage =
  { readonly is: 'owning' | 'removed' } | { readonly is: 'failed'; code: ErrorCode; message: string };

export class WorkerProcesses {
  private readonly workers = new Set<ChildProcess>();
  private readonly running = new Map<string, Promise<void>>();
  private stopping = false;

  constructor(
    private readonly spawn: (partition: string) => ChildProcess,
    private readonly retrier: Retrier,
    private readonly log: Log,
    private readonly fail: (error: Error) => void,
  ) {}

  /**
   * Runs a worker until the partition is removed. Resolves once a worker has owned the partition, or found it removed.
   */
  ensureRunning(partition: string): Promise<void> {
    const started =
      this.running.get(partition) ??
      new Promise<void>(
        (resolve) => void this.runUntilRemoved(partition, resolve).then(() => this.running.delete(partition)),
      );
    this.running.set(partition, started);
    return started;
  }

  /** Ends one of its workers that has stopped answering, and so has it restarted. Any other process is left alone. */
  replace(pid: number, partition: string): void {
    const worker = [...this.workers].find((each) => each.pid === pid);
    if (!worker || worker.killed || this.stopping) return;
    this.log.warn({ partition }, `The worker of partition '${partition}' is frozen. Ending it.`);
    worker.kill('SIGKILL');
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    await Promise.all(Array.from(this.workers, (worker) => terminate(worker, graceMs + KILL_AFTER_MS)));
  }

  private async runUntilRemoved(partition: string, onStarted: () => void): Promise<void> {
    let failedStarts = 0;
    let removed = false;
    for (let wait = FIRST_RESTART_MS; !this.stopping; wait = Math.min(wait * 2, MAX_RESTART_MS)) {
      const startedAt = performance.now();
      const worker = this.spawn(partition);
      this.workers.add(worker);
      failedStarts++;
      worker.on('message', (message: WorkerMessage) => {
        if (message.is === 'failed') return this.fail(new PetrimeshError(message.code, message.message));
        if (message.is === 'removed' && !removed) void terminate(worker, KILL_AFTER_MS);
        removed ||= message.is === 'removed';
        failedStarts = -Infinity;
        onStarted();
      });
      const how = await endOf(worker);
      this.workers.delete(worker);
      if (removed) return;
      if (performance.now() - startedAt > STEADY_MS) wait = FIRST_RESTART_MS;
      await this.retrier.sleep(wait);
      if (this.stopping) return;
      const ended = `The worker of partition '${partition}' ${how}`;
      if (failedStarts < MAX_FAILED_STARTS) this.log.warn({ partition }, `${ended}. Starting it again.`);
      else this.fail(new PetrimeshError('unavailable', `${ended}, each time that it started. See its output above.`));
    }
  }
}

function endOf(worker: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    worker.on('error', (error) => resolve(`could not run (${error.message})`));
    worker.on('exit', (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with status ${code}`));
  });
}

async function terminate(worker: ChildProcess, timeoutMs: number): Promise<void> {
  const timer = setTimeout(() => worker.kill('SIGKILL'), timeoutMs);
  worker.kill('SIGTERM');
  await endOf(worker);
  clearTimeout(timer);
}
