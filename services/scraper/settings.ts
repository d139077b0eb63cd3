import { createRequire } from 'node:module';
import { z } from 'zod';

const { version } = createRequire(import.meta.url)('petrimesh/package.json');

export const Settings = z.object({
  /** Links are followed within their page's own site, and to these. */
  sites: z.array(z.string()).default([]),
  /** From the end of one request to a domain until the start of the next. */
  delayMs: z.number().nonnegative().default(1000),
  maxDepth: z.number().int().nonnegative().optional(),
  maxPages: z.number().int().positive().optional(),
  attempts: z.number().int().positive().default(4),
  /** The wait before the first retry. It doubles with each. */
  backoffMs: z.number().nonnegative().default(1000),
  timeoutMs: z.number().positive().default(30_000),
  maxBodyBytes: z
    .number()
    .int()
    .positive()
    .default(8 * 2 ** 20),
  userAgent: z
    .string()
    .regex(/^[a-z_-][ -~]{0,255}$/i, 'it must begin with a name, and have at most 256 ASCII characters')
    .default(`petrimesh/${version}`),
  /** For how long a robots.txt holds. RFC 9309 allows a day. */
  robotsMs: z.number().min(100).max(86_400_000).default(86_400_000),
  sitemaps: z.boolean().default(true),
  /** Tokens name a proxy by its address alone. Workers read its password from this file. */
  proxiesFile: z.string().optional(),
  allowPrivate: z.boolean().default(false),
});

export type Settings = z.infer<typeof Settings>;
