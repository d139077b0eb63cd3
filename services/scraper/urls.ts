import { getDomain } from 'tldts';
import type { Content } from './html.js';
import type { Link } from './places.js';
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
  const site = siteOf(from.url);
  const inScope = (url: string) => {
    const other = siteOf(url);
    return other === site || settings.sites.includes(other);
  };
  if (!content.redirect) {
    const deeper = from.depth < (settings.maxDepth ?? Infinity);
    return {
      links: deeper ? content.links.filter(inScope).map((url) => linkTo(url, from.depth + 1)) : [],
      error: null,
    };
  }
  if (from.redirects >= MOST_REDIRECTS) return { links: [], error: `More than ${MOST_REDIRECTS} redirects` };
  // A seed that has moved takes the crawl with it.
  const followed = content.links.filter((url) => from.depth === 0 || inScope(url));
  return { links: followed.map((url) => linkTo(url, from.depth, from.redirects + 1)), error: null };
}
