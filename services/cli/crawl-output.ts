import { createWriteStream } from 'node:fs';
import { access, constants, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { NetClient } from '../../libs/partition/client/net-client.js';
import type { Page } from '../scraper/colours.js';
import { stored } from '../scraper/places.js';

/** So that a wrong path is found before the crawl, not after it. */
export async function checkOutput(out: string): Promise<void> {
  if (out === '-') return;
  const isFolder = (await stat(out).catch(() => undefined))?.isDirectory();
  const writable = await access(dirname(out), constants.W_OK).then(
    () => true,
    () => false,
  );
  if (isFolder || !writable)
    throw new PetrimeshError('input', `Cannot write ${out}. Name a file in a folder that you may write to.`);
}

/** Each URL once, as it was last stored. Only the URLs that were stored more than once are kept in memory. */
export async function* latestPages(client: NetClient): AsyncGenerator<{ page: Page; partition: string }> {
  const { firings, missing } = await client.marking();
  const latest = new Map<string, { id: string; at: number }>();
  for await (const { id, value } of firings.retry || firings.revisit || missing.length > 0
    ? client.tokens(stored.name)
    : []) {
    const { url, again, fetchedAt: at } = value as Page;
    if (again && at >= (latest.get(url)?.at ?? 0)) latest.set(url, { id, at });
  }
  for await (const { id, value, partition } of client.tokens(stored.name)) {
    const page = value as Page;
    if (latest.has(page.url) ? latest.get(page.url)?.id === id : !page.again) yield { page, partition };
  }
}

/** A file is made whole and then renamed, so no crash can tear a line. */
export async function writeOutput(out: string, content: AsyncIterable<string | Uint8Array>): Promise<void> {
  if (out === '-') await pipeline(content, process.stdout, { end: false });
  // A pipe or a device, such as /dev/null, must be written to and not replaced.
  else if ((await stat(out).catch(() => undefined))?.isFile() === false)
    await pipeline(content, createWriteStream(out));
  else await replace(await realpath(out).catch(() => out), content);
}

async function replace(file: string, lines: AsyncIterable<string | Uint8Array>): Promise<void> {
  const partial = `${file}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial, { flush: true }));
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true });
    if (isPetrimeshError(error)) throw error;
    throw new PetrimeshError('input', `Cannot write ${file} (${messageOf(error)}). Choose another with --out.`);
  }
}
