import { Parser } from 'htmlparser2';
import type { Frozen } from 'petrimesh';
import type { Answer } from './colours.js';
import { decode, resolveAll } from './html.js';

/** A sitemap or an index of them, in XML or as a URL a line. The parser forgives what search engines do, such as a bare `&`. */
export function readSitemap(url: string, { body, location }: Frozen<Answer>): { pages: string[]; sitemaps: string[] } {
  if (location !== null) return { pages: [], sitemaps: resolveAll([location], url) };
  const text = decode(body, null);
  if (!text.trimStart().startsWith('<'))
    return { pages: resolveAll(text.match(/^https?:\S+/gm) ?? [], url), sitemaps: [] };
  const found = new Map<string, string[]>([
    ['url', []],
    ['sitemap', []],
  ]);
  const path: string[] = [];
  let content = '';
  const parser = new Parser(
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
  parser.end(text);
  return { pages: resolveAll(found.get('url') ?? [], url), sitemaps: resolveAll(found.get('sitemap') ?? [], url) };
}
