/** `crawl`'s flags as the crawler's settings, and as the tokens that it is fed. */
import { resolve } from 'node:path';
import type { Logger } from 'pino';
import { PetrimeshError } from '../../../libs/net/errors.js';
import { duration, type SessionFlags } from '../../command/flags.js';
import { Policy } from '../net/colours.js';
import { readProxies } from '../reading/lists.js';
import { Settings } from '../settings.js';

/** The flag for each setting that has one of its own. */
const FLAGS = {
  ...{ delayMs: 'delay', backoffMs: 'backoff', timeoutMs: 'timeout', recrawlMs: 'recrawl', robotsMs: 'robotsTtl' },
  ...{
    proxyDelayMs: 'proxyDelay',
    maxBodyBytes: 'maxBytes',
    headers: 'header',
    fields: 'field',
    dropParams: 'dropParam',
    priorities: 'priority',
  },
} as Readonly<Record<string, string | undefined>>;

export interface CrawlFlags extends SessionFlags {
  readonly out: string;
  readonly format?: string;
  readonly failures?: string;
  readonly seeds?: string;
  readonly proxies?: string | false;
  readonly extractor?: string;
  readonly domain?: readonly string[];
  readonly priority?: readonly string[];
  readonly header?: readonly string[];
  readonly maxTime?: number;
  readonly retryFailed?: boolean;
  readonly allowPrivate?: boolean;
}

export function settingsOf(flags: CrawlFlags, keepBodies: boolean, log: Logger): Settings {
  for (const complaint of flags.proxies ? readProxies(flags.proxies).complaints : []) log.warn({}, complaint);
  const given = Object.keys(Settings.shape).map((name) => [name, flags[(FLAGS[name] ?? name) as keyof CrawlFlags]]);
  const { data, error } = Settings.safeParse({
    ...Object.fromEntries(given),
    priorities: flags.priority?.map(priorityOf),
    proxiesFile: flags.proxies ? resolve(flags.proxies) : undefined,
    extractor: flags.extractor && resolve(flags.extractor),
    keepBodies,
  });
  if (data) return data;
  const name = String(error.issues[0]?.path[0]);
  const flag = (FLAGS[name] ?? name).replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  throw new PetrimeshError('input', `--${flag} is wrong (${error.issues[0]?.message}). Correct it.`);
}

function priorityOf(text: string): { pattern: string; priority: number } {
  const [, pattern, priority] = /^(.+)=(-?\d+)$/s.exec(text) ?? [];
  if (pattern === undefined)
    throw new PetrimeshError('input', "Write --priority as PATTERN=NUMBER, such as '/news/=10'.");
  return { pattern, priority: Number(priority) };
}

export function policiesOf({ domain = [] }: CrawlFlags): Policy[] {
  return domain.map((text) => {
    try {
      const [, host, delay = '', concurrency] = /^([^=/@]+)=([^,]*)(?:,(\d+))?$/.exec(text) as RegExpExecArray;
      const { hostname } = new URL(`http://${host}`);
      const port = /:\d+$/.exec(host as string)?.[0].replace(/^:(80|443)$/, '') ?? '';
      return Policy.parse({
        domain: hostname + port,
        delayMs: delay ? duration(delay) : null,
        concurrency: concurrency ? Number(concurrency) : null,
      });
    } catch {
      throw new PetrimeshError(
        'input',
        `--domain ${text} is wrong. Write it as HOST=DELAY or HOST=DELAY,CONCURRENCY, such as example.com=250ms,4.`,
      );
    }
  });
}
