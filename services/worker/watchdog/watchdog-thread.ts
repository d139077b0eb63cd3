/** The watchdog's own thread. See `watchdog.ts`. */

import { writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Keeper } from './watchdog-leases.js';
import { Cell, type LeaseMessage, TICK_MS, type WatchdogData, type WatchdogMessage } from './watchdog-protocol.js';

const REPORT_AFTER_MS = 10_000;
/** How long a stuck process may ignore a stop signal, on top of the grace for effects. */
const STOP_AFTER_MS = 2000;
/**
 * A step that lasts this long is taken for a guard that loops. The lease is then left to expire, so that a standby can
 * try.
 */
const MAX_BUSY_MS = 120_000;
const RENEWALS_PER_LEASE = 5;
/** Loading the store's client takes time that a short lease does not have once the main thread is stuck. */
const PRELOAD_AFTER_MS = 1500;
const STACK_TIMEOUT_MS = 500;
const SUSPENDED_MS = 1000;
const PINO_ERROR = 50;

interface KeptLease extends LeaseMessage {
  renewedAt: number;
  hasPulse?: boolean;
  stopPulse?: Promise<() => void> | undefined;
}

const { cells, signals, graceMs, logFields, store } = workerData as WatchdogData;
const leases = new Map<string, KeptLease>();
let turns = 0;
let turnedAt = performance.now();
let tickedAt = turnedAt;
let reported = false;
let signalled: { readonly name: string; readonly at: number } | undefined;
let keeper: Promise<Keeper> | undefined;

parentPort?.on('message', (message: WatchdogMessage) => {
  const known = leases.get('pulse' in message ? message.pulse : message.holder);
  if ('pulse' in message) return void Object.assign(known ?? {}, { hasPulse: true });
  if (known) setPulse(known, false);
  if (message.leaseMs === undefined) return void leases.delete(message.holder);
  leases.set(message.holder, { ...message, renewedAt: 0 });
  setTimeout(loadKeeper, PRELOAD_AFTER_MS);
});

setInterval(() => {
  const now = performance.now();
  // If this thread has stood still too, the whole process was suspended, and no code is to blame.
  if (now - tickedAt > SUSPENDED_MS) turnedAt += now - tickedAt;
  tickedAt = now;
  if (Atomics.load(cells, Cell.Turns) !== turns) {
    turns = Atomics.load(cells, Cell.Turns);
    turnedAt = now;
    reported = false;
  }
  keepLeases(now);
  if (signalled && now - Math.max(turnedAt, signalled.at) > graceMs + STOP_AFTER_MS) {
    const message = `The process cannot heed ${signalled.name}, and is ended now. Nothing that was acknowledged is lost.`;
    signalled = undefined;
    void report(message).finally(() => process.kill(process.pid, 'SIGKILL'));
  } else if (!reported && now - turnedAt > REPORT_AFTER_MS) {
    reported = true;
    void report(`Nothing has been fired or answered for ${REPORT_AFTER_MS / 1000} s.`);
  }
}, TICK_MS);

for (const name of signals) {
  createRequire(import.meta.url)('internal/process/signal').startListeningIfSignal(name);
  process.on(name, () => {
    signalled ??= { name, at: performance.now() };
  });
}

/**
 * Keeps leases while the main thread is stuck: for up to MAX_BUSY_MS in the partition's own work, and for one lease's
 * length in anything else, such as an effect that blocks.
 */
function keepLeases(now: number): void {
  const stuckMs = now - turnedAt;
  const isBusy = Atomics.load(cells, Cell.Busy) === 1;
  for (const lease of leases.values()) {
    const { leaseMs = 0, renewedAt } = lease;
    const every = leaseMs / RENEWALS_PER_LEASE;
    const isHealthy = stuckMs <= (isBusy ? Math.max(leaseMs, MAX_BUSY_MS) : leaseMs);
    if (lease.hasPulse) setPulse(lease, isHealthy);
    if (!isHealthy || stuckMs < Math.max(2 * TICK_MS, every / 2) || now - renewedAt < every) continue;
    lease.renewedAt = now;
    // A failure is ignored: while the store cannot be reached, a standby does not count the time against the lease either.
    loadKeeper()
      .then((keeper) => keeper.renew(lease))
      .catch(() => {});
  }
}

function setPulse(lease: KeptLease, isOn: boolean): void {
  if (isOn) lease.stopPulse ??= loadKeeper().then((keeper) => keeper.pulse(lease.holder));
  else {
    void lease.stopPulse?.then((stop) => stop());
    lease.stopPulse = undefined;
  }
}

function loadKeeper(): Promise<Keeper> {
  keeper ??= import('./watchdog-leases.js').then(({ Keeper }) => new Keeper(store));
  return keeper;
}

async function report(consequence: string): Promise<void> {
  const stack = await Promise.race([mainStack(), sleep(STACK_TIMEOUT_MS)]);
  const msg = `${consequence} Some code does not return, such as a guard, an output function or an effect that loops.`;
  const line = logFields
    ? JSON.stringify({ level: PINO_ERROR, time: Date.now(), pid: process.pid, ...logFields, stack, msg })
    : `error: ${msg}${stack ? `\n${stack}` : ''}`;
  // Not through process.stderr, which passes through the main thread.
  writeSync(2, `${line}\n`);
}

/** The inspector can interrupt JavaScript that loops. It opens no port. */
async function mainStack(): Promise<string | undefined> {
  const session = new (await import('node:inspector/promises')).Session();
  session.connectToMainThread();
  const { result } = await session.post('Runtime.evaluate', { expression: 'new Error().stack' });
  session.disconnect();
  // The first two lines are of the expression itself.
  return String(result.value).split('\n').slice(2).join('\n') || undefined;
}
