/**
 * A domain's delay and concurrency. Each of its tokens in `domains`, a lane, carries both, and a policy changes all
 * lanes at once.
 */
import { after, many, transition } from 'petrimesh';
import type { Settings } from '../settings.js';
import type { Lane } from './colours.js';
import { domains, policies, silences } from './places.js';
import { firstLane } from './tokens.js';

const crawlDelayOf = (lane: Lane) => Math.max(lane.httpCrawlDelayMs, lane.httpsCrawlDelayMs);

export function gapOf(lane: Lane, { delayMs }: Settings): number {
  return Math.max(lane.delayMs ?? delayMs, crawlDelayOf(lane));
}

/** A Crawl-delay is between any two requests, so it leaves one lane. */
export function lanesOf(lane: Lane, { concurrency }: Settings): number {
  return crawlDelayOf(lane) > 0 ? 1 : (lane.concurrency ?? concurrency);
}

export function pacing(settings: Settings) {
  return [openDomain, resize(settings), applyPolicy(settings), endSilence];
}

const openDomain = transition('open_domain')
  .read('policy', policies)
  .unless(domains)
  .put({ domain: domains }, ({ policy }) => ({ domain: firstLane(policy.domain) }));

/** A domain starts with one lane, and the crawl's own concurrency may have changed since its last policy. */
function resize(settings: Settings) {
  return transition('resize_domain', { priority: 1 })
    .read('first', domains, { on: { slot: { is: 0 } }, early: true })
    .guard('it has the wrong number of lanes', ({ first }) => first.lanes !== lanesOf(first, settings))
    .unless(policies)
    .put({ policy: policies }, ({ first }) => ({ policy: { domain: first.domain } }));
}

/** Nothing is fetched while a policy waits, so every lane comes free. The new gap counts from the last request. */
function applyPolicy(settings: Settings) {
  return transition('apply_policy')
    .take('policy', policies)
    .take('first', domains, { on: { slot: { is: 0 } }, early: true })
    .take('others', domains, { count: ({ first }) => first.lanes - 1, early: true })
    .put({ lanes: many(domains) }, ({ policy, first, others }, { now }) => {
      const lane = { ...first, ...policy };
      const endedAt = Math.max(first.endedAt, ...others.map((other) => other.endedAt));
      const lanes = lanesOf(lane, settings);
      const wait = Math.max(0, endedAt + gapOf(lane, settings) - now);
      return { lanes: Array.from({ length: lanes }, (_, slot) => after(wait, { ...lane, slot, lanes, endedAt })) };
    });
}

const endSilence = transition('end_silence')
  .take('silence', silences)
  .put({}, () => ({}));
