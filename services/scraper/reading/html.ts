/** Reads a page's title and links. */
import type { Frozen } from 'petrimesh';
import type { Answer } from '../net/colours.js';
import { decode, parseMarkup } from './markup.js';
import { normalise } from './normalise.js';
import { productOf } from './robots.js';

/** With these, a page's tokens stay within the limits on a token's size and a firing's. */
export const MAX_LINKS = 50_000;
const MAX_LINK_BYTES = 4 * 2 ** 20;
const MAX_TITLE_LENGTH = 1000;

/** Not the `none` of `max-image-preview: none`. */
const NOFOLLOW = /\bnofollow\b|(^|,)\s*none\s*(,|$)/i;

const LINK_ATTRIBUTES = new Map([
  ['a', 'href'],
  ['area', 'href'],
  ['frame', 'src'],
  ['iframe', 'src'],
]);

export interface Content {
  readonly title: string | null;
  /** Normalised, each once. For a redirect, where it leads. */
  readonly links: string[];
  /** Those that the page lets a crawler follow. */
  readonly follow: string[];
  readonly redirect: boolean;
}

export function isHtml(contentType: string | null): boolean {
  return /^\s*(text\/html|application\/xhtml\+xml|$)/i.test(contentType ?? '');
}

export function readPage(url: string, answer: Frozen<Answer>, userAgent: string): Content {
  const { body, contentType, location, headers } = answer;
  if (location !== null) {
    const links = resolveAll([location], url);
    return { title: null, links, follow: links, redirect: true };
  }
  const product = productOf(userAgent);
  const hrefs = new Set<string>();
  const followed = new Set<string>();
  let nofollow = headers.some(([name, tag]) => name === 'x-robots-tag' && forbidsFollowing(tag, product));
  let base: string | undefined;
  let title: string | undefined;
  let inTitle = false;
  parseMarkup(isHtml(contentType) ? decode(body, contentType) : '', {
    onopentag(name, attributes) {
      if (name === 'base') base ??= attributes.href;
      inTitle = name === 'title' && title === undefined;
      const isNeighbour = name === 'link' && /\b(next|prev)\b/i.test(attributes.rel ?? '');
      const attribute = isNeighbour ? 'href' : LINK_ATTRIBUTES.get(name);
      const href = attribute && attributes[attribute];
      const meant = name === 'meta' && ['robots', product].includes(attributes.name?.toLowerCase() ?? '');
      nofollow ||= meant && NOFOLLOW.test(attributes.content ?? '');
      if (!href) return;
      const target = href.includes('#') ? href.slice(0, href.indexOf('#')) : href;
      hrefs.add(target);
      if (!/(^|[\s,])nofollow([\s,]|$)/i.test(attributes.rel ?? '')) followed.add(target);
    },
    ontext(text) {
      if (inTitle) title = (title ?? '') + text;
    },
    onclosetag() {
      inTitle = false;
    },
  });
  const from = (base && normalise(base, url)) || url;
  const links = resolveAll(hrefs, from);
  return {
    title: title?.replace(/\s+/g, ' ').trim().slice(0, MAX_TITLE_LENGTH).toWellFormed() ?? null,
    links,
    follow: nofollow ? [] : followed.size === hrefs.size ? links : resolveAll(followed, from),
    redirect: false,
  };
}

/** An X-Robots-Tag may begin with the name of the one crawler that it is for. */
function forbidsFollowing(tag: string, product: string): boolean {
  const [, agent = product, rest = tag] = /^\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)/i.exec(tag) ?? [];
  return agent.toLowerCase() === product && NOFOLLOW.test(rest);
}

export function resolveAll(hrefs: Iterable<string>, base: string, maxBytes = MAX_LINK_BYTES): string[] {
  const links = new Set<string>();
  let bytes = 0;
  for (const href of hrefs) {
    const url = normalise(href, base);
    bytes += url?.length ?? 0;
    if (links.size === MAX_LINKS || bytes > maxBytes) break;
    if (url) links.add(url);
  }
  return [...links];
}
