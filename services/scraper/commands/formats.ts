/** Stored pages as JSON Lines, CSV or WARC. */
import { STATUS_CODES } from 'node:http';
import { PetrimeshError } from '../../../libs/net/errors.js';
import type { Page } from '../net/colours.js';
import { fieldOf } from '../reading/extractor.js';
import type { Settings } from '../settings.js';

export type Format = 'jsonl' | 'csv' | 'warc' | 'warc.gz';
export type Writer = (pages: AsyncIterable<Page>, settings: Settings) => AsyncIterable<string | Uint8Array>;

const COLUMNS = [
  'url',
  'domain',
  'status',
  'depth',
  'attempts',
  'contentType',
  'title',
  'links',
  'error',
  'note',
  'fetchedAt',
] as const;

export function formatOf(file: string, given?: string): Format {
  const ending = /\.(csv|warc|warc\.gz|tsv|gz|xlsx)$/i.exec(file)?.[1]?.toLowerCase();
  if (given || !ending || /^(csv|warc)/.test(ending)) return (given ?? ending ?? 'jsonl') as Format;
  throw new PetrimeshError(
    'input',
    `${file} names a format that is not written. End it in .jsonl, .csv, .warc or .warc.gz.`,
  );
}

export const WRITERS: Readonly<Record<Format, Writer>> = {
  async *jsonl(pages) {
    for await (const page of pages)
      yield `${JSON.stringify({ ...lineOf(page), data: page.data && JSON.parse(page.data) })}\n`;
  },
  csv,
  warc: (pages, settings) => warc(pages, settings, false),
  'warc.gz': (pages, settings) => warc(pages, settings, true),
};

function lineOf(page: Page): Record<string, unknown> {
  return {
    ...Object.fromEntries(COLUMNS.map((name) => [name, page[name]])),
    fetchedAt: new Date(page.fetchedAt).toISOString(),
  };
}

/** An extractor's fields are not known beforehand, so they share the column `data`, as JSON. */
async function* csv(pages: AsyncIterable<Page>, { fields, extractor }: Settings) {
  const { stringify } = await import('csv-stringify/sync');
  const names = fields.map((text) => fieldOf(text).name);
  const row = (cells: readonly unknown[]) =>
    stringify([cells], { escape_formulas: true, record_delimiter: 'windows', quoted_match: /[\r\n;\t]/ });
  yield row([...COLUMNS, ...names.map((name) => `data.${name}`), ...(extractor ? ['data'] : [])]);
  for await (const page of pages) {
    const data = new Map(Object.entries(JSON.parse(page.data ?? '{}') ?? {}));
    const line = { ...lineOf(page), links: page.links.join(' ') };
    yield row([...Object.values(line), ...names.map((name) => data.get(name)), ...(extractor ? [page.data] : [])]);
  }
}

/** A page with no stored answer gets a `metadata` record, which holds its line. */
async function* warc(pages: AsyncIterable<Page>, { userAgent }: Settings, gzip: boolean) {
  const { WARCRecord, WARCSerializer } = await import('warcio');
  const warcVersion = 'WARC/1.1' as const;
  const info = { software: 'petrimesh', robots: 'obey', 'http-header-user-agent': userAgent };
  yield await WARCSerializer.serialize(WARCRecord.createWARCInfo({ warcVersion }, info), { gzip });
  for await (const page of pages) {
    const { url, status, raw } = page;
    const about = { url, warcVersion, date: new Date(page.fetchedAt).toISOString() };
    const record = raw
      ? WARCRecord.create(
          {
            ...about,
            type: 'response',
            statusline: `HTTP/1.1 ${status} ${STATUS_CODES[status ?? 0] ?? ''}`,
            httpHeaders: headersOf(raw),
          },
          [raw.body],
        )
      : WARCRecord.create({ ...about, type: 'metadata', warcHeaders: { 'Content-Type': 'application/json' } }, [
          Buffer.from(JSON.stringify(lineOf(page))),
        ]);
    yield await WARCSerializer.serialize(record, { gzip });
  }
}

/** The stored body is decompressed, so the headers that describe its encoding and length are replaced. */
function headersOf({ headers, body }: NonNullable<Page['raw']>): Record<string, string> {
  const joined = new Map([['content-length', String(body.length)]]);
  for (const [name, value] of headers.filter(
    ([each]) => !/^(content-(length|encoding)|transfer-encoding)$/.test(each),
  )) {
    joined.set(name, joined.has(name) ? `${joined.get(name)}, ${value}` : value);
  }
  return Object.fromEntries(joined);
}
