/** What a site allows: a candidate becomes a target only under its origin's robots.txt, which is asked for when first needed. */
import { after, many, transition } from 'petrimesh';
import { resolveAll } from '../reading/html.js';
import { allows, readRobots } from '../reading/robots.js';
import { linkTo, type Scope } from '../reading/scope.js';
import { readSitemap } from '../reading/sitemap.js';
import type { Settings } from '../settings.js';
import type { Target } from './colours.js';
import { gapOf } from './pacing.js';
import * as places from './places.js';
import { firstLane, pageOf, verdictFor } from './tokens.js';

const { askedOrigins, candidates, domains, failedLog, parsed, policies, rawHtml } = places;
const { retries, robots, seen, seenSitemaps, sitemaps, stored, targets, verdicts } = places;

export const DISALLOWED = 'Disallowed by robots.txt';
export const EXCLUDED = 'Excluded since it was found';
/** RFC 9309 asks for five. Beyond them the file counts as absent. */
const MAX_REDIRECTS = 5;
const MAX_CRAWL_DELAY_MS = 300_000;
/** For how long a robots.txt that could not be had denies everything. */
const UNREACHABLE_MS = 600_000;
const MAX_SITEMAPS = 1000;
/**
 * Lower than any page's rank. It fits in 32 bits, since one rank beyond that would make V8 box the rank of every
 * target.
 */
const FIRST_RANK = -2e9;

export function politeness(settings: Settings, scope: Scope) {
  const forRobots = [askRobots, readVerdict(settings, scope), adoptVerdict(settings), expireRobots, forgetUnreachable];
  return [...forRobots, checkAgainstRobots(scope), admitSitemap(scope), dropSitemap, followSitemap(scope)];
}

/** The request for a robots.txt. It goes before every page, and is itself always allowed. */
function robotsTarget(origin: string, url: string, redirects: number): Target {
  const allowedUntil = Number.MAX_SAFE_INTEGER;
  return { ...linkTo(url, 0, redirects), kind: 'robots', origin, attempt: 0, rank: FIRST_RANK, allowedUntil };
}

const askRobots = transition('ask_robots')
  .read('candidate', candidates)
  .unless(robots, { on: { origin: 'candidate.origin' } })
  .unless(askedOrigins, { on: { origin: 'candidate.origin' } })
  .put({ asked: askedOrigins, request: targets }, ({ candidate: { origin, domain } }) => ({
    asked: { origin, domain },
    request: robotsTarget(origin, `${origin}/robots.txt`, 0),
  }));

/**
 * A redirect is a new request that waits for its own domain's lane. The rules that it leads to apply to the first
 * origin.
 */
function readVerdict(settings: Settings, scope: Scope) {
  return transition('read_robots')
    .take('raw', rawHtml, { on: { kind: { is: 'robots' } } })
    .branch(
      { read: { verdict: verdicts, sitemaps: many(sitemaps) }, moved: { request: targets, domain: domains } },
      ({ raw }, { to }) => {
        const { origin, answer } = raw;
        const [next] =
          answer.location !== null && raw.redirects < MAX_REDIRECTS ? resolveAll([answer.location], raw.url) : [];
        if (next !== undefined) {
          const request = robotsTarget(origin, next, raw.redirects + 1);
          return to.moved({ request, domain: firstLane(request.domain) });
        }
        const { rules, crawlDelayMs, sitemaps: listed } = readRobots(answer.body, settings.userAgent);
        const urls = resolveAll(listed.slice(0, MAX_SITEMAPS), raw.url);
        return to.read({
          verdict: { ...verdictFor(origin), rules, crawlDelayMs: Math.min(crawlDelayMs, Number.MAX_SAFE_INTEGER) },
          sitemaps: scope.sitemapsListed(linkTo(origin), urls),
        });
      },
    );
}

/**
 * A Crawl-delay is put as a policy together with the rules, so that it already applies after the request for
 * robots.txt.
 */
function adoptVerdict(settings: Settings) {
  const outputs = { robots, policy: many(policies), entries: many(failedLog) };
  return transition('adopt_robots', { priority: 1 })
    .take('verdict', verdicts)
    .take('asked', askedOrigins, { on: { origin: 'verdict.origin' } })
    .read('lane', domains, { on: { slot: { is: 0 } }, early: true })
    .put(outputs, ({ verdict: { crawlDelayMs: asked, origin, domain, rules, error }, lane }, { now }) => {
      const field = origin.startsWith('https:') ? 'httpsCrawlDelayMs' : 'httpCrawlDelayMs';
      const change = { [field]: error === null ? Math.min(asked, MAX_CRAWL_DELAY_MS) : lane[field] };
      // The gap is added to the rules' lifetime, or they could expire before one page has been fetched.
      const gap = gapOf({ ...lane, ...change }, settings);
      const lasts = gap + Math.min(settings.robotsMs, error === null ? Infinity : UNREACHABLE_MS);
      const reason = `A Crawl-delay of ${asked / 1000} s is cut to ${MAX_CRAWL_DELAY_MS / 1000} s`;
      return {
        robots: after(lasts, { origin, domain, rules, error, until: now + lasts }),
        policy: change[field] === lane[field] ? [] : [{ domain, ...change }],
        entries: asked > MAX_CRAWL_DELAY_MS ? [{ url: `${origin}/robots.txt`, domain, attempt: 0, reason }] : [],
      };
    });
}

const expireRobots = transition('expire_robots', { priority: 2 })
  .take('robots', robots)
  .put({}, () => ({}));

/** When an operator retries a URL, a robots.txt of its domain that could not be fetched is tried again too. */
const forgetUnreachable = transition('forget_unreachable', { priority: 1 })
  .read('order', retries)
  .take('robots', robots, { early: true })
  .guard('it could not be fetched', ({ robots }) => robots.error !== null)
  .put({}, () => ({}));

/** It has priority: if it only took turns with `admit`, the backlog that waited for robots.txt would never shrink. */
function checkAgainstRobots(scope: Scope) {
  return transition('vet', { priority: 1 })
    .take('candidate', candidates)
    .read('robots', robots, { on: { origin: 'candidate.origin' }, early: true })
    .branch({ allowed: { target: targets }, denied: { page: parsed } }, ({ candidate, robots }, { to, now }) => {
      const error = scope.excludes(candidate)
        ? EXCLUDED
        : (robots.error ?? (allows(robots.rules, candidate.url) ? null : DISALLOWED));
      if (error !== null) return to.denied({ page: pageOf(candidate, now, { error }) });
      // The two origins are equal. Using the one from `robots` lets all targets share one string in memory.
      return to.allowed({ target: { allowedUntil: robots.until, ...candidate, origin: robots.origin } });
    });
}

function admitSitemap(scope: Scope) {
  return transition('admit_sitemap')
    .take('link', sitemaps)
    .unless(seenSitemaps, { on: { url: 'link.url' } })
    .put({ mark: seenSitemaps, candidate: candidates, domain: domains }, ({ link }) => ({
      mark: { url: link.url, domain: link.domain },
      candidate: scope.candidateOf(link, 'sitemap'),
      domain: firstLane(link.domain),
    }));
}

const dropSitemap = transition('drop_known_sitemap')
  .take('link', sitemaps)
  .read('mark', seenSitemaps, { on: { url: 'link.url' } })
  .put({}, () => ({}));

function followSitemap(scope: Scope) {
  return transition('read_sitemap')
    .take('raw', rawHtml, { on: { kind: { is: 'sitemap' } } })
    .put({ links: many(seen), sitemaps: many(sitemaps), report: many(stored) }, ({ raw }, { now }) => {
      const found = readSitemap(raw.url, raw.answer);
      return {
        links: scope.pagesListed(raw, found.pages),
        sitemaps: scope.sitemapsListed(raw, found.sitemaps),
        report: found.error || raw.again ? [pageOf(raw, now, { status: raw.answer.status, error: found.error })] : [],
      };
    });
}
