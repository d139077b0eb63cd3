/** A domain's delay and concurrency. Each of its lanes carries both, and a policy changes all lanes at once. */
import { after, many, place, subnet, transition } from 'petrimesh';
import { z } from 'zod';
import type { Settings } from '../settings.js';
import { Lane } from './colours.js';
import { ON_DISK, PLAIN_NAMES, policies } from './places.js';
import { firstLane } from './tokens.js';

/** With `adaptive`: the least gap after a failure, and the most that failures and slow answers lead to. */
const ADAPTED_MS = { afterFailure: 500, most: 60_000 };

export type Pacing = ReturnType<typeof pacingOf>;

export const pacingOf = (settings: Settings) => subnet('pacing', () => contents(settings), PLAIN_NAMES);

function contents(settings: Settings) {
  /** A token for each request that a domain may have at once. It is locked during a request, and then delayed for the gap. */
  const lanes = place('domains', Lane, { ...ON_DISK, unique: ['slot'] });
  /** A delayed token for each Retry-After or 429. While a domain has one, nothing is fetched from it. */
  const silences = place('silences', z.object({ domain: z.string() }), { key: 'domain' });

  const first = { on: { slot: { is: 0 } }, early: true } as const;
  const transitions = [
    transition('open_domain')
      .read('policy', policies)
      .unless(lanes)
      .put({ domain: lanes }, ({ policy }) => ({ domain: firstLane(policy.domain) })),
    // A domain starts with one lane, and the crawl's own concurrency may have changed since its last policy.
    transition('resize_domain', { priority: 1 })
      .read('first', lanes, first)
      .guard('it has the wrong number of lanes', ({ first }) => first.lanes !== lanesOf(first, settings))
      .unless(policies)
      .put({ policy: policies }, ({ first }) => ({ policy: { domain: first.domain } })),
    // Nothing is fetched while a policy waits, so every lane comes free. The new gap counts from the last request.
    transition('apply_policy')
      .take('policy', policies)
      .take('first', lanes, first)
      .take('others', lanes, { count: ({ first }) => first.lanes - 1, early: true })
      .put({ lanes: many(lanes) }, ({ policy, first, others }, { now }) => {
        const lane = { ...first, ...policy };
        const endedAt = Math.max(first.endedAt, ...others.map((other) => other.endedAt));
        const count = lanesOf(lane, settings);
        const wait = Math.max(0, endedAt + gapOf(lane, settings) - now);
        return {
          lanes: Array.from({ length: count }, (_, slot) => after(wait, { ...lane, slot, lanes: count, endedAt })),
        };
      }),
    transition('end_silence')
      .take('silence', silences)
      .put({}, () => ({})),
  ];
  return { transitions, lanes, silences };
}

const crawlDelayOf = (lane: Lane) => Math.max(lane.httpCrawlDelayMs, lane.httpsCrawlDelayMs);

export function gapOf(lane: Lane, { delayMs, adaptive }: Settings): number {
  return Math.max(lane.delayMs ?? delayMs, crawlDelayOf(lane), adaptive ? (lane.adaptedMs ?? 0) : 0);
}

/** A Crawl-delay is between any two requests, so it leaves one lane. */
export function lanesOf(lane: Lane, { concurrency }: Settings): number {
  return crawlDelayOf(lane) > 0 ? 1 : (lane.concurrency ?? concurrency);
}

/**
 * A lane after a request, delayed for its gap. With `adaptive`, the gap moves halfway towards the time that the answer
 * took, and doubles if there was none.
 */
export function released(
  lane: Lane,
  settings: Settings,
  endedAt: number,
  how: { tookMs?: number | undefined; hasFailed?: boolean },
) {
  const next = { ...lane, endedAt };
  if (settings.adaptive && (how.hasFailed || how.tookMs !== undefined)) {
    const gap = gapOf(lane, settings);
    const ms = how.hasFailed ? Math.max(2 * gap, ADAPTED_MS.afterFailure) : (gap + (how.tookMs ?? 0)) / 2;
    next.adaptedMs = Math.min(Math.floor(ms), ADAPTED_MS.most);
  }
  return after(gapOf(next, settings), next);
}
