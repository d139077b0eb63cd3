/** The types of the crawler's tokens. */
import { z } from 'zod';
import { normalise } from '../reading/normalise.js';

export const DIRECT = 'direct';
export const MAX_CONCURRENCY = 64;

const priority = z.number().min(-1000).max(1000).optional();
const webUrl = z.string().refine((url) => normalise(url) !== undefined, 'it must be an HTTP or HTTPS URL');
const bytes = z.instanceof(Uint8Array);

/** A seed may hold no password, since it would be stored. */
export const Seed = z.object({
  url: webUrl.refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'it may hold no password'),
  priority,
});
export const Seen = z.object({ url: z.string(), domain: z.string() });
/** What only some requests have, and keep from link to fetch. */
const Trail = z
  .object({
    /** JSON that an extractor has sent along. */
    carried: z.string(),
    /** The URLs that have redirected to it, and whether one of them set a new cookie. */
    via: z.array(z.string()),
    gotCookie: z.literal(true),
    /** How the links that led to it have grown, by which a trap shows. See `reading/traps.ts`. */
    streak: z.number(),
  })
  .partial();
export const Link = Seen.extend({ depth: z.number(), redirects: z.number(), priority, ...Trail.shape });
/** `domain` must be that of the URL, or the request would escape that domain's delay. */
export const Retry = z
  .object({ url: webUrl, domain: z.string(), depth: z.number().default(0), sitemap: z.literal(true).optional() })
  .refine(({ url, domain }) => URL.parse(url)?.host === domain, {
    path: ['domain'],
    message: 'it must be the host and port of `url`',
  });

/** What a server needs to say that a page has not changed; and whether the stored one is `sound`, and so worth keeping. */
const Validators = z.object({ etag: z.string(), lastModified: z.string(), sound: z.boolean() }).partial();

/** A request. `origin` is the one whose robots.txt rules it, or that it asks for. */
export const Candidate = Seen.extend({
  kind: z.enum(['page', 'sitemap', 'robots']),
  origin: z.string(),
  depth: z.number(),
  redirects: z.number(),
  /** Lower goes first. */
  rank: z.number(),
  attempt: z.number(),
  /** Given for a URL that has been stored before. */
  again: Validators.optional(),
  ...Trail.shape,
});
/** After `allowedUntil`, robots.txt must be asked again. */
export const Target = Candidate.extend({ allowedUntil: z.number() });

const gap = z.number().min(0).max(86_400_000);
/** Null stands for the crawl's own setting. A domain has two origins, each with a robots.txt of its own. */
const Pace = z.object({
  delayMs: gap.nullable(),
  concurrency: z.number().int().min(1).max(MAX_CONCURRENCY).nullable(),
  httpCrawlDelayMs: gap,
  httpsCrawlDelayMs: gap,
});
/**
 * A lane is the right to make one request to a domain at a time. Slot 0 always exists, and `lanes` is how many the
 * domain has. `endedAt` is when the lane's last request ended, or 0. `adaptedMs` is the gap that its last answers call for.
 */
export const Lane = Pace.extend({
  domain: z.string(),
  slot: z.number(),
  lanes: z.number(),
  endedAt: z.number(),
  adaptedMs: z.number().optional(),
});
export const Policy = z.strictObject({
  ...Pace.partial().shape,
  domain: z
    .string()
    .refine(
      (domain) => ['http', 'https'].some((scheme) => URL.parse(`${scheme}://${domain}`)?.host === domain),
      'it must be a host in lower case, perhaps with a port',
    ),
});

export const Origin = z.object({ origin: z.string(), domain: z.string() });
const Rule = z.object({ allow: z.boolean(), parts: z.array(z.string()), whole: z.boolean() });
/** With an `error`, nothing is allowed. */
const Rules = Origin.extend({ rules: z.array(Rule), error: z.string().nullable() });
export const Verdict = Rules.extend({ crawlDelayMs: z.number() });
export const Robots = Rules.extend({ until: z.number() });

/** A proxy's URL without its login. `URL.origin` is "null" for a SOCKS one. */
export function proxyAddressOf({ protocol, host }: URL): string {
  return `${protocol}//${host}`;
}

function isProxyAddress(address: string): boolean {
  const url = /^(https?|socks4a?|socks5h?):/.test(address) ? URL.parse(address) : null;
  return url !== null && url.hostname !== '' && proxyAddressOf(url) === address;
}

export const ProxySlot = z.strictObject({
  address: z
    .string()
    .refine(
      (address) => address === DIRECT || isProxyAddress(address),
      'it must be as http://host:3128 or socks5://host:1080, with no password and no path',
    ),
  slot: z.number().int().min(0).default(0),
  /** Workers find `user:password` in the variable PETRIMESH_PROXY_ and this name. */
  credential: z
    .string()
    .regex(/^[A-Z\d_]{1,64}$/)
    .optional(),
  /** Its pause after each request, in place of the crawl's own setting. */
  delayMs: gap.optional(),
  /** It came from the settings, and is used only while they still have it. */
  listed: z.boolean().default(false),
  /** Failures in a row. */
  failures: z.number().int().min(0).default(0),
});

const Headers = z.array(z.tuple([z.string(), z.string()]));

export const Answer = z.object({
  status: z.number(),
  contentType: z.string().nullable(),
  location: z.string().nullable(),
  /** Those that the crawler reads; or to be archived, all but cookies. */
  headers: Headers,
  body: bytes,
  /** Its compressed data stops short. */
  cut: z.literal(true).optional(),
  /** It has set a cookie that the crawler did not have, or changed one. */
  gotCookie: z.literal(true).optional(),
  /** For a sitemap, in place of its body, which may be too large for a token. */
  listed: z
    .object({ pages: z.array(z.string()), sitemaps: z.array(z.string()), error: z.string().nullable() })
    .optional(),
});

export const Answered = Target.extend({ answer: Answer });
/** A try that has failed, and whether there is to be no other. */
export const Setback = Target.extend({ reason: z.string(), status: z.number().nullable(), isLast: z.boolean() });

export const Page = Seen.extend({
  /** Null where no answer came. */
  status: z.number().nullable(),
  depth: z.number(),
  attempts: z.number(),
  contentType: z.string().nullable(),
  title: z.string().nullable(),
  links: z.array(z.string()),
  error: z.string().nullable(),
  /** What may be missing, or why links were not followed. */
  note: z.string().nullable(),
  fetchedAt: z.number(),
  /** JSON. As text it can hold whatever an extractor returns. */
  data: z.string().optional(),
  raw: z.object({ headers: Headers, body: bytes }).optional(),
  /** Whether it replaces an earlier page of the same URL. */
  again: z.boolean(),
  validators: Validators.optional(),
  /** It is no page, but says how the reading of a sitemap has failed, or that it has now succeeded. */
  sitemap: z.literal(true).optional(),
});

export const FailedTry = Seen.extend({ attempt: z.number(), reason: z.string() });

export type Link = z.infer<typeof Link>;
export type Candidate = z.infer<typeof Candidate>;
export type Target = z.infer<typeof Target>;
export type Lane = z.infer<typeof Lane>;
export type Policy = z.infer<typeof Policy>;
export type Verdict = z.infer<typeof Verdict>;
export type ProxySlot = z.infer<typeof ProxySlot>;
export type Answer = z.infer<typeof Answer>;
export type Answered = z.infer<typeof Answered>;
export type Page = z.infer<typeof Page>;
