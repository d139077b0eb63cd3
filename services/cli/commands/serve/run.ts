/** `run`: runs a net and its HTTP API on this machine. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { MarkingSummary } from '../../../../libs/admin/client/marking-view.js';
import { EXIT, exitStatusOf, stopSignal } from '../../../command/exit.js';
import type { NetFlags, SessionFlags } from '../../../command/flags.js';
import { loadNet } from '../../../command/load-net.js';
import { newLogger, surviveStrayRejections } from '../../../command/logger.js';
import { Progress } from '../../../command/progress.js';
import { type Session, serve, withSession } from '../../../command/session.js';
import { countTable } from '../../../command/text.js';
import { untilIdle } from '../../../worker/until-idle.js';

type RunFlags = SessionFlags & NetFlags & { readonly untilFinished?: boolean };

export async function run(file: string, flags: RunFlags): Promise<void> {
  const loaded = await loadNet(file, flags);
  const signal = stopSignal();
  const log = newLogger(flags, flags.untilFinished);
  surviveStrayRejections(log);
  // A scenario's effects are mocks, so unless asked its state is not kept, nor mixed with the real net's.
  const scratch = flags.scenario && !flags.data ? mkdtempSync(join(tmpdir(), 'petrimesh-')) : undefined;
  const data = flags.data ?? scratch ?? join('.petrimesh', encodeURIComponent(loaded.model.name).replace(/^\./, '%2E'));
  try {
    const marking = await withSession({ loaded, source: { ...flags, file }, flags, data, log, signal }, (session) =>
      flags.untilFinished ? watch(session) : serve(session),
    );
    if (!marking) return;
    const { status, firings, places, seconds } = marking;
    console.log(flags.json ? JSON.stringify({ status, firings, places, seconds }) : describe(marking));
    if (status !== 'finished') process.exitCode = status === 'stuck' ? EXIT.failed : exitStatusOf(signal.reason);
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

async function watch(session: Session): Promise<MarkingSummary> {
  const progress = new Progress();
  const onProgress = ({ firings, running, missing }: MarkingSummary) => {
    const total = Object.values(firings).reduce((sum, count) => sum + count, 0);
    progress.show(`${total.toLocaleString('en')} firings, ${running} running`, missing);
  };
  return untilIdle(session.client, session, { signal: session.signal, onProgress }).finally(() => progress.clear());
}

function describe({ status, firings, places, seconds, incidents }: MarkingSummary): string {
  const stuck =
    incidents > 0 ? `with ${incidents} incident(s)` : 'because a place is at its capacity or the memory at its limit';
  const ending = { finished: 'Finished', stuck: `Stuck ${stuck},`, running: 'Stopped' }[status];
  return [
    `${ending} after ${seconds.toFixed(2)} s.`,
    countTable('Firings', firings),
    countTable('Tokens', places),
  ].join('\n');
}
