/**
 * What the data folder remembers of a large file of seeds, so that a resumed crawl need not read it all again. It is
 * only a cache: if it is missing, damaged or of another version, the file is read from its start.
 */
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { type Position, START } from '../../../libs/files/list-file.js';
import type { CrawlFlags } from './settings.js';

const VERSION = 1;
const SCAN_FILE = 'seeds-sites.json';
const FED_FILE = 'seeds-fed.json';
/** A smaller file is read and put again in a few seconds. */
const MIN_BYTES = 2 ** 20;

const Stamped = z.object({ version: z.literal(VERSION), stamp: z.string() });
const SavedScan = Stamped.extend({ sites: z.string(), complaints: z.array(z.string()) });
const SavedFed = Stamped.extend({ offset: z.int().nonnegative(), line: z.int().nonnegative() });

export interface Scan {
  /** As `Sites.lines`. */
  readonly sites: string;
  readonly complaints: readonly string[];
}

export class SeedCheckpoint {
  readonly scan: Scan | undefined;
  /** Every seed before this position is in the net. */
  readonly fed: Position;
  private readonly stamp: string | undefined;

  constructor(file: string, flags: CrawlFlags) {
    this.stamp = stampOf(file, flags);
    this.scan = this.load(flags.data, SCAN_FILE, SavedScan);
    this.fed = this.load(flags.data, FED_FILE, SavedFed) ?? START;
  }

  get isKept(): boolean {
    return this.stamp !== undefined;
  }

  begin(data: string, scan: Scan, from: Position): void {
    if (!this.scan) this.save(data, SCAN_FILE, scan);
    this.advance(data, from);
  }

  advance(data: string, { offset, line }: Position): void {
    this.save(data, FED_FILE, { offset, line });
  }

  private load<T extends { stamp: string }>(data: string | undefined, name: string, schema: z.ZodType<T>) {
    if (data === undefined || !this.isKept) return undefined;
    try {
      const saved = schema.parse(JSON.parse(readFileSync(join(data, name), 'utf8')));
      return saved.stamp === this.stamp ? saved : undefined;
    } catch {
      return undefined;
    }
  }

  private save(data: string, name: string, content: object): void {
    if (!this.isKept) return;
    const file = join(data, name);
    mkdirSync(data, { recursive: true });
    writeFileSync(`${file}.partial`, JSON.stringify({ version: VERSION, stamp: this.stamp, ...content }));
    renameSync(`${file}.partial`, file);
  }
}

/** Names this state of the file, and the store that it was fed to. A hash, since the store's URL may hold a password. */
function stampOf(file: string, { nats, postgres }: CrawlFlags): string | undefined {
  try {
    const { size, mtimeMs } = statSync(file);
    if (size < MIN_BYTES) return undefined;
    const facts = JSON.stringify([realpathSync(file), size, mtimeMs, nats, postgres]);
    return createHash('sha256').update(facts).digest('hex');
  } catch {
    // Opening the file gives the reason.
    return undefined;
  }
}
