/** How a URL becomes a candidate: when it is first found, when its cool-down is over, and when an operator retries it. */
import { type Frozen, many, transition } from 'petrimesh';
import { normalise } from '../reading/normalise.js';
import { linkTo, type Scope } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import type { Link } from './colours.js';
import * as places from './places.js';
import { firstLane } from './tokens.js';

const { admitted, candidates, cooling, discovered, domains, retries, seeds, seen } = places;

export function admission(settings: Settings, scope: Scope) {
  return [seedToLink, discover, admit(settings, scope), retry(scope), revisit(settings)];
}

const seedToLink = transition('plant')
  .take('seed', seeds)
  .put({ link: seen }, ({ seed: { url, priority } }) => ({
    link: { ...linkTo(normalise(url) as string), priority },
  }));

/**
 * `seen` is unique by URL, so it drops a link to a known one. A new link moves on, and leaves a mark there: a token
 * without a depth.
 */
const discover = transition('discover', { priority: 1 })
  .take('link', seen)
  .guard('it is more than a mark', ({ link }) => link.depth !== undefined)
  .put({ mark: seen, link: discovered }, ({ link }) => ({
    mark: { url: link.url, domain: link.domain },
    link: link as Link,
  }));

function admit({ maxPages }: Settings, scope: Scope) {
  const taking = transition('admit').take('link', discovered);
  const arcs = { candidate: candidates, domain: domains };
  const tokensFor = (link: Frozen<Link>) => ({
    candidate: scope.candidateOf(link, 'page'),
    domain: firstLane(link.domain),
  });
  if (maxPages === undefined) return taking.put(arcs, ({ link }) => tokensFor(link));
  return taking
    .take('pages', admitted)
    .guard('the page limit is not reached', ({ pages }) => pages.count < maxPages)
    .put({ ...arcs, pages: admitted }, ({ link, pages }) => ({
      ...tokensFor(link),
      pages: { count: pages.count + 1 },
    }));
}

function retry(scope: Scope) {
  return transition('retry')
    .take('order', retries)
    .put({ mark: many(seen), candidate: candidates, domain: domains }, ({ order }) => {
      const link = linkTo(normalise(order.url) as string, order.depth);
      const { url, domain } = link;
      return {
        mark: order.sitemap ? [] : [{ url, domain }],
        candidate: { ...scope.candidateOf(link, order.sitemap ? 'sitemap' : 'page'), again: {} },
        domain: firstLane(domain),
      };
    });
}

function revisit({ recrawlMs }: Settings) {
  return transition('revisit')
    .take('page', cooling)
    .guard('pages are crawled again', () => recrawlMs !== undefined)
    .put({ candidate: candidates }, ({ page }) => ({ candidate: page }));
}
