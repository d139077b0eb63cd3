/** `worker`: owns one partition of a net on a shared store, or stands by for it. */

import { once } from 'node:events';
import { checkName } from '../../../../libs/net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../../../libs/net/errors.js';
import { DEFAULT_TIMING } from '../../../../libs/runtime/environment.js';
import { Worker } from '../../../../libs/runtime/workers/worker.js';
import { connectTo } from '../../../command/connect.js';
import { exitStatusOf, isSupervised, stopSignal, whenAborted } from '../../../command/exit.js';
import {
  type CommonFlags,
  limitChanges,
  type NetFlags,
  partitionNames,
  type StoreFlags,
} from '../../../command/flags.js';
import { limitHeapGrowthFor } from '../../../command/heap.js';
import { loadNet } from '../../../command/load-net.js';
import { newLogger, surviveStrayRejections } from '../../../command/logger.js';
import { startWatchdog } from '../../../command/watchdog.js';
import { environmentOf, setUp } from '../../../worker/hosting.js';
import { hostLimits } from '../../../worker/memory-limit.js';
import { serveProbes } from '../../../worker/probes.js';
import { checkNamesStore } from '../../../worker/shared-store.js';
import { startTracing } from '../../../worker/tracing.js';
import type { WorkerMessage } from '../../../worker/worker-processes.js';

interface WorkerFlags extends CommonFlags, NetFlags, StoreFlags {
  readonly partition: string;
  readonly partitions?: string;
  readonly dedicated?: boolean;
  readonly lease?: number;
  readonly diskDir?: string;
  readonly grace: number;
  readonly host: string;
  readonly healthPort?: number;
}

const MIN_LEASE_MS = 500;

export async function worker(file: string, flags: WorkerFlags): Promise<void> {
  if (!isSupervised()) return work(file, flags, () => {});
  const send = (message: WorkerMessage) =>
    new Promise((resolve) => process.send?.(message, undefined, undefined, resolve));
  const firing = new AbortController();
  process.on('message', (message: { stopFiring?: true }) => message.stopFiring && firing.abort());
  const [{ set }] = await once(process, 'message');
  try {
    await work(file, { ...flags, set }, (is) => void send({ is }), firing.signal);
  } catch (error) {
    // An `unavailable` error may pass, so the process just ends and is restarted. Others make the supervisor give up.
    if (!isPetrimeshError(error) || error.code === 'unavailable') throw error;
    await send({ is: 'failed', code: error.code, message: error.message });
    process.exitCode = exitStatusOf(error);
  }
}

async function work(
  file: string,
  flags: WorkerFlags,
  notify: (message: 'owning' | 'removed') => void,
  stopFiring?: AbortSignal,
): Promise<void> {
  const { partition, dedicated, grace, lease: leaseMs = DEFAULT_TIMING.leaseMs } = flags;
  checkNamesStore(flags);
  checkName('a partition', partition);
  const partitions = flags.partitions === undefined ? (dedicated ? [] : [partition]) : partitionNames(flags.partitions);
  if (dedicated && partitions.includes(partition)) {
    throw new PetrimeshError(
      'input',
      `--partitions lists those that share the keys. Leave the dedicated '${partition}' out.`,
    );
  }
  if (leaseMs < MIN_LEASE_MS) throw new PetrimeshError('input', `--lease must be ${MIN_LEASE_MS}ms or more.`);
  const limits = hostLimits(limitChanges(flags));
  // Early, since a container's first process ignores a signal that it has no handler for.
  const signal = stopSignal();
  const loaded = await loadNet(file, flags);
  // After the net's code has been loaded, since that may register an SDK of its own.
  const tracing = await startTracing();
  const log = newLogger(flags).child({ net: loaded.model.name, partition });
  surviveStrayRejections(log);
  limitHeapGrowthFor(loaded.model);
  let readiness = (): Promise<string> => Promise.reject(new Error('It is connecting to its store.'));
  if (flags.healthPort && !isSupervised()) await serveProbes(flags.host, flags.healthPort, () => readiness());
  const backend = await connectTo(flags, `petrimesh worker ${partition}`, limits, log, signal);
  const hosting = {
    ...loaded,
    limits,
    log,
    diskFolder: flags.diskDir,
    watchdog: startWatchdog(flags, log),
    tracing,
    stopFiring,
  };
  const environment = environmentOf(hosting, backend, { ...backend.timing, leaseMs });
  const running = new Worker(environment, {
    partition,
    dedicated,
    partitions,
    setUp: () => setUp(hosting),
    onOwning: () => notify('owning'),
    onRemoved: () => notify('removed'),
  });
  readiness = () => running.readiness();
  void whenAborted(signal).then(() => running.stop(grace));
  const error = await running.ended;
  await backend.close();
  if (error) throw error;
}
