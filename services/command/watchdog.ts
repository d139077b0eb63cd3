import type { Logger } from 'pino';
import { Watchdog } from '../worker/watchdog.js';
import { isSupervised } from './exit.js';
import { type NatsFlags, natsOptionsOf } from './flags.js';
import { logsPlainText } from './logger.js';

/** For a command that runs a net's code in its own process. */
export function startWatchdog(flags: NatsFlags & { readonly grace: number }, log: Logger): Watchdog {
  return new Watchdog({
    log,
    signals: isSupervised() ? ['SIGTERM', 'SIGHUP'] : ['SIGTERM', 'SIGHUP', 'SIGINT'],
    graceMs: flags.grace,
    logFields: logsPlainText() ? undefined : log.bindings(),
    ...(flags.nats && { nats: { url: flags.nats, options: natsOptionsOf(flags) } }),
  });
}
