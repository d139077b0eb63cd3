/** A worker process for each of some partitions. What dies is restarted. */
import type { ChildProcess } from 'node:child_process';
import { type ErrorCode, PetrimeshError } from '../../libs/net/errors.js';
import type { Log } from '../../libs/runtime/environment.js';
import type { Retrier } from '../../libs/runtime/retrier.js';

const FIRST_RESTART_MS = 100;
const MAX_RESTART_MS = 5000;
/** A process that lived this long is restarted promptly again. */
const STEADY_MS = 10_000;
/** On top of the grace for effects: a worker's last writes and the release of its lease. */
const KILL_AFTER_MS = 8000;
const MAX_FAILED_STARTS = 8;

/** What a worker tells its supervisor. A restart would not mend what it calls `failed`. */
export type WorkerNews =
  { readonly is: 'owning' | 'removed' } | { readonly is: 'failed'; code: ErrorCode; message: string };

export class WorkerProcesses {
  private readonly workers = new Set<ChildProcess>();
  private readonly kept = new Map<string, Promise<void>>();
  private stopping = false;

  constructor(
    private readonly spawn: (partition: string) => ChildProcess,
    private readonly retrier: Retrier,
    private readonly log: Log,
    private readonly fail: (error: Error) => void,
  ) {}

  /** Keeps a worker for the partition until that has been removed. Resolves once it has first owned it, or found it removed. */
  keep(partition: string): Promise<void> {
    const started =
      this.kept.get(partition) ??
      new Promise<void>((resolve) => void this.restart(partition, resolve).then(() => this.kept.delete(partition)));
    this.kept.set(partition, started);
    return started;
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    await Promise.all(Array.from(this.workers, (worker) => terminate(worker, graceMs + KILL_AFTER_MS)));
  }

  private async restart(partition: string, onStarted: () => void): Promise<void> {
    let failedStarts = 0;
    let removed = false;
    for (let wait = FIRST_RESTART_MS; !this.stopping; wait = Math.min(wait * 2, MAX_RESTART_MS)) {
      const born = performance.now();
      const worker = this.spawn(partition);
      this.workers.add(worker);
      failedStarts++;
      worker.on('message', (news: WorkerNews) => {
        if (news.is === 'failed') return this.fail(new PetrimeshError(news.code, news.message));
        if (news.is === 'removed' && !removed) void terminate(worker, KILL_AFTER_MS);
        removed ||= news.is === 'removed';
        failedStarts = -Infinity;
        onStarted();
      });
      const how = await endOf(worker);
      this.workers.delete(worker);
      if (removed) return;
      if (performance.now() - born > STEADY_MS) wait = FIRST_RESTART_MS;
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

async function terminate(worker: ChildProcess, patienceMs: number): Promise<void> {
  const timer = setTimeout(() => worker.kill('SIGKILL'), patienceMs);
  worker.kill('SIGTERM');
  await endOf(worker);
  clearTimeout(timer);
}
