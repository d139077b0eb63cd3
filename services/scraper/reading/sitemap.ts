import type { Frozen } from 'petrimesh';
import type { Answer } from '../net/colours.js';
import { MAX_LINKS, resolveAll } from './html.js';
import { decode, parseMarkup } from './markup.js';

/** Its URLs are tokens of their own, so they need only fit in one firing. */
const MAX_URL_BYTES = 16 * 2 ** 20;

interface Listed {
  readonly pages: string[];
  readonly sitemaps: string[];
  /** Why some of what it lists is missing. */
  readonly error: string | null;
}

/** A sitemap or an index of them, in XML or as a URL a line. The parser forgives what search engines do, such as a bare `&`. */
export function readSitemap(url: string, { status, body, location }: Frozen<Answer>): Listed {
  if (location !== null) return { pages: [], sitemaps: resolveAll([location], url), error: null };
  if (status >= 400) return { pages: [], sitemaps: [], error: `HTTP ${status}` };
  const text = decode(body, null);
  const [pages, sitemaps] = text.trimStart().startsWith('<')
    ? locationsIn(text)
    : [text.match(/^https?:\S+/gm) ?? [], []];
  return {
    pages: resolveAll(pages, url, MAX_URL_BYTES),
    sitemaps: resolveAll(sitemaps, url, MAX_URL_BYTES),
    error: Math.max(pages.length, sitemaps.length) > MAX_LINKS ? `Only its first ${MAX_LINKS} URLs were taken` : null,
  };
}

function locationsIn(xml: string): [pages: string[], sitemaps: string[]] {
  const found = new Map<string, string[]>([
    ['url', []],
    ['sitemap', []],
  ]);
  const path: string[] = [];
  let content = '';
  parseMarkup(
    xml,
    {
      onopentag(name) {
        path.push(name.slice(name.indexOf(':') + 1));
        content = '';
      },
      ontext(more) {
        content += more;
      },
      onclosetag() {
        // An image has a `loc` too, one level deeper.
        if (path.pop() === 'loc') found.get(path.at(-1) ?? '')?.push(content.trim());
      },
    },
    { xmlMode: true },
  );
  return [found.get('url') ?? [], found.get('sitemap') ?? []];
}
