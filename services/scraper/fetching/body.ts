/** Reads the body of an answer: how much of it is wanted, and what it lists if it is a sitemap. */
import type { Frozen } from 'petrimesh';
import type { Answer, Target } from '../net/colours.js';
import { isHtml } from '../reading/html.js';
import { MAX_ROBOTS_BYTES } from '../reading/robots.js';
import { isSitemap, listSitemap, MAX_LISTED_BYTES, MAX_SITEMAP_BYTES, sizeOfListed } from '../reading/sitemap.js';
import { MAX_BODY_BYTES, type Settings } from '../settings.js';
import { decompress, isGzip, TooLarge } from './decompress.js';
import type { Response } from './exchange.js';

const XML_TYPE = /^\s*(text|application)\/((rss|atom|rdf)\+)?xml/i;
/** Servers send sitemaps under any type, and gzipped ones as archives. */
const SITEMAP_PATH = /(sitemap[^/.]*(\.(txt|php|aspx?))?|\.(xml|rss|atom))(\.gz)?$/i;

export type Content = Pick<Answer, 'body' | 'listed' | 'cut'> | { readonly largerThan: number };

export async function readBody(
  { url, kind, depth }: Frozen<Target>,
  response: Response,
  { keepBodies, maxBodyBytes }: Settings,
  signal: AbortSignal,
): Promise<Content> {
  const { headers, framed } = response;
  const contentType = headers.get('content-type')?.[0] ?? null;
  const seed = kind === 'page' && depth === 0;
  const wanted = kind !== 'page' || keepBodies || isHtml(contentType);
  const likelySitemap =
    kind === 'sitemap' || (seed && (XML_TYPE.test(contentType ?? '') || SITEMAP_PATH.test(new URL(url).pathname)));
  if (!wanted && !likelySitemap) {
    await response.skip();
    return { body: new Uint8Array() };
  }
  // A limit that the user has lowered holds for sitemaps too.
  const maxBytes = likelySitemap && maxBodyBytes === MAX_BODY_BYTES ? MAX_SITEMAP_BYTES : maxBodyBytes;
  let isCut = false;
  const limits = { maxBytes, framed, signal, onCut: () => (isCut = true) };
  let bytes = await response.read(kind === 'robots' ? MAX_ROBOTS_BYTES : maxBytes);
  // A large file that was read only in case it is a sitemap has not failed, unless it shows signs of being one.
  const tooLarge = () =>
    wanted || /sitemap/i.test(url) || isSitemap(url, bytes) ? { largerThan: maxBytes } : { body: new Uint8Array() };
  if (kind !== 'robots' && bytes.length > maxBytes) return tooLarge();
  try {
    const codings = [...(headers.get('content-encoding') ?? []), ...(headers.get('transfer-encoding') ?? [])];
    if (codings.length > 0) bytes = await decompress(bytes, codings, limits);
    // A sitemap may be a gzip file in itself.
    const text = likelySitemap && isGzip(bytes) ? await decompress(bytes, ['gzip'], limits) : bytes;
    if (kind === 'sitemap') return { body: new Uint8Array(), listed: await listSitemap(url, text, signal) };
    if (seed && isSitemap(url, text)) {
      const listed = await listSitemap(url, text, signal);
      const fits = bytes.length <= maxBodyBytes && bytes.length + sizeOfListed(listed) <= MAX_LISTED_BYTES;
      return { body: keepBodies && fits ? bytes : new Uint8Array(), listed };
    }
  } catch (error) {
    if (error instanceof TooLarge) return tooLarge();
    throw error;
  }
  if (!wanted) return { body: new Uint8Array() };
  if (kind !== 'robots' && bytes.length > maxBodyBytes) return { largerThan: maxBodyBytes };
  return isCut ? { body: bytes, cut: true } : { body: bytes };
}
