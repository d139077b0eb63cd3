/** The crawler's places. All that concerns one domain is keyed by it, so a domain's gap is kept by one partition. */
import { place } from 'petrimesh';
import { z } from 'zod';

const Link = z.object({ url: z.string(), domain: z.string(), depth: z.number(), redirects: z.number() });
const Seen = Link.pick({ url: true, domain: true });
/** A request. `origin` is the one whose robots.txt rules it, or that it asks for. */
const Candidate = Link.extend({ kind: z.enum(['page', 'sitemap', 'robots']), origin: z.string(), attempt: z.number() });
/** After `allowedUntil`, robots.txt must be asked again. */
const Target = Candidate.extend({ allowedUntil: z.number() });
const Origin = z.object({ origin: z.string(), domain: z.string() });
const Rule = z.object({ allow: z.boolean(), parts: z.array(z.string()), whole: z.boolean() });
/** With an `error`, nothing is allowed. */
const Rules = Origin.extend({ rules: z.array(Rule), error: z.string().nullable() });
const Verdict = Rules.extend({ crawlDelayMs: z.number() });
const Failure = z.object({ url: z.string(), domain: z.string(), attempt: z.number(), reason: z.string() });
const ProxySlot = z.object({ address: z.string(), slot: z.number() });

const Answer = z.object({
  status: z.number(),
  contentType: z.string().nullable(),
  location: z.string().nullable(),
  /** The X-Robots-Tag headers. */
  robotsTags: z.array(z.string()),
  body: z.instanceof(Uint8Array),
});

/** A line of the output. `status` is null where no answer came. */
const Page = z.object({
  url: z.string(),
  domain: z.string(),
  status: z.number().nullable(),
  depth: z.number(),
  attempts: z.number(),
  contentType: z.string().nullable(),
  title: z.string().nullable(),
  links: z.array(z.string()),
  error: z.string().nullable(),
});

export type Link = z.infer<typeof Link>;
export type Candidate = z.infer<typeof Candidate>;
export type Verdict = z.infer<typeof Verdict>;
export type Target = z.infer<typeof Target>;
export type ProxySlot = z.infer<typeof ProxySlot>;
export type Answer = z.infer<typeof Answer>;
export type Page = z.infer<typeof Page>;

/** How many pages may wait at each stage, in each partition, before the stage before it stops. */
const STAGE_CAPACITY = 64;
const shallowFirst = { by: 'depth' } as const;

/** An outsider's link with another domain than its URL's would slip past that domain's gap. */
const OwnLink = Link.refine(({ url, domain }) => /^https?:\/\/[^/]*\//.test(url) && URL.parse(url)?.host === domain, {
  path: ['domain'],
  message: 'it must be the host and port of `url`, which is HTTP or HTTPS with a path',
});

export const discovered = place('discovered', OwnLink, { key: 'domain', order: shallowFirst });
export const seen = place('seen', Seen, { key: 'domain', unique: ['url'] });
export const admitted = place('admitted', z.object({ count: z.number() }));
export const candidates = place('candidates', Candidate, { key: 'domain', order: shallowFirst });
export const targets = place('prioritized_targets', Target, { key: 'domain', order: shallowFirst });
/** One token a domain, away during a request and then for the gap. */
export const domains = place('domains', z.object({ domain: z.string(), crawlDelayMs: z.number() }), {
  key: 'domain',
  unique: [],
});

/** From when robots.txt is first needed until it expires. */
export const askedOrigins = place('asked_origins', Origin, { key: 'domain', unique: ['origin'] });
export const verdicts = place('verdicts', Verdict, { key: 'domain' });
export const robots = place('robots', Rules.extend({ until: z.number() }), { key: 'domain' });
export const expiries = place('robots_expiries', Origin, { key: 'domain', background: true });
export const sitemaps = place('sitemaps', Link, { key: 'domain' });
export const seenSitemaps = place('seen_sitemaps', Seen, { key: 'domain', unique: ['url'] });

export const announcedProxies = place('announced_proxies', ProxySlot);
/** The register: `proxies` is lent, so it cannot itself be unique (S8). */
export const knownProxies = place('known_proxies', ProxySlot, { unique: ['address', 'slot'] });
export const proxies = place('available_proxies', ProxySlot);

export const rawHtml = place('raw_html', Target.extend({ answer: Answer }), {
  key: 'domain',
  capacity: STAGE_CAPACITY,
});
export const parsed = place('parsed', Page, { key: 'domain', capacity: STAGE_CAPACITY });
export const validated = place('validated', Page, { key: 'domain', capacity: STAGE_CAPACITY });
export const stored = place('stored', Page, { key: 'domain', archive: true });
export const failedLog = place('failed_log', Failure, { key: 'domain', archive: true });
