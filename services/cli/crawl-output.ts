import { createWriteStream } from 'node:fs';
import { access, constants, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, extname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { NetClient } from '../../libs/partition/client/net-client.js';
import { type Page, stored } from '../scraper/places.js';

export interface Tally {
  pages: number;
  failed: number;
  readonly statuses: Record<string, number>;
  readonly partitions: Map<string, number>;
  readonly domains: Set<string>;
  firstError?: string;
}

/** So that a wrong path is found before the crawl, not after it. */
export async function checkOutput(out: string): Promise<void> {
  if (out === '-') return;
  if (/^\.(csv|tsv|warc|gz|xlsx)$/i.test(extname(out))) {
    throw new PetrimeshError('input', `The output is JSON Lines, so ${out} would mislead. Name it .jsonl.`);
  }
  const isFolder = (await stat(out).catch(() => undefined))?.isDirectory();
  const writable = await access(dirname(out), constants.W_OK).then(
    () => true,
    () => false,
  );
  if (isFolder || !writable)
    throw new PetrimeshError('input', `Cannot write ${out}. Name a file in a folder that you may write to.`);
}

/** The archive has each page once. The file is made from it whole and then renamed, so no crash can tear a line. */
export async function writeOutput(client: NetClient, out: string): Promise<Tally> {
  const tally: Tally = { pages: 0, failed: 0, statuses: {}, partitions: new Map(), domains: new Set() };
  async function* lines() {
    for await (const { value, partition } of client.tokens(stored.name)) {
      const { url, domain, status, attempts, error } = value as Page;
      const label = String(status ?? (attempts > 0 ? 'no answer' : 'not asked for'));
      tally.pages++;
      tally.statuses[label] = (tally.statuses[label] ?? 0) + 1;
      tally.partitions.set(partition, (tally.partitions.get(partition) ?? 0) + 1);
      tally.domains.add(domain);
      if (error !== null && ++tally.failed === 1) tally.firstError = `${url}: ${error}`;
      yield `${JSON.stringify(value)}\n`;
    }
  }
  if (out === '-') await pipeline(lines, process.stdout, { end: false });
  // A pipe or a device, such as /dev/null, must be written to and not replaced.
  else if ((await stat(out).catch(() => undefined))?.isFile() === false) await pipeline(lines, createWriteStream(out));
  else await replace(await realpath(out).catch(() => out), lines());
  return tally;
}

async function replace(file: string, lines: AsyncIterable<string>): Promise<void> {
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
