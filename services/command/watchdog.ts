import type { Logger } from 'pino';
import { Watchdog } from '../worker/watchdog/watchdog.js';
import { isSupervised } from './exit.js';
import { type StoreFlags, storeOptionsOf } from './flags.js';
import { logsPlainText } from './logger.js';

/** For a command that runs a net's code in its own process. */
export function startWatchdog(flags: StoreFlags & { readonly grace: number }, log: Logger): Watchdog {
  return new Watchdog({
    log,
    signals: isSupervised() ? ['SIGTERM', 'SIGHUP'] : ['SIGTERM', 'SIGHUP', 'SIGINT'],
    graceMs: flags.grace,
    logFields: logsPlainText() ? undefined : log.bindings(),
    store: storeOptionsOf(flags),
  });
}
