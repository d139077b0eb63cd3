/** How a URL becomes a candidate for a request: when it is first found, and when there is a reason to fetch it again. */
import { type Frozen, many, place, subnet, tokens, transition } from 'petrimesh';
import { z } from 'zod';
import { normalise } from '../reading/normalise.js';
import { linkTo, type Scope } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import { Candidate, Link, Seen } from './colours.js';
import type { Pacing } from './pacing.js';
import { ON_DISK, PLAIN_NAMES, retries, seeds } from './places.js';
import { firstLane } from './tokens.js';

export type Frontier = ReturnType<typeof frontierOf>;

export const frontierOf = (settings: Settings, scope: Scope, pacing: Pacing) =>
  subnet('frontier', () => contents(settings, scope, pacing), PLAIN_NAMES);

/** A link, or the mark that it leaves behind: a token without a depth. */
const LinkOrMark = Link.partial({ depth: true, redirects: true });
const BY_URL = { ...ON_DISK, unique: ['url'] } as const;
const markOf = ({ url, domain }: Frozen<z.infer<typeof Seen>>) => ({ url, domain });
const isLink = ({ link }: { link: { depth?: number | undefined } }) => link.depth !== undefined;

function contents({ maxPages, recrawlMs }: Settings, scope: Scope, { lanes }: Pacing) {
  /** Links to pages. It is unique, so it drops a link to a known one. */
  const seen = place('seen', LinkOrMark, BY_URL);
  /** The same for an extractor's requests, whose data must reach even a page that a plain link has reached first. */
  const requests = place('requests', LinkOrMark, BY_URL);
  const sitemaps = place('sitemaps', Link, BY_URL);
  const seenSitemaps = place('seen_sitemaps', Seen, BY_URL);
  const discovered = place('discovered', Link, { ...ON_DISK, order: { by: 'depth' } });
  const admitted = place('admitted', z.object({ count: z.number() }));
  /** Pages to fetch again, at once and after a while. */
  const repeats = place('repeats', Link, ON_DISK);
  const cooling = place('cooling', Candidate, { ...BY_URL, background: true });
  const candidates = place('candidates', Candidate, { ...ON_DISK, order: { by: 'rank' } });

  const queue = { candidate: candidates, domain: lanes };
  const queued = (link: Frozen<Link>, kind: Candidate['kind'], isKnown = false) => ({
    candidate: isKnown ? { again: {}, ...scope.candidateOf(link, kind) } : scope.candidateOf(link, kind),
    domain: firstLane(link.domain),
  });
  const discover = transition('discover').take('link', seen).guard('it is more than a mark', isLink);
  const admit = transition('admit').take('link', discovered);
  const sameUrl = { on: { url: 'link.url' } } as const;

  const transitions = [
    transition('plant')
      .take('seed', seeds)
      .put({ link: seen }, ({ seed: { url, priority } }) => ({
        link: { priority, ...linkTo(normalise(url) as string) },
      })),
    // Without a page limit nothing need wait in `discovered`, but an earlier run may have left links there.
    ...(maxPages === undefined
      ? [
          discover.put({ mark: seen, ...queue }, ({ link }) => ({
            mark: markOf(link),
            ...queued(link as Link, 'page'),
          })),
          admit.put(queue, ({ link }) => queued(link, 'page')),
        ]
      : [
          discover.put({ mark: seen, link: discovered }, ({ link }) => ({ mark: markOf(link), link: link as Link })),
          admit
            .take('pages', admitted)
            .guard('the page limit is not reached', ({ pages }) => pages.count < maxPages)
            .put({ ...queue, pages: admitted }, ({ link, pages }) => ({
              ...queued(link, 'page'),
              pages: { count: pages.count + 1 },
            })),
        ]),

    transition('request_new')
      .take('link', requests)
      .guard('it is more than a mark', isLink)
      .unless(seen, sameUrl)
      .put({ mark: requests, link: seen }, ({ link }) => ({ mark: markOf(link), link })),
    transition('request_known')
      .take('link', requests)
      .guard('it is more than a mark', isLink)
      .read('known', seen, sameUrl)
      .put({ mark: requests, link: repeats }, ({ link }) => ({ mark: markOf(link), link: link as Link })),

    transition('admit_sitemap')
      .take('link', sitemaps)
      .unless(seenSitemaps, sameUrl)
      .put({ mark: seenSitemaps, ...queue }, ({ link }) => ({ mark: markOf(link), ...queued(link, 'sitemap') })),
    transition('drop_known_sitemap')
      .take('link', sitemaps)
      .read('mark', seenSitemaps, sameUrl)
      .put({}, () => ({})),

    transition('repeat')
      .take('link', repeats)
      .put(queue, ({ link }) => queued(link, 'page', true)),
    transition('retry')
      .take('order', retries)
      .put({ mark: many(seen), ...queue }, ({ order: { url, depth, sitemap } }) => {
        const link = linkTo(normalise(url) as string, depth);
        return { mark: sitemap ? [] : [markOf(link)], ...queued(link, sitemap ? 'sitemap' : 'page', true) };
      }),
    transition('revisit')
      .take('page', cooling)
      .guard('pages are crawled again', () => recrawlMs !== undefined)
      .put({ candidate: candidates }, ({ page }) => ({ candidate: page })),
  ];
  const initial = [tokens(admitted, [{ count: 0 }])];
  return { transitions, initial, seen, requests, sitemaps, discovered, admitted, repeats, cooling, candidates };
}
