import type { Frozen } from 'petrimesh';
import { getDomain } from 'tldts';
import type { Content } from './html.js';
import type { Candidate, Link, Page, Target, Verdict } from './places.js';
import type { Settings } from './settings.js';

const MOST_URL_LENGTH = 8192;
const MOST_REDIRECTS = 10;

/** One spelling for each URL, or undefined for what is not a web page's address. */
export function normalise(text: string, base?: string): string | undefined {
  const url = URL.parse(text, base);
  if (!url || (url.protocol !== 'http:' && url.protocol !== 'https:')) return undefined;
  // A password in a link would end up in tokens and in the output.
  [url.hash, url.username, url.password] = ['', '', ''];
  // RFC 3986, 6.2.2: escapes in upper case, and none for characters that need none.
  const href = url.href.replace(/%[0-9a-f]{2}/gi, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : escaped.toUpperCase();
  });
  return href.length <= MOST_URL_LENGTH ? href : undefined;
}

/** The registrable domain, so that `www.` and other subdomains are one site. An address is a site for each port. */
export function siteOf(url: string): string {
  const { hostname, host } = new URL(url);
  return getDomain(hostname, { allowPrivateDomains: true }) ?? host;
}

export function linkTo(url: string, depth = 0, redirects = 0): Link {
  return { url, domain: new URL(url).host, depth, redirects };
}

/** A redirect is a link like any other, so its request waits for its own domain's turn. */
export function linksToFollow(
  from: Link,
  content: Content,
  settings: Settings,
): { links: Link[]; error: string | null } {
  const inScope = scopeOf(from, settings);
  if (!content.redirect) {
    const deeper = from.depth < (settings.maxDepth ?? Infinity);
    return {
      links: deeper ? content.follow.filter(inScope).map((url) => linkTo(url, from.depth + 1)) : [],
      error: null,
    };
  }
  if (from.redirects >= MOST_REDIRECTS) return { links: [], error: `More than ${MOST_REDIRECTS} redirects` };
  // A seed that has moved takes the crawl with it.
  const followed = content.links.filter((url) => from.depth === 0 || inScope(url));
  return { links: followed.map((url) => linkTo(url, from.depth, from.redirects + 1)), error: null };
}

/** They count as one link away from a seed. An index's depth is bounded as a chain of redirects is. */
export function linksInSitemap(from: Link, urls: readonly string[], settings: Settings): Link[] {
  if (settings.maxDepth === 0 || from.redirects >= MOST_REDIRECTS) return [];
  return urls.filter(scopeOf(from, settings)).map((url) => linkTo(url, 1, from.redirects + 1));
}

function scopeOf(from: Link, { sites }: Settings): (url: string) => boolean {
  const site = siteOf(from.url);
  return (url) => {
    const other = siteOf(url);
    return other === site || sites.includes(other);
  };
}

export function candidateOf(link: Link, kind: Candidate['kind']): Candidate {
  return { ...link, kind, origin: new URL(link.url).origin, attempt: 0 };
}

/** It goes before every page, and needs nobody's permission. */
export function robotsTarget(origin: string, url: string, redirects: number): Target {
  return { ...linkTo(url, -1, redirects), kind: 'robots', origin, attempt: 0, allowedUntil: Number.MAX_SAFE_INTEGER };
}

/** One that allows everything. */
export function verdictFor(origin: string): Verdict {
  return { origin, domain: new URL(origin).host, rules: [], error: null, crawlDelayMs: 0 };
}

export function pageOf({ url, domain, depth, attempt }: Frozen<Candidate>, found: Partial<Page>): Page {
  const blank = { status: null, contentType: null, title: null, links: [], error: null };
  return { url, domain, depth, attempts: attempt, ...blank, ...found };
}
