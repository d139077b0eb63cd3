/** Stored pages as WARC, the web archive format. */
import { createHash } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import type { Page } from '../net/colours.js';
import type { Settings } from '../settings.js';
import { lineOf } from './line.js';

/** A field of a response record. It holds, as JSON, what the crawl knew of the page beyond its answer. */
export const CRAWL_FIELD = 'Petrimesh-Crawl';
export const CRAWL_FIELD_VERSION = 1;

/** Viewers join a repeated header with commas, which breaks these. The first is kept, as the crawler reads that one. */
const SINGLE = /^(content-type|location)$/;

/** A page with no stored answer gets a `metadata` record, which holds its line. */
export async function* warc(pages: AsyncIterable<Page>, { userAgent }: Settings, gzip: boolean) {
  const { WARCRecord, WARCSerializer } = await import('warcio');
  const warcVersion = 'WARC/1.1' as const;
  const info = { software: 'petrimesh', robots: 'obey', 'http-header-user-agent': userAgent };
  yield await WARCSerializer.serialize(WARCRecord.createWARCInfo({ warcVersion }, info), { gzip });
  for await (const page of pages) {
    const { url, status, raw, depth, attempts, error, note } = page;
    const about = { url, warcVersion, date: new Date(page.fetchedAt).toISOString() };
    const warcHeaders = {
      [CRAWL_FIELD]: JSON.stringify({ version: CRAWL_FIELD_VERSION, depth, attempts, error, note }),
      ...(raw && { 'WARC-Payload-Digest': `sha256:${createHash('sha256').update(raw.body).digest('hex')}` }),
    };
    const record = raw
      ? WARCRecord.create({ ...about, type: 'response', warcHeaders }, [headOf(status ?? 0, raw), raw.body])
      : WARCRecord.create({ ...about, type: 'metadata', warcHeaders: { 'Content-Type': 'application/json' } }, [
          Buffer.from(JSON.stringify(lineOf(page))),
        ]);
    // The head is given as bytes, since warcio would encode it as UTF-8 and join repeated headers.
    record.httpHeaders = null;
    yield await WARCSerializer.serialize(record, { gzip });
  }
}

/**
 * The stored body is decompressed, so the headers that describe its encoding and length are replaced. A stored header
 * has a character for each byte that was sent.
 */
function headOf(status: number, { headers, body }: NonNullable<Page['raw']>): Buffer {
  const lines = headers
    .filter(([name]) => !/^(content-(length|encoding)|transfer-encoding)$/.test(name))
    .filter(([name], i, all) => !SINGLE.test(name) || all.findIndex(([other]) => other === name) === i)
    .map(([name, value]) => `${name}: ${value}`);
  const first = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'Unknown'}`;
  return Buffer.from([first, `content-length: ${body.length}`, ...lines, '', ''].join('\r\n'), 'latin1');
}

/** Whether it was fetched, but by a run that kept no answers. */
export function isUnarchived({ status, error, raw }: Page): boolean {
  return status !== null && error === null && !raw;
}
