import { createRequire } from 'node:module';
import { z } from 'zod';
import { MAX_CONCURRENCY } from './net/colours.js';

const { version } = createRequire(import.meta.url)('petrimesh/package.json');

/** With its links and its data, a page must fit in one token. */
export const MAX_BODY_BYTES = 8 * 2 ** 20;
const DAY_MS = 86_400_000;

const pattern = z.string().superRefine((text, context) => {
  try {
    new RegExp(text);
  } catch (error) {
    context.addIssue((error as Error).message);
  }
});
/** The message never quotes it, since it may hold a secret. */
const header = z
  .string()
  .regex(
    /^(?!(host|connection|content-length|transfer-encoding|keep-alive|upgrade|expect|user-agent|accept-encoding|proxy-authorization):)[\w!#$%&'*+.^`|~-]+:[\t -~]*$/i,
    "it must be as 'Name: value' in ASCII, and not one that the crawler sets itself",
  );

/** `docs/crawler.md` says what each means. */
export const Settings = z.object({
  /** Links are followed within their page's own site, and to these. */
  sites: z.array(z.string()).default([]),
  include: z.array(pattern).default([]),
  exclude: z.array(pattern).default([]),
  priorities: z.array(z.object({ pattern, priority: z.number().min(-1000).max(1000) })).default([]),
  /** Whether traps are cut, and session ids are dropped from links. */
  cutTraps: z.boolean().default(true),
  canonical: z.boolean().default(false),
  dropTracking: z.boolean().default(false),
  dropParams: z
    .array(z.string().regex(/^[^\s=&?#;,*]+\*?$/, "it must be one parameter's name, which may end in *"))
    .default([]),
  maxDepth: z.number().int().nonnegative().default(1000),
  maxPages: z.number().int().positive().optional(),
  maxBodyBytes: z.number().int().positive().max(MAX_BODY_BYTES).default(MAX_BODY_BYTES),
  timeoutMs: z.number().positive().default(30_000),

  /** From the end of one request to a domain until the start of the next. */
  delayMs: z.number().nonnegative().default(1000),
  concurrency: z.number().int().min(1).max(MAX_CONCURRENCY).default(1),
  /** Whether a slow or failing domain gets a longer delay. */
  adaptive: z.boolean().default(false),
  /** The most requests in any second, to all domains together. */
  maxRate: z.number().int().positive().optional(),
  attempts: z.number().int().positive().default(4),
  /** The least wait before the first retry. It doubles with each. */
  backoffMs: z.number().nonnegative().default(1000),
  recrawlMs: z.number().positive().optional(),

  userAgent: z
    .string()
    .regex(/^[a-z_-][ -~]{0,255}$/i, 'it must begin with a name, and have at most 256 ASCII characters')
    .default(`petrimesh/${version}`),
  headers: z.array(header).default([]),
  cookies: z.boolean().default(true),
  /** A SQLite file, which the workers on one machine may share. Without it, each keeps its cookies in memory. */
  cookiesFile: z.string().min(1).optional(),
  /** For how long a robots.txt holds. RFC 9309 allows a day. */
  robotsMs: z.number().min(100).max(DAY_MS).default(DAY_MS),
  sitemaps: z.boolean().default(true),
  allowPrivate: z.boolean().default(false),

  /** Tokens name a proxy by its address alone. Workers read its password from this file. */
  proxiesFile: z.string().optional(),
  proxyDelayMs: z.number().nonnegative().default(0),
  /** Whether, without that file, requests are made from the workers themselves. */
  direct: z.boolean().default(true),
  /** Whether the proxies are the net's initial tokens. `crawl` puts them itself, at every start, so its list may change. */
  initialProxies: z.boolean().default(true),

  fields: z.array(z.string()).default([]),
  item: z.string().optional(),
  extractor: z.string().optional(),
  /** Whether answers are stored whole, as WARC needs them. */
  keepBodies: z.boolean().default(false),
  /** Whether each stored page is also put to the output `offered_pages`, for another net to take. */
  offer: z.boolean().default(false),
});

export type Settings = z.infer<typeof Settings>;
