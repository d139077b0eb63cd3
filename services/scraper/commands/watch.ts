/** Follows a crawl until it ends, one way or another. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { MarkingSummary } from '../../../libs/admin/client/marking-view.js';
import { Progress } from '../../command/progress.js';
import { retryUntilStopped } from '../../command/retry.js';
import type { Session } from '../../command/session.js';
import { figure } from '../../command/text.js';
import { systemClock } from '../../worker/clock.js';
import { untilIdle } from '../../worker/until-idle.js';
import type { ProxySlot } from '../net/colours.js';
import * as places from '../net/places.js';
import type { Settings } from '../settings.js';

const BENCH_POLL_MS = 100;
const WORK = [
  ...[
    places.seeds,
    places.discovered,
    places.retries,
    places.sitemaps,
    places.candidates,
    places.targets,
    places.policies,
  ],
  ...[places.rawHtml, places.verdicts, places.parsed, places.validated, places.announcedProxies],
];

/** With how the crawl ended, in words. */
export type Ending = MarkingSummary & {
  readonly ending: 'Finished' | 'Stuck' | 'Stopped' | 'Out of time' | 'Out of proxies';
};

/** `feeding` ends once every seed is in. */
export async function watch(
  session: Session,
  feeding: (signal: AbortSignal) => Promise<void>,
  { attempts }: Settings,
  maxMs = Infinity,
): Promise<Ending> {
  const progress = new Progress();
  const over = new AbortController();
  const deadline = systemClock.now() + maxMs;
  const signal = AbortSignal.any([session.signal, over.signal]);
  const seeds = { fed: false, failure: undefined as unknown };
  const fed = feeding(signal).then(
    () => {
      seeds.fed = true;
    },
    (failure) => {
      if (!signal.aborted) seeds.failure = failure;
      over.abort();
    },
  );
  const onProgress = (marking: MarkingSummary) => {
    progress.show(describe(marking), marking.missing);
    if (systemClock.now() >= deadline) over.abort();
  };
  try {
    for (; ; await sleep(BENCH_POLL_MS)) {
      const complete = seeds.fed;
      const marking = await untilIdle(session.client, session, { signal, onProgress, isEnough: onlyDelaysAreLeft });
      if (seeds.failure) throw seeds.failure;
      const { status, places: counts } = marking;
      if (status === 'stuck') return { ...marking, ending: 'Stuck' };
      const waiting = counts[places.targets.name];
      if (complete && status === 'finished' && !waiting) return { ...marking, ending: 'Finished' };
      if (signal.aborted)
        return { ...marking, status: 'running', ending: session.signal.aborted ? 'Stopped' : 'Out of time' };
      // The net is idle although targets wait, so every proxy is in `benched`.
      if (waiting && (await retryUntilStopped(session, () => allHaveFailed(session, attempts))))
        return { ...marking, status: 'stuck', ending: 'Out of proxies' };
      onProgress(marking);
    }
  } finally {
    over.abort();
    await fed;
    progress.clear();
  }
}

function describe({ places: counts, running }: MarkingSummary): string {
  const count = (...some: { name: string }[]) => figure(some.reduce((sum, { name }) => sum + (counts[name] ?? 0), 0));
  const benched = counts[places.benched.name] ? `, ${count(places.benched)} proxies benched` : '';
  const waiting = `${count(places.candidates, places.targets)} to fetch, ${running} in hand`;
  return `${count(places.stored)} stored, ${waiting}, ${count(places.failedLog)} failed tries${benched}`;
}

/**
 * Whether the net only waits for domains' delays to end. The output need not wait for those, which a Retry-After can
 * make a day.
 */
function onlyDelaysAreLeft(marking: MarkingSummary, before: MarkingSummary): boolean {
  const { places: counts, firings, running, inTransit, incidents, moving, missing } = marking;
  const idle = running + inTransit + incidents + missing.length === 0 && !moving;
  // `seen` holds new links as well as marks of known URLs. Each firing of `discover` makes one mark, so any further
  // tokens may be work.
  const marksOnly = (counts[places.seen.name] ?? 0) <= (firings.discover ?? 0);
  // Partitions answer at different moments. Only two equal answers show one state.
  return idle && marksOnly && WORK.every(({ name }) => !counts[name]) && isDeepStrictEqual(marking, before);
}

async function allHaveFailed({ client }: Session, times: number): Promise<boolean> {
  const counts = [];
  for await (const { value } of client.tokens(places.benched.name)) counts.push((value as ProxySlot).failures);
  // A proxy that has just left `benched` is not in the list, but it makes the net run again.
  return counts.every((failures) => failures >= times) && (await client.marking()).status === 'finished';
}
