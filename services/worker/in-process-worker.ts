import { resolve } from 'node:path';
import { checkName } from '../../libs/net/checks.js';
import { Retrier } from '../../libs/runtime/retrier.js';
import { Worker } from '../../libs/runtime/workers/worker.js';
import { systemClock } from './clock.js';
import type { Started } from './embedded.js';
import { DISK_FOLDER, environmentOf, type Hosting, setUp } from './hosting.js';
import { openShared, type StoreOptions } from './shared-store.js';

const READY_POLL_MS = 200;

/**
 * Runs a partition's worker in this process. It resolves once the partition answers: from here, or from another process
 * that owns it, for which this one then stands by.
 */
export async function startWorker(
  hosting: Hosting,
  store: StoreOptions,
  partition: string,
  data: string | undefined,
): Promise<Started> {
  const { model, limits, log } = hosting;
  checkName('a partition', partition);
  const backend = await openShared(store, `petrimesh ${model.name}`, limits, (warning) => log.warn({}, warning));
  const waiting = new Retrier(systemClock);
  const diskFolder = data && resolve(data, DISK_FOLDER);
  const worker = new Worker(environmentOf({ ...hosting, diskFolder }, backend, backend.timing), {
    ...{ partition, partitions: [partition], setUp: () => setUp(hosting) },
    onOwning: () => waiting.stop(),
  });
  let hasEnded = false;
  const ended = worker.ended.finally(() => {
    hasEnded = true;
    waiting.stop();
    return backend.close();
  });
  do await waiting.sleep(READY_POLL_MS);
  while (!waiting.stopped && !(await worker.readiness().catch(() => false)));
  if (hasEnded) throw await ended;
  return { backend, ended, stop: (graceMs) => worker.stop(graceMs).then(() => ended.then(() => {})) };
}
