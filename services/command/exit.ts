/** Exit statuses, and the signals that stop a command. */
import { constants } from 'node:os';
import { isPetrimeshError } from '../../libs/net/errors.js';

export const EXIT = { done: 0, failed: 1, usage: 2 };
/** npm passes on the Ctrl-C that the terminal has already sent, so a prompt second signal is not the user's. */
const ECHO_MS = 1000;

export class Interrupted extends Error {
  constructor(readonly signal: 'SIGINT' | 'SIGTERM' | 'SIGHUP') {
    super(`Stopped by ${signal}`);
  }
}

export function exitStatusOf(error: unknown): number {
  if (error instanceof Interrupted) return 128 + constants.signals[error.signal];
  const wrongInput =
    isPetrimeshError(error) && ['input', 'definition', 'not-found', 'forbidden', 'conflict'].includes(error.code);
  return wrongInput ? EXIT.usage : EXIT.failed;
}

/** Whether this is a worker that `run` or `crawl` started. */
export function isSupervised(): boolean {
  return Boolean(process.env.PETRIMESH_SUPERVISED && process.send);
}

/** Aborts when the process is asked to stop. A second Ctrl-C ends it at once, which loses nothing acknowledged. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Infinity;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      // Ctrl-C reaches a supervised worker too. It waits for its supervisor, which may still need it, as to write a
      // crawl's pages.
      if (name === 'SIGINT' && isSupervised()) return;
      if (name === 'SIGINT' && performance.now() - firstAt > ECHO_MS) process.exit(exitStatusOf(new Interrupted(name)));
      firstAt = Math.min(firstAt, performance.now());
      controller.abort(new Interrupted(name));
    });
  }
  // A worker whose supervisor has died must not stay behind.
  const orphaned = () => controller.abort(new Interrupted('SIGHUP'));
  if (isSupervised() && !process.connected) orphaned();
  else if (isSupervised()) process.on('disconnect', orphaned);
  return controller.signal;
}

export function whenAborted(signal: AbortSignal): Promise<undefined> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener('abort', () => resolve(undefined));
  });
}
