/** A crawl's seeds. Their file is read twice and never held: to check it and learn its sites, and then to feed the net. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import { START } from '../../../libs/files/list-file.js';
import { PetrimeshError } from '../../../libs/net/errors.js';
import { putInBatches, retryUntilStopped } from '../../command/retry.js';
import type { Session } from '../../command/session.js';
import { isPrivate, PrivateAddress } from '../fetching/addresses.js';
import * as places from '../net/places.js';
import { parseSeed } from '../reading/lists/addresses.js';
import { type AddressList, openSeeds, siteOfSeed } from '../reading/lists.js';
import { siteOf } from '../reading/scope.js';
import { Sites } from '../reading/sites.js';
import { type Scan, SeedCheckpoint } from './seed-checkpoint.js';
import type { CrawlFlags } from './settings.js';

export interface Seeds {
  readonly sites: Sites;
  readonly given: readonly string[];
  readonly file?: { readonly list: AddressList; readonly scan: Scan; readonly checkpoint: SeedCheckpoint };
}

export async function seedsOf(
  urls: readonly string[],
  flags: CrawlFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<Seeds> {
  const given = urls.map((text, i) => {
    const seed = parseSeed(text.trim());
    if (seed) return seed;
    throw new PetrimeshError(
      'input',
      `Seed ${i + 1} is not a URL such as https://example.com/, with no password. Correct it.`,
    );
  });
  const file = flags.seeds === undefined ? undefined : await openFile(flags.seeds, flags, log, signal);
  const listed = new Sites(file?.scan.sites ?? '');
  const unlisted = new Set(given.map(siteOf).filter((site) => !listed.has(site)));
  const sites = unlisted.size === 0 ? listed : Sites.of([...unlisted, ...listed]);
  // With no seeds to name their sites, headers would go to every site.
  if (sites.isEmpty && !(flags.retryFailed && !flags.header))
    throw new PetrimeshError(
      'input',
      'There is nothing to crawl. Give a URL, or --seeds FILE. To resume a crawl, give its seeds again.',
    );
  if (!flags.allowPrivate) checkSomeArePublic(sites);
  return { sites, given, ...(file && { file }) };
}

function checkSomeArePublic(sites: Sites): void {
  let host: string | undefined;
  for (const site of sites) {
    host = site.replace(/:\d+$/, '');
    if (!isPrivate(host)) return;
  }
  if (host !== undefined) throw new PetrimeshError('input', new PrivateAddress(host).message);
}

async function openFile(path: string, flags: CrawlFlags, log: Logger, signal: AbortSignal) {
  const checkpoint = new SeedCheckpoint(path, flags);
  const list = openSeeds(path);
  if (checkpoint.isKept && !checkpoint.scan) log.info({}, `Checking the seeds in ${path}`);
  const scan = checkpoint.scan ?? (await scanOf(list, signal));
  for (const complaint of scan.complaints) log.warn({}, complaint);
  return { list, scan, checkpoint };
}

async function scanOf(list: AddressList, signal: AbortSignal): Promise<Scan> {
  const sites = new Set<string>();
  for (const { entries } of list.read(siteOfSeed)) {
    // Copies, since each would keep in memory the whole block that it was cut from.
    for (const site of structuredClone(entries.filter((each) => !sites.has(each)))) sites.add(site);
    await nextTurn();
    signal.throwIfAborted();
  }
  return { sites: Sites.of(sites).lines, complaints: list.complaints };
}

/** The net drops a seed that it has had, so those put since the last checkpoint may be put again. */
export async function feedSeeds(session: Session, { given, file }: Seeds, data: string): Promise<void> {
  const put = (urls: readonly string[]) =>
    putInBatches(
      session,
      places.seeds,
      urls.map((url) => ({ url })),
    );
  const from = file?.checkpoint.fed.offset && (await hasUrls(session)) ? file.checkpoint.fed : START;
  file?.checkpoint.begin(data, file.scan, from);
  await put(given);
  for (const { entries, end } of file?.list.read(parseSeed, from) ?? []) {
    session.signal.throwIfAborted();
    await put(entries);
    if (entries.length > 0) file?.checkpoint.advance(data, end);
    await nextTurn();
  }
}

/** If not, the store was deleted or replaced since the checkpoint was written. */
async function hasUrls(session: Session): Promise<boolean> {
  const { places: counts } = await retryUntilStopped(session, () => session.client.marking());
  return Boolean(counts.seen || counts.seeds);
}
