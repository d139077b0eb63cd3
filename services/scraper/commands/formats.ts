/** The files that pages are written to: JSON Lines, JSON, CSV or WARC. */
import { isPipeOrDevice, isSameFile } from '../../../libs/files/paths.js';
import { PetrimeshError } from '../../../libs/net/errors.js';
import { checkOutput, inputsOf } from '../../command/output.js';
import type { Page } from '../net/colours.js';
import { fieldOf } from '../reading/extractor.js';
import type { Settings } from '../settings.js';
import { COLUMNS, lineOf } from './line.js';
import type { CrawlFlags } from './settings.js';
import { warc } from './warc-writer.js';

export type Format = 'jsonl' | 'json' | 'csv' | 'warc' | 'warc.gz';
type Writer = (pages: AsyncIterable<Page>, settings: Settings) => AsyncIterable<string | Uint8Array>;

export function formatOf(file: string, given?: string): Format {
  const ending = /\.(json|csv|warc|warc\.gz|tsv|gz|xlsx)$/i.exec(file)?.[1]?.toLowerCase();
  if (given || !ending || ending in WRITERS) return (given ?? ending ?? 'jsonl') as Format;
  throw new PetrimeshError(
    'input',
    `${file} names a format that is not written. End it in .jsonl, .json, .csv, .warc or .warc.gz.`,
  );
}

/** Refuses an output that cannot be written, or that would replace the other output or anything that is read. */
export async function checkOutputs(flags: CrawlFlags, archives: readonly string[] = []): Promise<void> {
  const { out, failures, seeds, proxies, extractor } = flags;
  const inputs = {
    ...inputsOf(flags),
    'the seeds file': seeds,
    'the proxies file': proxies || undefined,
    'the extractor': extractor,
    'the archive': archives,
  };
  for (const file of [out, failures ?? '-']) await checkOutput(file, inputs);
  if (failures !== undefined && (failures === out || (!isPipeOrDevice(out) && isSameFile(failures, out))))
    throw new PetrimeshError('input', '--out and --failures name the same file. Give each its own.');
}

export async function* textFor(out: string, format: Format, pages: AsyncIterable<Page>, settings: Settings) {
  // Excel reads a CSV as UTF-8 only after a byte order mark. A program behind a pipe would take it for part of a heading.
  if (format === 'csv' && out !== '-' && !isPipeOrDevice(out)) yield '\ufeff';
  yield* WRITERS[format](pages, settings);
}

const WRITERS: Readonly<Record<Format, Writer>> = {
  async *jsonl(pages) {
    for await (const page of pages) yield `${jsonOf(page)}\n`;
  },
  async *json(pages) {
    let count = 0;
    for await (const page of pages) yield `${count++ === 0 ? '[' : ','}\n${jsonOf(page)}`;
    yield count === 0 ? '[]\n' : '\n]\n';
  },
  csv,
  warc: (pages, settings) => warc(pages, settings, false),
  'warc.gz': (pages, settings) => warc(pages, settings, true),
};

function jsonOf(page: Page): string {
  return JSON.stringify(Object.assign(lineOf(page), { data: page.data && JSON.parse(page.data) }));
}

/** An extractor's fields are not known beforehand, so they share the column `data`, as JSON. */
async function* csv(pages: AsyncIterable<Page>, settings: Settings) {
  const { stringify } = await import('csv-stringify/sync');
  const { fields, extractor } = settings;
  const hasItems = settings.item !== undefined;
  const names = fields.map((text) => fieldOf(text).name);
  const row = (cells: readonly unknown[]) =>
    stringify([cells], { escape_formulas: true, record_delimiter: 'windows', quoted_match: /[\r\n;\t]/ });
  yield row([...COLUMNS, ...names.map((name) => `data.${name}`), ...(extractor ? ['data'] : [])]);
  for await (const page of pages) {
    for (const [i, json] of (hasItems ? itemsOf(page.data) : [page.data]).entries()) {
      const data = new Map(Object.entries(JSON.parse(json ?? '{}') ?? {}));
      // A page's links may take megabytes, so they are not repeated for each item.
      const line = { ...lineOf(page), links: i === 0 ? page.links.join(' ') : '' };
      yield row([...Object.values(line), ...names.map((name) => data.get(name)), ...(extractor ? [json] : [])]);
    }
  }
}

/** Each item with the page's other data, as JSON. A page without items keeps one row, which may hold its error. */
function itemsOf(data: string | undefined): (string | undefined)[] {
  const { items, ...shared } = JSON.parse(data ?? '{}') ?? {};
  return Array.isArray(items) && items.length > 0
    ? items.map((item) => JSON.stringify({ ...shared, ...item }))
    : [data];
}
