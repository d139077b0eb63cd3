/**
 * The places through which the crawler meets the outside: its inputs, its output and its archives. Each subnet has its own
 * beside these. All that concerns one domain is keyed by it, so a domain's gap is kept by one partition.
 */
import { place } from 'petrimesh';
import * as colours from './colours.js';

export const seeds = place('seeds', colours.Seed, { capacity: 20_000 });
/** URLs to fetch although they have been seen. */
export const retries = place('retries', colours.Retry, { key: 'domain' });
export const policies = place('domain_policies', colours.Policy, { key: 'domain' });
export const announcedProxies = place('announced_proxies', colours.ProxySlot);

export const offered = place('offered_pages', colours.Page, { key: 'domain', capacity: 1024 });
export const stored = place('stored', colours.Page, { key: 'domain', archive: true });
export const failedLog = place('failed_log', colours.FailedTry, { key: 'domain', archive: true });

/** For every place that has a token for each URL or for each host. */
export const ON_DISK = { key: 'domain', disk: true } as const;

/** For every subnet. Stored crawls know their places by the plain names. */
export const PLAIN_NAMES = { prefix: false };
