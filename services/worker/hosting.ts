/** Gives the runtime this process's real clock, ids and effects. */

import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { cacheFolder } from '../../libs/backends/cache-folder.js';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import type { Model } from '../../libs/net/model.js';
import type { Mock } from '../../libs/net/scenarios/scenario.js';
import type { Backend, Presence } from '../../libs/runtime/backend.js';
import { mockedEffects, realEffects } from '../../libs/runtime/effects/effects.js';
import { DEFAULT_TIMING, type Environment, type Log } from '../../libs/runtime/environment.js';
import { systemClock } from './clock.js';
import { openCopy } from './copy-files.js';
import type { Tracing } from './tracing.js';
import type { Watchdog } from './watchdog/watchdog.js';

export interface Hosting {
  readonly model: Model;
  /** If given, they stand in for every effect. */
  readonly mocks?: readonly Mock[] | undefined;
  readonly limits: Limits;
  readonly log: Log;
  /** The folder for local copies of tokens on disk. */
  readonly diskFolder?: string | undefined;
  /** Only a command has one. A program that calls `run` keeps its own signals and threads. */
  readonly watchdog?: Watchdog | undefined;
  readonly tracing?: Tracing | undefined;
  readonly stopFiring?: AbortSignal | undefined;
}

/** Inside a data folder, or the cache. */
export const DISK_FOLDER = 'disk';

export function newId(): string {
  return randomBytes(8).toString('hex');
}

export function environmentOf(
  { model, mocks, limits, log, watchdog, diskFolder, tracing, stopFiring }: Hosting,
  backend: Backend,
  timing = DEFAULT_TIMING,
): Environment {
  return {
    ...{ backend, model, limits, log, watchdog, tracer: tracing, stopFiring, timing, newId, hasEnded },
    effects: mocks ? mockedEffects(model, mocks, systemClock, Math.random) : realEffects,
    openStore: (partition) =>
      openCopy(diskFolder ?? join(cacheFolder(process.env), DISK_FOLDER), partition, watchdog !== undefined),
    mocked: Boolean(mocks),
    clock: systemClock,
    random: Math.random,
    process: { pid: process.pid, host: hostname() },
  };
}

function hasEnded({ host, pid }: Pick<Presence, 'pid' | 'host'>): boolean {
  if (host !== hostname()) return false;
  try {
    // A holder with this process's own id has ended: a restarted container gives out the same id again.
    return pid === process.pid || !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** Opens what the net's effects need, and returns how to close it. */
export async function setUp({ model, mocks, log, tracing }: Hosting): Promise<() => Promise<void>> {
  const closers: (() => Promise<void>)[] = tracing ? [tracing.flush] : [];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) {
      try {
        await closer?.();
      } catch (error) {
        log.warn({}, `Closing what the setup of net '${model.name}' opened failed: ${messageOf(error)}`);
      }
    }
  };
  try {
    for (const setup of mocks ? [] : model.setups) closers.push(await setup());
    return close;
  } catch (error) {
    await close();
    if (isPetrimeshError(error)) throw error;
    throw new PetrimeshError('unavailable', `The setup of net '${model.name}' failed: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
