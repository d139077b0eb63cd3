import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Logger } from 'pino';
import { isPetrimeshError, PetrimeshError } from '../../libs/net/errors.js';
import { modelOf } from '../../libs/net/net.js';
import type { MarkingSummary } from '../../libs/partition/client/marking-view.js';
import { isPrivate, PrivateAddress } from '../scraper/addresses.js';
import { Fetcher } from '../scraper/fetcher.js';
import { parseSeed, readProxies, readSeeds } from '../scraper/lists.js';
import { crawler } from '../scraper/net.js';
import * as places from '../scraper/places.js';
import { Settings } from '../scraper/settings.js';
import { linkTo, siteOf } from '../scraper/urls.js';
import { untilRest } from '../worker/rest.js';
import { checkOutput, type Tally, writeOutput } from './crawl-output.js';
import { EXIT, exitStatusOf, stopSignal } from './exit.js';
import type { SessionFlags } from './flags.js';
import { newLogger, printable } from './logger.js';
import { Progress } from './progress.js';
import { type Session, withSession } from './session.js';
import { countTable, figure } from './text.js';

export interface CrawlFlags extends SessionFlags {
  readonly seeds?: string;
  readonly out: string;
  readonly delay: number;
  readonly proxies?: string;
  readonly maxPages?: number;
  readonly maxDepth?: number;
  readonly attempts?: number;
  readonly backoff?: number;
  readonly allowPrivate?: boolean;
  readonly userAgent?: string;
  readonly robotsTtl?: number;
  readonly sitemaps?: boolean;
}

const TOKENS_PER_PUT = 2000;
const RETRY_MS = 500;

export function crawlCommand(urls: readonly string[], flags: CrawlFlags): Promise<void> {
  return crawl(urls, flags, newLogger(flags.logLevel, true), stopSignal());
}

export async function crawl(
  urls: readonly string[],
  flags: CrawlFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const seeds = seedsFrom(urls, flags, log);
  for (const complaint of flags.proxies ? readProxies(flags.proxies).complaints : []) log.warn({}, complaint);
  await checkOutput(flags.out);
  const { delay: delayMs, backoff: backoffMs, maxPages, maxDepth, attempts, allowPrivate } = flags;
  const sites = [...new Set(seeds.map(siteOf))];
  const proxiesFile = flags.proxies && resolve(flags.proxies);
  const { userAgent, robotsTtl: robotsMs, sitemaps } = flags;
  const { data: settings, error } = Settings.safeParse({
    ...{
      sites,
      delayMs,
      backoffMs,
      maxPages,
      maxDepth,
      attempts,
      allowPrivate,
      proxiesFile,
      userAgent,
      robotsMs,
      sitemaps,
    },
  });
  if (!settings) {
    const [{ path, message }] = error.issues as [(typeof error.issues)[number]];
    const flag = { userAgent: '--user-agent', robotsMs: '--robots-ttl' }[String(path[0])] ?? String(path[0]);
    throw new PetrimeshError('input', `${flag} is wrong (${message}). Correct it.`);
  }
  const loaded = { model: modelOf(crawler(settings)) };
  const set = Object.entries(settings).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${JSON.stringify(value)}`,
  );
  const source = { file: fileURLToPath(new URL('../scraper/net.js', import.meta.url)), set };
  const data = flags.data ?? mkdtempSync(join(tmpdir(), 'petrimesh-crawl-'));
  let unfinished = false;
  try {
    await withSession({ loaded, source, flags, data, log, signal }, async (session) => {
      unfinished = true;
      await feed(session, places.announcedProxies.name, new Fetcher(settings).slots, signal);
      await feed(
        session,
        places.discovered.name,
        seeds.map((seed) => linkTo(seed)),
        signal,
      );
      const marking = await watch(session, signal);
      const write = () => writeOutput(session.client, flags.out);
      // What has gone to stdout cannot be written afresh.
      const tally = await (flags.out === '-' ? write() : persist(session, signal, write));
      unfinished = marking.status !== 'finished';
      report(marking, tally, flags);
      const nothingWorked = tally.failed === tally.pages;
      if (marking.status === 'running') process.exitCode = exitStatusOf(signal.reason);
      else if (unfinished || nothingWorked) process.exitCode = EXIT.failed;
    });
  } finally {
    if (!flags.data && unfinished && !flags.nats) log.info({}, `To go on, run the same command with --data ${data}`);
    else if (!flags.data) rmSync(data, { recursive: true, force: true });
  }
}

function seedsFrom(urls: readonly string[], { seeds: file, allowPrivate }: CrawlFlags, log: Logger): string[] {
  const listed = file === undefined ? undefined : readSeeds(file);
  for (const complaint of listed?.complaints ?? []) log.warn({}, complaint);
  const given = urls.map((text, i) => {
    const seed = parseSeed(text.trim());
    if (seed) return seed;
    throw new PetrimeshError(
      'input',
      `Seed ${i + 1} is not a URL such as https://example.com/, with no password. Correct it.`,
    );
  });
  const seeds = [...new Set([...given, ...(listed?.entries ?? [])])];
  const hostnames = seeds.map((seed) => new URL(seed).hostname);
  if (hostnames[0] === undefined)
    throw new PetrimeshError('input', 'There is nothing to crawl. Give a URL, or --seeds FILE.');
  if (!allowPrivate && hostnames.every(isPrivate))
    throw new PetrimeshError('input', new PrivateAddress(hostnames[0]).message);
  return seeds;
}

/** The net drops what it has had before, so every start may put the same again. */
async function feed(session: Session, place: string, tokens: readonly unknown[], signal: AbortSignal): Promise<void> {
  for (let at = 0; at < tokens.length; at += TOKENS_PER_PUT) {
    const remember = { key: randomUUID() };
    await persist(session, signal, () => session.client.put(place, tokens.slice(at, at + TOKENS_PER_PUT), remember));
  }
}

/** Outlasts the restart of a worker or of NATS. */
async function persist<T>({ ended }: Session, signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'full')) throw error;
      signal.throwIfAborted();
      const failure = await Promise.race([ended, sleep(RETRY_MS)]);
      if (failure) throw failure;
    }
  }
}

function watch(session: Session, signal: AbortSignal): Promise<MarkingSummary> {
  const progress = new Progress();
  const onProgress = ({ places: counts, missing }: MarkingSummary) => {
    const count = (...some: { name: string }[]) => figure(some.reduce((sum, { name }) => sum + (counts[name] ?? 0), 0));
    const text = `${count(places.stored)} stored, ${count(places.candidates, places.targets)} to fetch, ${count(places.failedLog)} failed tries`;
    progress.show(text, missing);
  };
  return untilRest(session.client, session, { signal, onProgress }).finally(() => progress.clear());
}

function report({ status, seconds, places: counts }: MarkingSummary, tally: Tally, { out, json }: CrawlFlags): void {
  const { pages, failed, statuses, partitions, domains, firstError } = tally;
  const print = out === '-' ? console.error : console.log;
  if (json) {
    print(JSON.stringify({ status, pages, failed, statuses, domains: domains.size, seconds, out }));
    return;
  }
  const ending = { finished: 'Finished', stuck: 'Stuck', running: 'Stopped' }[status];
  print(`${ending}: ${pages} URLs of ${domains.size} domain(s) in ${seconds.toFixed(1)} s, ${failed} of them failed.`);
  print(countTable('By status', statuses));
  if (partitions.size > 1) print(countTable('By partition', Object.fromEntries(partitions)));
  if (status === 'finished' && counts[places.discovered.name]) print('--max-pages was reached, and more links wait.');
  if (firstError) print(`First failure: ${printable(firstError)}`);
  if (out !== '-') print(`The pages are in ${out}`);
}
