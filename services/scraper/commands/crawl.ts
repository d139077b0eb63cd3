/** `crawl`: runs the crawler, puts its seeds, waits for its end, and writes the pages. */

import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { PetrimeshError } from '../../../libs/net/errors.js';
import { modelOf } from '../../../libs/net/net.js';
import { EXIT, exitStatusOf, stopSignal } from '../../command/exit.js';
import { newLogger } from '../../command/logger.js';
import { writeOutput } from '../../command/output.js';
import { putInBatches, retryUntilStopped } from '../../command/retry.js';
import { type Session, showIncidents, withSession } from '../../command/session.js';
import { namesStore } from '../../worker/shared-store.js';
import { HttpClient } from '../fetching/http-client.js';
import { DIRECT, type Page, type ProxySlot } from '../net/colours.js';
import { crawlerParts } from '../net/net.js';
import * as places from '../net/places.js';
import { Extractor } from '../reading/extractor.js';
import { checkOutputs, type Format, formatOf, textFor } from './formats.js';
import { latestPages } from './output.js';
import { feedSeeds, seedsOf } from './seeds.js';
import { type CrawlFlags, policiesOf, settingsOf } from './settings.js';
import { hasFailed, Tally } from './summary.js';
import { type Ending, watch } from './watch.js';

export function crawlCommand(urls: readonly string[], flags: CrawlFlags): Promise<void> {
  return crawl(urls, flags, newLogger(flags, true), stopSignal());
}

export async function crawl(
  urls: readonly string[],
  flags: CrawlFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const policies = policiesOf(flags);
  const format = formatOf(flags.out, flags.format);
  const failures = flags.failures === undefined ? undefined : ([flags.failures, formatOf(flags.failures)] as const);
  await checkOutputs(flags);
  const seeds = await seedsOf(urls, flags, log, signal);
  const settings = settingsOf(flags, format.startsWith('warc'), log);
  if (flags.retryFailed && !namesStore(flags) && !(flags.data && existsSync(flags.data))) {
    throw new PetrimeshError('input', '--retry-failed needs the earlier crawl. Give its --data.');
  }
  await new Extractor(settings).load();
  const data = flags.data ?? mkdtempSync(join(tmpdir(), 'petrimesh-crawl-'));
  settings.cookiesFile = resolve(data, 'cookies.db');
  settings.initialProxies = false;
  const loaded = { model: modelOf(crawlerParts(settings, seeds.sites).net) };
  // Only worker processes need these, and the sites may take many megabytes.
  const forWorkers = flags.partitions || namesStore(flags) ? { ...settings, sites: [...seeds.sites] } : {};
  const set = Object.entries(forWorkers).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${JSON.stringify(value)}`,
  );
  let unfinished = false;
  try {
    await withSession({ loaded, source: { file: 'crawler', set }, flags, data, log, signal }, async (session) => {
      unfinished = true;
      if (flags.proxies === undefined) await retryUntilStopped(session, () => checkNoProxiesWereUsed(session));
      // The net drops what it has had before, so every start may put the same again.
      await putInBatches(session, places.announcedProxies, new HttpClient(settings).slots);
      await putInBatches(session, places.policies, policies);
      if (flags.retryFailed)
        await putInBatches(session, places.retries, await retryUntilStopped(session, () => failedUrls(session)));
      const end = await watch(
        session,
        (signal) => feedSeeds({ ...session, signal }, seeds, data),
        settings,
        flags.maxTime,
      );
      // Otherwise requests would go on for as long as the output takes, and it would have ever more pages to read.
      session.stopFiring();
      const write = (out: string, as: Format, only: (page: Page) => boolean) => {
        const attempt = () => writePages(session, out, (pages) => textFor(out, as, pages, settings), only);
        // What has gone to stdout cannot be written afresh.
        return out === '-' ? attempt() : retryUntilStopped(session, attempt);
      };
      const tally = await write(flags.out, format, (page) => !page.sitemap);
      if (failures) await write(...failures, hasFailed);
      unfinished = end.ending !== 'Finished';
      report(end, tally, flags);
      if (settings.keepBodies && tally.unarchived > 0)
        log.warn(
          {},
          `The archive lacks the answers of ${tally.unarchived} page(s), which a run with another kind of output fetched. To archive them, crawl with a new --data.`,
        );
      if (end.ending === 'Out of proxies') await showProxyFault(session, log);
      if (end.ending === 'Stuck') await showIncidents(session, log);
      if (end.ending === 'Stopped') process.exitCode = exitStatusOf(signal.reason);
      else if (end.ending !== 'Out of time' && (unfinished || tally.failed === tally.pages))
        process.exitCode = EXIT.failed;
    });
  } finally {
    if (!flags.data && unfinished && !namesStore(flags))
      log.info({}, `To go on, run the same command with --data ${data}`);
    else if (!flags.data) rmSync(data, { recursive: true, force: true });
  }
}

/**
 * Refuses to resume a proxied crawl without proxies: a forgotten flag would show the sites this machine's own address.
 */
async function checkNoProxiesWereUsed({ client }: Session): Promise<void> {
  const used = new Set<boolean>();
  for await (const { value } of client.tokens('known_proxies')) used.add((value as ProxySlot).address === DIRECT);
  if (!used.has(false) || used.has(true)) return;
  throw new PetrimeshError('input', 'This crawl has gone through proxies. Give --proxies again, or --no-proxies.');
}

async function showProxyFault({ client }: Session, log: Logger): Promise<void> {
  let last: string | undefined;
  for await (const { value } of client.tokens('failed_log')) {
    const { reason } = value as { reason: string };
    if (reason.startsWith('Proxy ')) last = reason;
  }
  if (last) log.warn({}, last);
}

async function failedUrls({ client }: Session): Promise<unknown[]> {
  const failed = [];
  for await (const { page } of latestPages(client))
    if (hasFailed(page)) failed.push({ url: page.url, domain: page.domain, depth: page.depth, sitemap: page.sitemap });
  return failed;
}

async function writePages(
  { client }: Session,
  out: string,
  writer: (pages: AsyncIterable<Page>) => AsyncIterable<string | Uint8Array>,
  only: (page: Page) => boolean,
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

function report({ status, ending, seconds, places: counts }: Ending, tally: Tally, flags: CrawlFlags): void {
  const { out, json } = flags;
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
  if ((ending === 'Stopped' || ending === 'Out of time') && (flags.data || namesStore(flags)))
    print('The crawl is not finished. To go on, run the same command again.');
  if (ending === 'Finished' && counts.discovered) print('--max-pages was reached, and more links wait.');
  if (out !== '-') print(`The pages are in ${out}`);
}
