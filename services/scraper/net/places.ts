/**
 * The crawler's places. All that concerns one domain is keyed by it, so a domain's gap is kept by one partition. Those
 * that have a token for each URL are on disk, so memory grows only with the number of hosts.
 */
import { place } from 'petrimesh';
import { z } from 'zod';
import * as colours from './colours.js';

const { Candidate, Lane, Link, Origin, Page, ProxySlot, Seen, Target } = colours;

/** How many pages may wait at each stage, in each partition, before the stage before it stops. */
const STAGE = { key: 'domain', capacity: 64 } as const;
const BY_RANK = { key: 'domain', order: { by: 'rank' }, disk: true } as const;

export const seeds = place('seeds', colours.Seed, { capacity: 20_000 });
export const seen = place('seen', Link.partial({ depth: true, redirects: true }), {
  key: 'domain',
  unique: ['url'],
  disk: true,
});
export const discovered = place('discovered', Link, { key: 'domain', order: { by: 'depth' }, disk: true });
export const admitted = place('admitted', z.object({ count: z.number() }));
/** URLs to fetch although they have been seen. */
export const retries = place('retries', colours.Retry, { key: 'domain' });
export const cooling = place('cooling', Candidate, { key: 'domain', unique: ['url'], background: true, disk: true });
export const candidates = place('candidates', Candidate, BY_RANK);
export const targets = place('prioritized_targets', Target, BY_RANK);

/**
 * The lanes: a token for each request that a domain may have at once. It is locked during a request, and then delayed
 * for the gap.
 */
export const domains = place('domains', Lane, { key: 'domain', unique: ['slot'] });
export const policies = place('domain_policies', colours.Policy, { key: 'domain' });
/** A delayed token for each Retry-After or 429. While a domain has one, nothing is fetched from it. */
export const silences = place('silences', z.object({ domain: z.string() }), { key: 'domain' });

/** Origins whose robots.txt has been asked for and is not yet in `robots`. */
export const askedOrigins = place('asked_origins', Origin, { key: 'domain', unique: ['origin'] });
export const verdicts = place('verdicts', colours.Verdict, { key: 'domain' });
/** Each is delayed until it expires, so arcs that use the rules read it with `early`. */
export const robots = place('robots', colours.Robots, { key: 'domain', background: true });
export const sitemaps = place('sitemaps', Link, { key: 'domain', unique: ['url'] });
export const seenSitemaps = place('seen_sitemaps', Seen, { key: 'domain', unique: ['url'] });

export const announcedProxies = place('announced_proxies', ProxySlot);
/**
 * Every proxy that has joined, to drop duplicates. `proxies` is lent between partitions, so it cannot be unique itself
 * (S8).
 */
export const knownProxies = place('known_proxies', ProxySlot, { unique: ['address', 'slot'] });
export const proxies = place('available_proxies', ProxySlot);
/**
 * Proxies that wait out a back-off after a failure. A background place, so that the crawl can finish while they wait.
 */
export const benched = place('benched_proxies', ProxySlot, { background: true });

export const rawHtml = place('raw_html', Target.extend({ answer: colours.Answer }), STAGE);
export const parsed = place('parsed', Page, STAGE);
export const validated = place('validated', Page, STAGE);
export const stored = place('stored', Page, { key: 'domain', archive: true });
export const offered = place('offered_pages', Page, { key: 'domain', capacity: 1024 });
export const failedLog = place('failed_log', colours.FailedTry, { key: 'domain', archive: true });
