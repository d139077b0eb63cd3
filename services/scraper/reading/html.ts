/** Reads a page's title and links. */
import type { Frozen } from 'petrimesh';
import type { Answer } from '../net/colours.js';
import { decode, parseMarkup, queryEncoder } from './markup.js';
import { MAX_URL_LENGTH, normalise } from './normalise.js';
import { type Refresh, refreshOf } from './refresh.js';
import { productOf } from './robots.js';

/** With these, a page's tokens stay within the limits on a token's size and a firing's. */
export const MAX_LINKS = 50_000;
const MAX_LINK_BYTES = 4 * 2 ** 20;
const MAX_TITLE_LENGTH = 1000;
/** A page that sends its reader on within this time has moved. A later refresh is an ordinary link. */
const MAX_MOVED_SECONDS = 10;

/** Not the `none` of `max-image-preview: none`. */
const NOFOLLOW = /\bnofollow\b|(^|,)\s*none\s*(,|$)/i;

/** In a `Link` header (RFC 8288). */
const CANONICAL_LINK = /<([^<>]*)>[^<]*?;\s*rel\s*=\s*"?[\w ]{0,100}\bcanonical\b/i;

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
  /** Where a prompt refresh leads. It is among the links too. */
  readonly movedTo?: string;
  /** A prompt refresh leads to the page itself. */
  readonly reloads?: true;
  /** Some links were too long or too many. */
  readonly lacksLinks?: true;
  /** What `rel=canonical` names, if that was asked for and is another URL. It is the first of the links too. */
  readonly canonical?: string;
}

export function isHtml(contentType: string | null): boolean {
  return /^\s*(text\/html|application\/xhtml\+xml|$)/i.test(contentType ?? '');
}

export function readPage(url: string, answer: Frozen<Answer>, userAgent: string, canonicals = false): Content {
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
  let inNoscript = false;
  let openSvgs = 0;
  let canonicalHref = canonicals ? canonicalIn(headers) : undefined;
  let refresh: (Refresh & { readonly inNoscript: boolean }) | undefined;
  const encodeQuery = queryEncoder(body, contentType);
  parseMarkup(isHtml(contentType) ? decode(body, contentType) : '', {
    onopentag(name, attributes) {
      if (name === 'base') base ??= attributes.href;
      if (name === 'svg') openSvgs++;
      inTitle = name === 'title' && title === undefined && openSvgs === 0;
      if (name === 'noscript') inNoscript = true;
      if (name === 'meta' && !refresh?.href && attributes['http-equiv']?.toLowerCase() === 'refresh') {
        const found = refreshOf(attributes.content ?? '');
        if (found) refresh = { ...found, inNoscript };
      }
      if (canonicals && name === 'link' && /(^|\s)canonical(\s|$)/i.test(attributes.rel ?? ''))
        canonicalHref ??= attributes.href;
      const isNeighbour = name === 'link' && /\b(next|prev)\b/i.test(attributes.rel ?? '');
      const attribute = isNeighbour ? 'href' : LINK_ATTRIBUTES.get(name);
      const href = attribute && attributes[attribute];
      const meant = name === 'meta' && ['robots', product].includes(attributes.name?.toLowerCase() ?? '');
      nofollow ||= meant && NOFOLLOW.test(attributes.content ?? '');
      if (!href) return;
      const target = encodeQuery(href.includes('#') ? href.slice(0, href.indexOf('#')) : href);
      hrefs.add(target);
      if (!/(^|[\s,])nofollow([\s,]|$)/i.test(attributes.rel ?? '')) followed.add(target);
    },
    ontext(text) {
      if (inTitle) title = (title ?? '') + text;
    },
    onclosetag(name) {
      if (inNoscript && name === 'noscript') inNoscript = false;
      if (name === 'svg') openSvgs--;
      inTitle = false;
    },
  });
  const from = (base && normalise(base, url)) || url;
  let lacksLinks: true | undefined;
  const links = resolveAll(hrefs, from, () => (lacksLinks = true));
  const content = {
    title: title?.replace(/\s+/g, ' ').trim().slice(0, MAX_TITLE_LENGTH).toWellFormed() ?? null,
    links,
    follow: nofollow ? [] : followed.size === hrefs.size ? links : resolveAll(followed, from),
    redirect: false,
    ...(lacksLinks && { lacksLinks }),
  };
  const header = headers.find(([name]) => name === 'refresh');
  if (!header && !refresh && !canonicalHref) return content;

  const other = (href: string | undefined, against: string) => {
    const target = href ? normalise(encodeQuery(href), against) : undefined;
    return target === url ? undefined : target;
  };
  const sent = header && refreshOf(header[1]);
  const [obeyed, against] = sent && (sent.href || !refresh) ? [sent, url] : [refresh, from];
  const next = other(obeyed?.href, against);
  const reloads = obeyed && (obeyed.href === '' || normalise(encodeQuery(obeyed.href), against) === url);
  // In `noscript` it mostly leads to advice on browsers, which is not where the page has gone.
  const isPrompt = obeyed && !(obeyed === refresh && refresh.inNoscript) && obeyed.seconds <= MAX_MOVED_SECONDS;
  const canonical = other(canonicalHref, from);
  return {
    ...content,
    links: withFirst([canonical, next], links),
    // A browser obeys a refresh as it does a redirect, so `nofollow` does not apply to it.
    follow: withFirst([nofollow ? undefined : canonical, next], content.follow),
    ...(next && isPrompt && { movedTo: next }),
    ...(reloads && isPrompt && { reloads }),
    ...(canonical && { canonical }),
  };
}

function canonicalIn(headers: Frozen<Answer>['headers']): string | undefined {
  return headers.map(([name, value]) => (name === 'link' ? CANONICAL_LINK.exec(value)?.[1] : undefined)).find(Boolean);
}

function withFirst(first: readonly (string | undefined)[], links: readonly string[]): string[] {
  return [...new Set([...first.filter((url) => url !== undefined), ...links])].slice(0, MAX_LINKS);
}

/** An X-Robots-Tag may begin with the name of the one crawler that it is for. */
function forbidsFollowing(tag: string, product: string): boolean {
  const [, agent = product, rest = tag] = /^\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)/i.exec(tag) ?? [];
  return agent.toLowerCase() === product && NOFOLLOW.test(rest);
}

/** `onLeftOut` is told of web addresses that are too long or too many. */
export function resolveAll(hrefs: Iterable<string>, base: string, onLeftOut?: () => void): string[] {
  const links = new Set<string>();
  let bytes = 0;
  for (const href of hrefs) {
    const url = normalise(href, base, Infinity);
    if (url === undefined) continue;
    if (url.length > MAX_URL_LENGTH) {
      onLeftOut?.();
      continue;
    }
    bytes += url.length;
    if (links.size === MAX_LINKS || bytes > MAX_LINK_BYTES) {
      onLeftOut?.();
      break;
    }
    links.add(url);
  }
  return [...links];
}
