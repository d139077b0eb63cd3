/** Tokens that several transitions make. */
import type { Frozen } from 'petrimesh';
import type { Candidate, Lane, Page, Verdict } from './colours.js';

export const DISALLOWED = 'Disallowed by robots.txt';
export const EXCLUDED = 'Excluded since it was found';
export const REDIRECT_LOOP = 'It is in a redirect loop';

/** `domains` is unique by slot, so this lane is dropped if the domain has one already, even one that is in use. */
export function firstLane(domain: string): Lane {
  return {
    domain,
    slot: 0,
    lanes: 1,
    endedAt: 0,
    delayMs: null,
    concurrency: null,
    httpCrawlDelayMs: 0,
    httpsCrawlDelayMs: 0,
  };
}

/** A verdict that allows everything. */
export function verdictFor(origin: string): Verdict {
  return { origin, domain: new URL(origin).host, rules: [], error: null, crawlDelayMs: 0 };
}

export function pageOf(request: Frozen<Candidate>, fetchedAt: number, found: Partial<Frozen<Page>>): Frozen<Page> {
  const { url, domain, depth, attempt: attempts, again, kind } = request;
  const rare = { ...(again?.sound && { validators: again }), ...(kind === 'sitemap' && { sitemap: true as const }) };
  return {
    url,
    domain,
    depth,
    attempts,
    fetchedAt,
    again: again !== undefined,
    status: null,
    contentType: null,
    title: null,
    links: [],
    error: null,
    note: null,
    ...rare,
    ...found,
  };
}
