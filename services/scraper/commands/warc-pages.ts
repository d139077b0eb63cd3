/** Makes of each record of a WARC file the page that a crawl makes of the same answer. */
import { z } from 'zod';
import { messageOf, PetrimeshError } from '../../../libs/net/errors.js';
import { jsonOrText } from '../../../libs/net/tokens/json.js';
import { isShown, isTransient } from '../fetching/fetcher.js';
import { type Answer, Page } from '../net/colours.js';
import type { Extractor } from '../reading/extractor.js';
import { isHtml, readPage } from '../reading/html.js';
import { normalise } from '../reading/normalise.js';
import type { Settings } from '../settings.js';
import { bodyOf, readRecords, responseIn, type WarcRecord } from './warc-reader.js';
import { CRAWL_FIELD, CRAWL_FIELD_VERSION, isUnarchived } from './warc-writer.js';

/** Room in a record for the head and the chunks' sizes, or for the links of a line. */
const MAX_OVERHEAD_BYTES = 8 * 2 ** 20;
/** Errors of the earlier extraction, which this one replaces. */
const OF_EXTRACTION = /^The (extractor failed|data is invalid):/;
const UNARCHIVED = 'Its answer is not in the archive. Crawl it again, with a new --data and a WARC output';

const Crawled = Page.pick({ depth: true, attempts: true, error: true, note: true }).extend({
  version: z.literal(CRAWL_FIELD_VERSION),
});
const Line = Page.extend({ fetchedAt: z.iso.datetime().transform(Date.parse), again: z.boolean().default(false) });

export async function* pagesIn(file: string, settings: Settings, extractor: Extractor): AsyncGenerator<Page> {
  let isOurs = false;
  for await (const record of readRecords(file, settings.maxBodyBytes + MAX_OVERHEAD_BYTES)) {
    const { fields, block } = record;
    const type = fields.get('warc-type');
    // wget puts the URL in angle brackets.
    const url = normalise(fields.get('warc-target-uri')?.replace(/^<(.*)>$/, '$1') ?? '');
    if (type === 'warcinfo') isOurs = /^software: petrimesh\b/m.test(block.toString());
    const line = type === 'metadata' && isOurs ? Line.safeParse(jsonOrText(block.toString())).data : undefined;
    if (line) yield isUnarchived(line) ? { ...line, note: line.note ?? UNARCHIVED } : line;
    // Other crawlers archive robots.txt too, which is no page of a crawl.
    if (type !== 'response' || !url || (!isOurs && new URL(url).pathname === '/robots.txt')) continue;
    const { depth, attempts, error, note } = crawledOf(record, file);
    const found = await readResponse(url, record, settings, extractor).catch((failure) => ({
      error: `The record cannot be read: ${messageOf(failure)}`,
    }));
    yield {
      ...{ url, domain: new URL(url).host, depth, attempts, note, again: false },
      ...{ status: null, contentType: null, title: null, links: [], error: null },
      fetchedAt: Date.parse(fields.get('warc-date') ?? '') || 0,
      ...found,
      ...(error !== null && !OF_EXTRACTION.test(error) && { error }),
    };
  }
}

function crawledOf({ fields }: WarcRecord, file: string): Omit<z.infer<typeof Crawled>, 'version'> {
  const text = fields.get(CRAWL_FIELD.toLowerCase());
  if (text === undefined) return { depth: 0, attempts: 1, error: null, note: null };
  const { data } = Crawled.safeParse(jsonOrText(text));
  if (data) return data;
  throw new PetrimeshError('input', `${file} is damaged, or was written by a later Petrimesh. Use that version.`);
}

async function readResponse(
  url: string,
  { block, whole, fields }: WarcRecord,
  { maxBodyBytes, userAgent, timeoutMs }: Settings,
  extractor: Extractor,
): Promise<Partial<Page>> {
  const response = responseIn(block);
  if (!response) throw new Error('it holds no HTTP response');
  const { status, headers } = response;
  if (isTransient(status)) return { status, error: `HTTP ${status}` };
  const header = (wanted: string) => headers.find(([name]) => name === wanted)?.[1] ?? null;
  const contentType = header('content-type');
  const isRead = isShown(status, header('location')) && isHtml(contentType);
  if (isRead && fields.has('warc-truncated')) return { status, error: 'The archive holds only a part of the page' };
  const body = !isRead ? Buffer.alloc(0) : whole && (await bodyOf(response, maxBodyBytes));
  if (!body) return { status, error: `The page is larger than ${maxBodyBytes} bytes` };
  // Escaped byte by byte, a location in UTF-8 keeps its meaning.
  const target = header('location')?.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  const location = (status >= 300 && status < 400 && target) || null;
  const answer: Answer = { status, contentType, location, headers, body: body as Answer['body'] };
  const { title, links } = readPage(url, answer, userAgent);
  const page = { status, contentType, title, links };
  if (status >= 400) return { ...page, error: `HTTP ${status}` };
  const extracted = await inTime(extractor.extract(url, answer), timeoutMs);
  const { data = extracted.data, problem = null } = extracted.problem ? extracted : extractor.check(extracted.data);
  return { ...page, data, error: problem };
}

function inTime(extracting: ReturnType<Extractor['extract']>, ms: number): typeof extracting {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, { problem: `The extractor failed: it took more than ${ms} ms` });
    extracting.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
