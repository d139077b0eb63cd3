/** Runs the data build until its own wants have ended; or with none, as a service. */

import { basename, join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { PetrimeshError, unlessDown } from '../../../libs/net/errors.js';
import { modelOf } from '../../../libs/net/net.js';
import { EXIT, exitStatusOf, stopSignal } from '../../command/exit.js';
import type { SessionFlags } from '../../command/flags.js';
import { newLogger } from '../../command/logger.js';
import { putInBatches, retryUntilStopped } from '../../command/retry.js';
import { type Session, serve, showIncidents, withSession } from '../../command/session.js';
import { counted } from '../../command/text.js';
import { findIn } from '../client/marking.js';
import { Refs } from '../client/refs.js';
import { requestOf, type WantView } from '../client/wants.js';
import { EXTERNAL, type Jobs } from '../jobs/jobs.js';
import { readJobs } from '../jobs/jobs-file.js';
import { expand } from '../jobs/refs.js';
import { INPUTS } from '../net/inputs.js';
import { databuildParts } from '../net/net.js';
import * as places from '../net/places.js';
import { orderOf, type TermFlags } from './flags.js';
import { describeEnd, describeTaints, nameOf } from './view.js';
import { watch, wholeMarking } from './watch.js';

interface DatabuildFlags extends SessionFlags, TermFlags {
  readonly jobs: string;
  readonly want?: readonly string[];
  readonly publish?: readonly string[];
  readonly taint?: readonly string[];
  readonly cascade?: boolean;
}

export async function databuild(flags: DatabuildFlags): Promise<void> {
  const { jobs, checkPrograms } = readJobs(flags.jobs);
  checkPrograms();
  const requests = (flags.want ?? []).map((ref) => requestOf(orderOf([ref], flags)));
  const published = expand(flags.publish ?? []);
  const tainted = expand(flags.taint ?? []);
  check(jobs, [...requests.flatMap(({ refs }) => refs), ...tainted], published);
  const serves = requests.length + published.length + tainted.length === 0;
  const log = newLogger(flags, !serves);
  const signal = stopSignal();
  // A command with wants of its own reports their failures itself.
  const loaded = { model: modelOf(databuildParts(jobs, { log: serves ? log : undefined }).net) };
  const source = { file: 'databuild', set: [`jobs=${JSON.stringify(resolve(flags.jobs))}`, `quiet=${!serves}`] };
  const data = flags.data ?? join(jobs.folder, '.petrimesh', basename(flags.jobs));
  await withSession({ loaded, source, flags, data, log, signal }, async (session) => {
    if (serves) return serve(session);
    const before = await retryUntilStopped(session, () => wholeMarking(session));
    await warnOfEarlierWants(session, log);
    if (tainted.length > 0)
      console.error(
        describeTaints(await retryUntilStopped(session, () => new Refs(session.client).taint(tainted, flags))),
      );
    if (published.length > 0) await retryUntilStopped(session, () => new Refs(session.client).publish(published));
    if (requests.length === 0) return;
    await putInBatches(session, { name: INPUTS.requests }, requests);
    const { wants, marking } = await watch(session, requests, log);
    if (!wants) {
      // The wants are cancelled, or the next start would go on with what the user has just stopped.
      const cancellations = requests.map(({ id }) => ({ id }));
      if (signal.aborted) await unlessDown(session.client.put(INPUTS.cancellations, cancellations));
      else await showIncidents(session, log);
      process.exitCode = signal.aborted ? exitStatusOf(signal.reason) : EXIT.failed;
      return;
    }
    const satisfied = wants.every(({ status }) => status === 'satisfied');
    const runs = (marking.firings.announce_run ?? 0) - (before.firings.announce_run ?? 0);
    if (flags.json) console.log(JSON.stringify({ status: satisfied ? 'satisfied' : 'failed', runs, wants }));
    else await report(session, wants, runs);
    if (!satisfied) process.exitCode = EXIT.failed;
  });
}

/** Checks all refs before any is put. The net would refuse the same ones, but only after it had accepted others. */
function check(jobs: Jobs, named: readonly string[], published: readonly string[]): void {
  const [refusal] = named.flatMap((ref) => jobs.refusalOf(ref) ?? []);
  if (refusal) throw new PetrimeshError('input', `${refusal}.`);
  const built = published.find((ref) => jobs.sourceOf(ref) !== EXTERNAL);
  if (built)
    throw new PetrimeshError('input', `'${built}' is not external, so it cannot be published. Want it instead.`);
}

async function warnOfEarlierWants(session: Session, log: Logger): Promise<void> {
  const earlier = await retryUntilStopped(session, () =>
    findIn(session.client, places.wants, undefined, ({ derived }) => !derived),
  );
  if (earlier)
    log.warn(
      {},
      `Earlier wants, such as for ${nameOf(earlier.refs)}, are still active, and go on for as long as this runs.`,
    );
}

async function report(session: Session, wants: readonly WantView[], runs: number): Promise<void> {
  const shown = new Set<string>();
  for (const want of wants) {
    const run = want.failure?.run;
    const output =
      run &&
      !shown.has(run) &&
      shown.add(run) &&
      (await retryUntilStopped(session, () => findIn(session.client, places.outputs, run)));
    console.log(describeEnd(want, output ? output.text : ''));
  }
  const satisfied = wants.filter(({ status }) => status === 'satisfied');
  console.log(`${satisfied.length} of ${counted(wants.length, 'want')} satisfied, with ${counted(runs, 'run')}.`);
}
