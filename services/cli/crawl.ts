import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { isPetrimeshError, PetrimeshError } from '../../libs/net/errors.js';
import { modelOf } from '../../libs/net/net.js';
import type { MarkingSummary } from '../../libs/partition/client/marking-view.js';
import type { Page, ProxySlot } from '../scraper/colours.js';
import { Extractor } from '../scraper/extractor.js';
import { crawler } from '../scraper/net.js';
import * as places from '../scraper/places.js';
import { Routes } from '../scraper/routes.js';
import type { Settings } from '../scraper/settings.js';
import { systemClock } from '../worker/clock.js';
import { untilRest } from '../worker/rest.js';
import { type Format, formatOf, WRITERS } from './crawl-formats.js';
import { checkOutput, latestPages, writeOutput } from './crawl-output.js';
import { type CrawlFlags, policiesOf, seedsOf, settingsOf } from './crawl-settings.js';
import { hasFailed, Tally } from './crawl-summary.js';
import { EXIT, exitStatusOf, stopSignal } from './exit.js';
import { newLogger } from './logger.js';
import { Progress } from './progress.js';
import { type Session, withSession } from './session.js';
import { figure } from './text.js';

const TOKENS_PER_PUT = 2000;
const RETRY_MS = 500;
const BENCH_POLL_MS = 100;

/** With how the crawl ended, in words. */
type Ending = MarkingSummary & { readonly ending: 'Finished' | 'Stuck' | 'Stopped' | 'Out of time' | 'Out of proxies' };

export function crawlCommand(urls: readonly string[], flags: CrawlFlags): Promise<void> {
  return crawl(urls, flags, newLogger(flags.logLevel, true), stopSignal());
}

export async function crawl(
  urls: readonly string[],
  flags: CrawlFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const [seeds, policies, format] = [seedsOf(urls, flags, log), policiesOf(flags), formatOf(flags.out, flags.format)];
  const settings = settingsOf(flags, seeds, format.startsWith('warc'), log);
  const failures = flags.failures === undefined ? undefined : ([flags.failures, formatOf(flags.failures)] as const);
  for (const out of [flags.out, flags.failures ?? '-']) await checkOutput(out);
  if (flags.retryFailed && !flags.data && !flags.nats) {
    throw new PetrimeshError('input', '--retry-failed needs the earlier crawl. Give its --data.');
  }
  await new Extractor(settings).load();
  const loaded = { model: modelOf(crawler(settings)) };
  const set = Object.entries(settings).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${JSON.stringify(value)}`,
  );
  const data = flags.data ?? mkdtempSync(join(tmpdir(), 'petrimesh-crawl-'));
  let unfinished = false;
  try {
    await withSession({ loaded, source: { file: 'crawler', set }, flags, data, log, signal }, async (session) => {
      unfinished = true;
      await feed(session, places.announcedProxies.name, new Routes(settings).slots, signal);
      await feed(session, places.policies.name, policies, signal);
      if (flags.retryFailed)
        await feed(session, places.retries.name, await persist(session, signal, () => failedUrls(session)), signal);
      await feed(
        session,
        places.seeds.name,
        seeds.map((url) => ({ url })),
        signal,
      );
      const end = await watch(session, signal, settings, flags.maxTime);
      const write = (out: string, as: Format, only?: (page: Page) => boolean) => {
        const attempt = () => writePages(session, out, (pages) => WRITERS[as](pages, settings), only);
        // What has gone to stdout cannot be written afresh.
        return out === '-' ? attempt() : persist(session, signal, attempt);
      };
      const tally = await write(flags.out, format);
      if (failures) await write(...failures, hasFailed);
      unfinished = end.ending !== 'Finished';
      report(end, tally, flags);
      if (end.ending === 'Stopped') process.exitCode = exitStatusOf(signal.reason);
      else if (end.ending !== 'Out of time' && (unfinished || tally.failed === tally.pages))
        process.exitCode = EXIT.failed;
    });
  } finally {
    if (!flags.data && unfinished && !flags.nats) log.info({}, `To go on, run the same command with --data ${data}`);
    else if (!flags.data) rmSync(data, { recursive: true, force: true });
  }
}

async function failedUrls({ client }: Session): Promise<unknown[]> {
  const failed = [];
  for await (const { page } of latestPages(client))
    if (hasFailed(page)) failed.push({ url: page.url, domain: page.domain, depth: page.depth });
  return failed;
}

async function writePages(
  { client }: Session,
  out: string,
  writer: (pages: AsyncIterable<Page>) => AsyncIterable<string | Uint8Array>,
  only: (page: Page) => boolean = () => true,
): Promise<Tally> {
  const tally = new Tally();
  async function* pages() {
    for await (const { page, partition } of latestPages(client)) {
      tally.add(page, partition);
      if (only(page)) yield page;
    }
  }
  await writeOutput(out, writer(pages()));
  return tally;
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

async function watch(
  session: Session,
  interrupt: AbortSignal,
  { attempts }: Settings,
  maxMs = Infinity,
): Promise<Ending> {
  const [progress, timeIsUp, deadline] = [new Progress(), new AbortController(), systemClock.now() + maxMs];
  const signal = AbortSignal.any([interrupt, timeIsUp.signal]);
  const onProgress = ({ places: counts, missing, running }: MarkingSummary) => {
    const count = (...some: { name: string }[]) => figure(some.reduce((sum, { name }) => sum + (counts[name] ?? 0), 0));
    const benched = counts[places.benched.name] ? `, ${count(places.benched)} proxies benched` : '';
    const waiting = `${count(places.candidates, places.targets)} to fetch, ${running} in hand`;
    progress.show(
      `${count(places.stored)} stored, ${waiting}, ${count(places.failedLog)} failed tries${benched}`,
      missing,
    );
    if (systemClock.now() >= deadline) timeIsUp.abort();
  };
  try {
    for (; ; await sleep(BENCH_POLL_MS)) {
      const marking = await untilRest(session.client, session, { signal, onProgress });
      const { status, places: counts } = marking;
      if (status === 'stuck') return { ...marking, ending: 'Stuck' };
      if (status === 'finished' && !counts[places.targets.name]) return { ...marking, ending: 'Finished' };
      if (signal.aborted)
        return { ...marking, status: 'running', ending: interrupt.aborted ? 'Stopped' : 'Out of time' };
      // The net is at rest although targets wait, so every proxy is on the bench.
      if (await persist(session, signal, () => allHaveFailed(session, attempts)))
        return { ...marking, status: 'stuck', ending: 'Out of proxies' };
      onProgress(marking);
    }
  } finally {
    progress.clear();
  }
}

async function allHaveFailed({ client }: Session, times: number): Promise<boolean> {
  const counts = [];
  for await (const { value } of client.tokens(places.benched.name)) counts.push((value as ProxySlot).failures);
  // One that has just come off the bench makes the net run again.
  return counts.every((failures) => failures >= times) && (await client.marking()).status === 'finished';
}

function report({ status, ending, seconds, places: counts }: Ending, tally: Tally, { out, json }: CrawlFlags): void {
  const { pages, failed, statuses, hosts } = tally;
  const print = out === '-' ? console.error : console.log;
  if (json) {
    print(JSON.stringify({ status, pages, failed, statuses, domains: hosts.size, seconds, out }));
    return;
  }
  print(`${ending}: ${pages} URLs of ${hosts.size} domain(s) in ${seconds.toFixed(1)} s, ${failed} of them failed.`);
  for (const part of tally.describe()) print(part);
  if (ending === 'Out of proxies')
    print('Every proxy keeps refusing connections or its password. Check them. No URL has lost an attempt.');
  if (ending === 'Finished' && counts[places.discovered.name]) print('--max-pages was reached, and more links wait.');
  if (out !== '-') print(`The pages are in ${out}`);
}
