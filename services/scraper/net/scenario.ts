/** The crawler's own net on the demo web, to verify and to simulate. Its parser is the real one. */

import { apart, leadsTo, mock, scenario, tokens } from 'petrimesh';
import { HTML, type Reply, replyTo, urlsOf } from '../demo/pages.js';
import type { Fetched } from '../fetching/fetcher.js';
import { DIRECT_SLOTS } from '../fetching/http-client.js';
import { readPage } from '../reading/html.js';
import { linkTo, siteOf } from '../reading/scope.js';
import { Settings } from '../settings.js';
import { DIRECT } from './colours.js';
import { crawlerParts } from './net.js';
import * as places from './places.js';

const { announcedProxies, stored } = places;

const BUSY: Fetched = { reason: 'HTTP 429', status: 429, lasting: false, retryAfterMs: 1000 };
/** The demo web's proxies pass a cut connection on, and so take some of the blame. */
const CUT: Fetched = { reason: 'cut', status: null, lasting: false, byProxy: 'perhaps' };
const DEAD: Fetched = { reason: 'refused', status: null, lasting: false, byProxy: 'surely' };

const OPERATOR = [
  tokens(places.policies, [{ domain: 'host0.test', concurrency: 1 }]),
  tokens(announcedProxies, [{ address: DIRECT, slot: 0, listed: true, failures: 0 }]),
];

/** Small enough to verify. */
const SIZES = {
  hosts: 2,
  pagesPerHost: 1,
  odd: false,
  /** Adds a sitemap, a Crawl-delay, a policy and a proxy that is announced again, and lets every request meet a 429 or a dead proxy. */
  trouble: false,
  /** An operator retries the first page, at any moment. */
  retry: false,
  proxies: 2,
  attempts: 2,
  latencyMs: 30,
  delayMs: 100,
  backoffMs: 250,
};

export const demo = scenario(
  SIZES,
  ({ hosts, pagesPerHost, odd, trouble, retry, proxies: slots, latencyMs, ...pace }) => {
    const origins = Array.from({ length: hosts }, (_, host) => `http://host${host}.test`);
    const hostOf = new Map(origins.map((origin, host) => [origin, host]));
    const layout = { origins, pagesPerHost, odd };
    const all = new Set(urlsOf(layout));
    const settings = Settings.parse({ ...pace, sites: origins.map(siteOf) });
    const { net, pool, frontier, pages, gate } = crawlerParts(settings);
    const [{ fetch }, { parse }, { admitted, discovered, seen }, { proxies, known, benched }] = [
      gate,
      pages,
      frontier,
      pool,
    ];
    const distinct = (values: readonly unknown[]) => new Set(values).size === values.length;
    return {
      net,
      marking: [
        tokens(admitted, [{ count: 0 }]),
        tokens(
          announcedProxies,
          // A slot that claims to be listed, and is not, would never be used.
          Array.from({ length: slots }, (_, slot) => ({
            address: DIRECT,
            slot,
            listed: slot < DIRECT_SLOTS,
            failures: 0,
          })),
        ),
        tokens(
          seen,
          origins.map((origin) => linkTo(`${origin}/`)),
        ),
        ...(trouble ? OPERATOR : []),
        tokens(places.retries, retry ? [{ url: 'http://host0.test/', domain: 'host0.test', depth: 0 }] : []),
      ],
      mocks: [
        mock(fetch, ({ target, proxy }) => {
          const { origin, pathname } = new URL(target.url);
          const reply = replyTo(layout, hostOf.get(origin) as number, pathname, target.attempt === 0);
          if (!trouble) return [{ value: fetched(reply), takes: latencyMs }];
          const texts = { robots: `Crawl-delay: 1\nSitemap: ${origin}/map`, sitemap: `${origin}/`, page: undefined };
          const html = texts[target.kind];
          const results = [
            fetched(html ? { status: 200, html } : reply),
            BUSY,
            ...(proxy.failures === 0 ? [DEAD] : []),
          ];
          return results.map((value) => ({ value, takes: latencyMs }));
        }),
        mock(parse, ({ raw }) => [
          { value: { content: readPage(raw.url, raw.answer, settings.userAgent), extracted: {} } },
        ]),
      ],
      invariants: {
        'one request to a domain at a time': (m) => distinct(m.running(fetch).map(({ target }) => target.domain)),
        'one request through a proxy at a time': (m) => distinct(m.running(fetch).map(({ proxy }) => proxy.slot)),
        'no proxy is lost or doubled': (m) => m.all(proxies).length + m.all(benched).length === m.all(known).length,
      },
      promises: {
        'requests to a domain keep their gap': apart(fetch, pace.delayMs, { by: ({ target }) => target.domain }),
        // With `trouble` every proxy may be benched, and the command then decides whether to wait.
        ...(!trouble && {
          'every URL is stored, with its page or its failure': leadsTo(frontier.candidates, [stored], { by: 'url' }),
        }),
      },
      // A page that fails may be the only way to others, so not all need be found.
      done: (m) => {
        if (m.all(proxies).length === 0) return m.all(benched).length > 0;
        const kept = m.all(stored).filter(({ sitemap }) => !sitemap);
        const urls = new Set(kept.map(({ url }) => url));
        const allStored = m.all(discovered).length === 0 && urls.size === m.all(seen).length;
        const once = distinct(kept.flatMap(({ url, again }) => (again ? [] : url)));
        return allStored && once && [...urls].every((url) => all.has(url));
      },
    };
  },
);

function fetched(reply: Reply | undefined): Fetched {
  if (!reply) return CUT;
  if (reply.status >= 500) return { reason: `HTTP ${reply.status}`, status: reply.status, lasting: false };
  const { status, location = null, html = '' } = reply;
  return {
    answer: { status, location, headers: [], contentType: html ? HTML : null, body: new TextEncoder().encode(html) },
  };
}
