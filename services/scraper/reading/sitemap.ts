/**
 * Reads a sitemap, an index of them, an RSS or Atom feed, or a text with a URL on each line. The parser forgives what
 * search engines do, such as a bare `&`.
 */
import { setImmediate } from 'node:timers/promises';
import { Parser } from 'htmlparser2';
import type { Frozen } from 'petrimesh';
import type { Answer } from '../net/colours.js';
import { MAX_LINKS, resolveAll } from './html.js';
import { decode } from './markup.js';
import { normalise } from './normalise.js';

/** The sitemap protocol's limit, after decompression. */
export const MAX_SITEMAP_BYTES = 50 * 2 ** 20;
/** With the answer's headers, its URLs must fit in one token of 16 MiB. */
export const MAX_LISTED_BYTES = 15 * 2 ** 20;
/** So many characters are parsed before other work gets a turn. */
const SLICE_LENGTH = 128 * 2 ** 10;
/** The parser's time for a tag grows with its depth. */
const MAX_DEPTH = 256;
/** How far into a seed its root element is looked for. */
const SNIFFED_BYTES = 8192;

const ROOT = /<(?:[\w.-]{1,32}:)?(?:urlset|sitemapindex|rss|feed|RDF(?=\s[^<>]*purl\.org\/rss))[\s>/]/;
const HTML = /<(!doctype html|html|head|body)[\s>]/i;

type Listed = NonNullable<Answer['listed']>;
type List = 'pages' | 'sitemaps';

/** The elements whose text is a URL, each with its parent. An image has a `loc` too, and a channel a `link`. */
const LOCATIONS = new Map<string, List>([
  ['url loc', 'pages'],
  ['sitemap loc', 'sitemaps'],
  ['item link', 'pages'],
]);

export function readSitemap(url: string, { status, body, location, listed }: Frozen<Answer>): Frozen<Listed> {
  if (listed) return listed;
  if (location !== null) return { pages: [], sitemaps: resolveAll([location], url), error: null };
  if (status >= 400) return { pages: [], sitemaps: [], error: `HTTP ${status}` };
  // Version 0.1.0 left the body in the token.
  const found = new Found(url);
  Array.from(scan(decode(body, null), found));
  return found.listed();
}

/** Reads in slices, so that a large sitemap does not hold up other requests. */
export async function listSitemap(url: string, body: Uint8Array, signal: AbortSignal): Promise<Listed> {
  const found = new Found(url);
  for (const _ of scan(decode(body, null), found)) await setImmediate(undefined, { signal });
  return found.listed();
}

/** Whether a seed is a sitemap or a feed, and not a page. */
export function isSitemap(url: string, body: Uint8Array): boolean {
  // Without its zero bytes, UTF-16 markup reads as ASCII.
  const start = Buffer.from(body.subarray(0, SNIFFED_BYTES)).toString().replaceAll('\0', '');
  const root = start.search(ROOT);
  if (root >= 0) return !HTML.test(start.slice(0, root));
  return /^\s*https?:\/\/\S+\s*?$/m.exec(start.trimStart())?.index === 0 && /sitemap/i.test(new URL(url).pathname);
}

export function sizeOfListed({ pages, sitemaps }: Listed): number {
  return [...pages, ...sitemaps].reduce((bytes, url) => bytes + url.length, 0);
}

class Found {
  /** Why some of what it lists is missing. */
  error: string | null = null;
  private readonly urls = { pages: new Set<string>(), sitemaps: new Set<string>() };
  private bytes = 0;

  constructor(private readonly base: string) {}

  add(list: List, text: string): void {
    const urls = this.urls[list];
    const url = this.error === null && text.trim() && normalise(text.trim(), this.base);
    if (!url || urls.has(url)) return;
    this.bytes += url.length;
    if (urls.size === MAX_LINKS || this.bytes > MAX_LISTED_BYTES)
      this.error = `Only its first ${urls.size} URLs were taken`;
    else urls.add(url);
  }

  listed(): Listed {
    const { pages, sitemaps } = this.urls;
    const empty = 'It lists no URL. A sitemap must be sitemap XML, RSS, Atom, or text with a URL on each line';
    return {
      pages: [...pages],
      sitemaps: [...sitemaps],
      error: this.error ?? (pages.size + sitemaps.size === 0 ? empty : null),
    };
  }
}

/** Yields between slices. */
function scan(text: string, found: Found): Generator<void> {
  // Junk before the root, such as a script's warning, may be text or broken markup.
  const root = text.search(ROOT);
  if (root < 0 && !text.trimStart().startsWith('<')) return scanLines(text, found);
  return scanXml(text.slice(Math.max(0, root)), found);
}

function* scanLines(text: string, found: Found): Generator<void> {
  let pauseAt = SLICE_LENGTH;
  for (const { 0: url, index } of text.matchAll(/^[ \t]*https?:\S+/gm)) {
    found.add('pages', url);
    if (found.error) return;
    if (index < pauseAt) continue;
    pauseAt = index + SLICE_LENGTH;
    yield;
  }
}

function* scanXml(xml: string, found: Found): Generator<void> {
  const path: string[] = [];
  let content = '';
  /** An RSS item with no link may have its address as its `guid`. */
  let permalink: string | undefined;
  let linked = false;
  let isPermalink = false;
  const parser: Parser = new Parser(
    {
      onopentag(tag, { href, rel = 'alternate', isPermaLink }) {
        const name = tag.slice(tag.indexOf(':') + 1);
        if (name === 'link' && path.at(-1) === 'entry' && rel === 'alternate' && href) found.add('pages', href);
        isPermalink = name === 'guid' && isPermaLink !== 'false';
        content = '';
        if (path.push(name) <= MAX_DEPTH) return;
        found.error ??= `Its elements are nested more than ${MAX_DEPTH} deep`;
        parser.pause();
      },
      ontext(more) {
        content += more;
      },
      onclosetag() {
        const name = path.pop();
        const list = name === 'loc' || name === 'link' ? LOCATIONS.get(`${path.at(-1)} ${name}`) : undefined;
        if (list && content.trim()) {
          found.add(list, content);
          linked = true;
        } else if (name === 'guid' && isPermalink && /^\s*https?:/.test(content)) {
          permalink = content;
        } else if (name === 'item') {
          if (permalink && !linked) found.add('pages', permalink);
          permalink = undefined;
          linked = false;
        }
      },
    },
    { xmlMode: true },
  );
  // The parser is never ended, since it would close a `loc` that was cut short, and half a URL would be taken.
  for (let at = 0; at < xml.length && found.error === null; at += SLICE_LENGTH) {
    if (at > 0) yield;
    parser.write(xml.slice(at, at + SLICE_LENGTH));
  }
  if (path.length > 1 && ROOT.test(`<${path[0]}>`)) found.error ??= 'It ends in the middle of an entry';
}
