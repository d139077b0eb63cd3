import { z } from 'zod';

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
  /** Tokens name a proxy by its address alone. Workers read its password from this file. */
  proxiesFile: z.string().optional(),
  allowPrivate: z.boolean().default(false),
});

export type Settings = z.infer<typeof Settings>;
