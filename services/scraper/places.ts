/** The crawler's places. All that concerns one domain is keyed by it, so a domain's gap is kept by one partition. */
import { place } from 'petrimesh';
import { z } from 'zod';

const Link = z.object({ url: z.string(), domain: z.string(), depth: z.number(), redirects: z.number() });
const Target = Link.extend({ attempt: z.number() });
const Failure = z.object({ url: z.string(), domain: z.string(), attempt: z.number(), reason: z.string() });
const ProxySlot = z.object({ address: z.string(), slot: z.number() });

const Answer = z.object({
  status: z.number(),
  contentType: z.string().nullable(),
  location: z.string().nullable(),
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
export type Target = z.infer<typeof Target>;
export type ProxySlot = z.infer<typeof ProxySlot>;
export type Answer = z.infer<typeof Answer>;
export type Page = z.infer<typeof Page>;

/** How many pages may wait at each stage, in each partition, before the stage before it stops. */
const STAGE_CAPACITY = 64;
const shallowFirst = { by: 'depth' } as const;

export const discovered = place('discovered', Link, { key: 'domain', order: shallowFirst });
export const seen = place('seen', Link.pick({ url: true, domain: true }), { key: 'domain', unique: ['url'] });
export const admitted = place('admitted', z.object({ count: z.number() }));
export const targets = place('prioritized_targets', Target, { key: 'domain', order: shallowFirst });
/** One token a domain, away during a request and then for the gap. */
export const domains = place('domains', Link.pick({ domain: true }), { key: 'domain', unique: [] });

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
