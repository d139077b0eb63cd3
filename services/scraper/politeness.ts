/** What a site allows: a candidate becomes a target only under its origin's robots.txt, which is asked for when first needed. */
import { after, many, transition } from 'petrimesh';
import { resolveAll } from './html.js';
import * as places from './places.js';
import { allows, readRobots } from './robots.js';
import type { Settings } from './settings.js';
import { readSitemap } from './sitemap.js';
import { candidateOf, linksInSitemap, linkTo, pageOf, robotsTarget, verdictFor } from './urls.js';

const { askedOrigins, candidates, discovered, domains, expiries, failedLog, parsed, rawHtml } = places;
const { robots, seenSitemaps, sitemaps, targets, verdicts } = places;

/** RFC 9309 asks for five. Beyond them the file counts as absent. */
const MOST_REDIRECTS = 5;
const MOST_CRAWL_DELAY_MS = 300_000;
/** For how long a robots.txt that could not be had denies everything. */
const UNREACHABLE_MS = 600_000;
const MOST_SITEMAPS = 1000;

export function politeness(settings: Settings) {
  return [
    askRobots,
    readVerdict(settings),
    adoptVerdict(settings),
    expireRobots,
    vet,
    admitSitemap,
    dropSitemap,
    followSitemap(settings),
  ];
}

const askRobots = transition('ask_robots')
  .read('candidate', candidates)
  .unless(askedOrigins, { on: { origin: 'candidate.origin' } })
  .put({ asked: askedOrigins, request: targets }, ({ candidate: { origin, domain } }) => ({
    asked: { origin, domain },
    request: robotsTarget(origin, `${origin}/robots.txt`, 0),
  }));

/** A redirect waits for its own domain's turn, and what it leads to still speaks for the first origin. */
function readVerdict(settings: Settings) {
  return transition('read_robots')
    .take('raw', rawHtml, { on: { kind: { is: 'robots' } } })
    .branch(
      { read: { verdict: verdicts, sitemaps: many(sitemaps) }, moved: { request: targets, domain: domains } },
      ({ raw }, { to }) => {
        const { origin, answer } = raw;
        const [next] =
          answer.location !== null && raw.redirects < MOST_REDIRECTS ? resolveAll([answer.location], raw.url) : [];
        if (next !== undefined) {
          const request = robotsTarget(origin, next, raw.redirects + 1);
          return to.moved({ request, domain: { domain: request.domain, crawlDelayMs: 0 } });
        }
        const { rules, crawlDelayMs, sitemaps: listed } = readRobots(answer.body, settings.userAgent);
        const urls = settings.sitemaps ? resolveAll(listed.slice(0, MOST_SITEMAPS), raw.url) : [];
        return to.read({
          verdict: { ...verdictFor(origin), rules, crawlDelayMs: Math.min(crawlDelayMs, Number.MAX_SAFE_INTEGER) },
          sitemaps: linksInSitemap(linkTo(`${origin}/`), urls, settings),
        });
      },
    );
}

/** Before any fetch can take the domain's token, so that the longer gap counts from the request for robots.txt. */
function adoptVerdict({ delayMs, robotsMs }: Settings) {
  return transition('adopt_robots', { priority: 1 })
    .take('verdict', verdicts)
    .take('domain', domains)
    .put({ robots, expiry: expiries, domain: domains, entries: many(failedLog) }, ({ verdict, domain }, { now }) => {
      const { crawlDelayMs: asked, origin, rules, error } = verdict;
      const crawlDelayMs = Math.max(domain.crawlDelayMs, Math.min(asked, MOST_CRAWL_DELAY_MS));
      const longer = Math.max(0, crawlDelayMs - Math.max(delayMs, domain.crawlDelayMs));
      const lasts = longer + (error === null ? robotsMs : Math.min(robotsMs, UNREACHABLE_MS));
      const reason = `A Crawl-delay of ${asked / 1000} s is cut to ${MOST_CRAWL_DELAY_MS / 1000} s`;
      const which = { origin, domain: domain.domain };
      return {
        robots: { ...which, rules, error, until: now + lasts },
        expiry: after(lasts, which),
        domain: after(longer, { ...domain, crawlDelayMs }),
        entries:
          asked > MOST_CRAWL_DELAY_MS
            ? [{ url: `${origin}/robots.txt`, domain: domain.domain, attempt: 0, reason }]
            : [],
      };
    });
}

const expireRobots = transition('expire_robots', { priority: 1 })
  .take('expiry', expiries)
  .take('robots', robots, { on: { origin: 'expiry.origin' } })
  .take('asked', askedOrigins, { on: { origin: 'expiry.origin' } })
  .put({}, () => ({}));

const vet = transition('vet')
  .take('candidate', candidates)
  .read('robots', robots, { on: { origin: 'candidate.origin' } })
  .branch({ allowed: { target: targets }, denied: { page: parsed }, skipped: {} }, ({ candidate, robots }, { to }) => {
    const error = robots.error ?? (allows(robots.rules, candidate.url) ? null : 'Disallowed by robots.txt');
    if (error === null) return to.allowed({ target: { ...candidate, allowedUntil: robots.until } });
    return candidate.kind === 'page' ? to.denied({ page: pageOf(candidate, { error }) }) : to.skipped({});
  });

const admitSitemap = transition('admit_sitemap')
  .take('link', sitemaps)
  .unless(seenSitemaps, { on: { url: 'link.url' } })
  .put({ mark: seenSitemaps, candidate: candidates, domain: domains }, ({ link }) => ({
    mark: { url: link.url, domain: link.domain },
    candidate: candidateOf(link, 'sitemap'),
    domain: { domain: link.domain, crawlDelayMs: 0 },
  }));

const dropSitemap = transition('drop_known_sitemap')
  .take('link', sitemaps)
  .read('mark', seenSitemaps, { on: { url: 'link.url' } })
  .put({}, () => ({}));

function followSitemap(settings: Settings) {
  return transition('read_sitemap')
    .take('raw', rawHtml, { on: { kind: { is: 'sitemap' } } })
    .put({ links: many(discovered), sitemaps: many(sitemaps) }, ({ raw }) => {
      const found = readSitemap(raw.url, raw.answer);
      return {
        links: linksInSitemap({ ...raw, redirects: -1 }, found.pages, settings),
        sitemaps: linksInSitemap(raw, found.sitemaps, settings),
      };
    });
}
