/** Follows the command's own wants until they end, and says what holds them up. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { MarkingSummary } from '../../../libs/admin/client/marking-view.js';
import { PetrimeshError, unlessDown } from '../../../libs/net/errors.js';
import { Progress } from '../../command/progress.js';
import { retryUntilStopped } from '../../command/retry.js';
import type { Session } from '../../command/session.js';
import { counted, figure } from '../../command/text.js';
import { valuesIn } from '../client/marking.js';
import { describeRetry } from '../client/tree.js';
import { type requestOf, viewOf, type WantView } from '../client/wants.js';
import * as places from '../net/places.js';
import { nameOf } from './view.js';

const POLL_MS = 50;
const CHECK_EVERY_MS = 500;

export async function wholeMarking({ client }: Session): Promise<MarkingSummary> {
  const marking = await client.marking();
  if (marking.missing.length > 0) throw new PetrimeshError('unavailable', 'A partition does not answer.');
  return marking;
}

/** Gives no wants if it is interrupted, or the net is stuck. */
export async function watch(session: Session, requests: readonly ReturnType<typeof requestOf>[], log: Logger) {
  const { client, signal } = session;
  const progress = new Progress();
  const ends = new Map<string, WantView | undefined>(requests.map(({ id }) => [id, undefined]));
  const began = Date.now();
  const logged = new Set<string>();
  const warnOnce = (text: string) => {
    if (logged.has(text)) return;
    logged.add(text);
    progress.clear();
    log.warn({}, text);
  };
  const noteEnds = async () => {
    for await (const want of valuesIn(client, places.endedWants))
      if (ends.has(want.want)) ends.set(want.want, viewOf(want));
  };
  let failure: Error | undefined;
  void session.ended.then((error) => {
    failure = error;
  });
  let endedSeen = -1;
  let nextCheckAt = 0;
  let checkedState = '';
  try {
    for (; ; await sleep(POLL_MS)) {
      if (failure) throw failure;
      const marking = await unlessDown(client.marking());
      if (signal.aborted) return {};
      if (!marking) continue;
      const { places: counts, firings, status, missing } = marking;
      const everEnded = (counts[places.endedWants.name] ?? 0) + (firings.forget_want ?? 0);
      if (everEnded !== endedSeen && missing.length === 0) await retryUntilStopped(session, noteEnds);
      if (missing.length === 0) endedSeen = everEnded;
      const wants = [...ends.values()].filter((want) => want !== undefined);
      if (wants.length === ends.size)
        return { wants, marking: await retryUntilStopped(session, () => wholeMarking(session)) };
      if (status === 'stuck') return {};
      for (const { id, refs, dataTime = began, slaMs = Infinity } of requests)
        if (Date.now() > dataTime + slaMs && !ends.get(id)) warnOnce(`${nameOf(refs)} is late`);
      const state = JSON.stringify([status, firings]);
      if (state !== checkedState && Date.now() > nextCheckAt && missing.length === 0) {
        checkedState = state;
        nextCheckAt = Date.now() + CHECK_EVERY_MS;
        for (const text of await retryUntilStopped(session, () => reasonsForWaiting(session, marking))) warnOnce(text);
      }
      const { live, building, queued, waiting, ready, failed } = places;
      const refs = [live, building, queued, waiting, failed].map(({ name }) => `${figure(counts[name])} ${name}`);
      const retrying = counts[ready.name] ? `, ${figure(counts[ready.name])} to try again` : '';
      progress.show(`${wants.length} of ${counted(ends.size, 'want')} ended; ${refs.join(', ')}${retrying}`, missing);
    }
  } finally {
    progress.clear();
  }
}

async function reasonsForWaiting({ client }: Session, { status }: MarkingSummary): Promise<string[]> {
  const retries = new Map<string, string>();
  for await (const { ref, retry } of valuesIn(client, places.ready))
    if (retry) retries.set(retry.run, `${ref}: ${describeRetry(retry)}`);
  if (status !== 'finished') return [...retries.values()];
  // When the net is idle, a ref that is demanded and waits for no other must be external.
  const refs = new Set<string>();
  for await (const { ref, told } of valuesIn(client, places.demands)) if (told === 'nothing') refs.add(ref);
  for await (const { ref } of valuesIn(client, places.waiting)) refs.delete(ref);
  const remedy = 'Use `petrimesh refs publish`, or start again with --publish';
  return refs.size > 0 ? [`Waiting for ${nameOf([...refs].sort())} to be published. ${remedy}.`] : [];
}
