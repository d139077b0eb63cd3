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
import type { Settings } from '../settings.js';

const BENCH_POLL_MS = 100;
/** The places whose every token is work to be done. */
const WORK = [
  ...['seeds', 'discovered', 'retries', 'repeats', 'sitemaps', 'candidates', 'prioritized_targets', 'domain_policies'],
  ...['raw_html', 'setbacks', 'verdicts', 'parsed', 'validated', 'announced_proxies'],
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
      const waiting = counts.prioritized_targets;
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
  const count = (...some: string[]) => figure(some.reduce((sum, name) => sum + (counts[name] ?? 0), 0));
  const benched = counts.benched_proxies ? `, ${count('benched_proxies')} proxies benched` : '';
  const waiting = `${count('candidates', 'prioritized_targets')} to fetch, ${running} in hand`;
  return `${count('stored')} stored, ${waiting}, ${count('failed_log')} failed tries${benched}`;
}

/**
 * Whether the net only waits for domains' delays to end. The output need not wait for those, which a Retry-After can
 * make a day.
 */
function onlyDelaysAreLeft(marking: MarkingSummary, before: MarkingSummary): boolean {
  const { places: counts, firings, running, inTransit, incidents, moving, missing } = marking;
  const idle = running + inTransit + incidents + missing.length === 0 && !moving;
  // `seen` and `requests` hold new links as well as marks of known URLs. Each of these firings makes one mark, so any
  // further tokens may be work.
  const { discover = 0, request_new = 0, request_known = 0 } = firings;
  const marksOnly = (counts.seen ?? 0) <= discover && (counts.requests ?? 0) <= request_new + request_known;
  // Partitions answer at different moments. Only two equal answers show one state.
  return idle && marksOnly && WORK.every((name) => !counts[name]) && isDeepStrictEqual(marking, before);
}

async function allHaveFailed({ client }: Session, times: number): Promise<boolean> {
  const counts = [];
  for await (const { value } of client.tokens('benched_proxies')) counts.push((value as ProxySlot).failures);
  // A proxy that has just left `benched` is not in the list, but it makes the net run again.
  return counts.every((failures) => failures >= times) && (await client.marking()).status === 'finished';
}
