/** Where a redirect or a refresh leads. Its target is a link like any other, so that request waits for its own domain's turn. */
import type { Frozen } from 'petrimesh';
import { type Content, readPage } from '../reading/html.js';
import { linkTo, MAX_REDIRECTS, type Scope } from '../reading/scope.js';
import type { Answered, Link } from './colours.js';
import { REDIRECT_LOOP } from './tokens.js';

interface Redirect {
  /** Empty if it is no web address. */
  readonly target: string[];
  readonly error: string | null;
  readonly links: Frozen<Link>[];
  readonly requests: Frozen<Link>[];
  readonly repeats: Frozen<Link>[];
}

export function redirectOf(raw: Frozen<Answered>, scope: Scope, userAgent: string): Redirect {
  const { url, depth, redirects, carried, answer } = raw;
  const content = readPage(url, answer, userAgent);
  const nowhere = { target: content.links, error: null, links: [], requests: [], repeats: [] };
  const via = [...(raw.via ?? []), url];
  const gotCookie = raw.gotCookie ?? answer.gotCookie;
  const [target] = content.links;
  if (target === undefined) return { ...nowhere, error: 'It redirects to something that is no web address' };
  if (via.includes(target)) {
    // A site that tests for cookies sets one and sends the browser back. With that cookie the page may now be there.
    if (gotCookie && redirects < MAX_REDIRECTS)
      return { ...nowhere, repeats: [{ ...linkTo(target, depth, redirects + 1), carried }] };
    return { ...nowhere, error: target === url ? `${REDIRECT_LOOP}. It redirects to itself` : REDIRECT_LOOP };
  }
  const { links, error = null } = scope.follow(raw, content);
  const onward = links.map((link) => ({ ...link, via, gotCookie, carried }));
  return { ...nowhere, error, [carried === undefined ? 'links' : 'requests']: onward };
}

/**
 * A site may test for cookies with refreshes as well. But many pages reload themselves for ever, so going back is no
 * failure here, and a page is asked for again only once. `links` are the page's, and `repeats` what to ask for again.
 */
export function refreshFrom(
  raw: Frozen<Answered>,
  { movedTo, reloads }: Content,
  links: Frozen<Link>[],
): Pick<Redirect, 'links' | 'repeats'> {
  const { url, depth, redirects, carried, again, answer } = raw;
  const target = reloads ? url : movedTo;
  if (target === undefined) return { links, repeats: [] };
  const via = [...(raw.via ?? []), url].slice(-MAX_REDIRECTS);
  const gotCookie = raw.gotCookie ?? answer.gotCookie;
  if (!via.includes(target))
    return { links: links.map((link) => (link.url === target ? { ...link, via, gotCookie } : link)), repeats: [] };
  return { links, repeats: gotCookie && !again ? [{ ...linkTo(target, depth, redirects), carried }] : [] };
}
