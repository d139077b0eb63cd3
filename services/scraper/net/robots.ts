/** What a site allows: a candidate becomes a target only under its origin's robots.txt, which is asked for when first needed. */
import { after, type Frozen, many, place, subnet, transition } from 'petrimesh';
import { resolveAll } from '../reading/html.js';
import { allows, readRobots } from '../reading/robots.js';
import { linkTo, type Scope } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import { type Lane, Origin, Robots, Target, Verdict } from './colours.js';
import type { Frontier } from './frontier.js';
import { gapOf, type Pacing } from './pacing.js';
import type { Pages } from './pages.js';
import { failedLog, ON_DISK, PLAIN_NAMES, policies, retries } from './places.js';
import { DISALLOWED, EXCLUDED, firstLane, pageOf, verdictFor } from './tokens.js';

/** RFC 9309 asks for five. Beyond them the file counts as absent. */
const MAX_REDIRECTS = 5;
const MAX_CRAWL_DELAY_MS = 300_000;
/** For how long a robots.txt that could not be had denies everything. */
const UNREACHABLE_MS = 600_000;
const MAX_SITEMAPS = 1000;
/** Lower than any page's rank. It fits in 32 bits, since one rank beyond that would make V8 box the rank of every target. */
const FIRST_RANK = -2e9;

type Ports = { pacing: Pacing; frontier: Frontier; pages: Pages };
export type RobotsNet = ReturnType<typeof robotsOf>;

export const robotsOf = (settings: Settings, scope: Scope, ports: Ports) =>
  subnet('vetting', () => contents(settings, scope, ports), PLAIN_NAMES);

function contents(settings: Settings, scope: Scope, { pacing: { lanes }, frontier, pages }: Ports) {
  const { candidates, sitemaps } = frontier;
  /** Origins whose robots.txt has been asked for and is not yet in `robots`. */
  const asked = place('asked_origins', Origin, { ...ON_DISK, unique: ['origin'] });
  const verdicts = place('verdicts', Verdict, { key: 'domain' });
  /** Each is delayed until it expires, so arcs that use the rules read it with `early`. */
  const robots = place('robots', Robots, { ...ON_DISK, background: true });
  const targets = place('prioritized_targets', Target, { ...ON_DISK, order: { by: 'rank' } });

  const itsOrigin = { on: { origin: 'candidate.origin' } } as const;
  const transitions = [
    transition('ask_robots')
      .read('candidate', candidates)
      .unless(robots, itsOrigin)
      .unless(asked, itsOrigin)
      .put({ asked, request: targets }, ({ candidate: { origin, domain } }) => ({
        asked: { origin, domain },
        request: robotsTarget(origin, `${origin}/robots.txt`, 0),
      })),
    // A redirect is a new request that waits for its own domain's lane. The rules that it leads to apply to the first origin.
    transition('read_robots')
      .take('raw', pages.answers, { on: { kind: { is: 'robots' } } })
      .branch(
        { read: { verdict: verdicts, sitemaps: many(sitemaps) }, moved: { request: targets, domain: lanes } },
        ({ raw: { url, origin, answer, redirects } }, { to }) => {
          const [next] =
            answer.location !== null && redirects < MAX_REDIRECTS ? resolveAll([answer.location], url) : [];
          if (next !== undefined) {
            const request = robotsTarget(origin, next, redirects + 1);
            return to.moved({ request, domain: firstLane(request.domain) });
          }
          const { rules, crawlDelayMs, sitemaps: listed } = readRobots(answer.body, settings.userAgent);
          return to.read({
            verdict: { ...verdictFor(origin), rules, crawlDelayMs: Math.min(crawlDelayMs, Number.MAX_SAFE_INTEGER) },
            sitemaps: scope.sitemapsListed(linkTo(origin), resolveAll(listed.slice(0, MAX_SITEMAPS), url)),
          });
        },
      ),
    transition('adopt_robots', { priority: 1 })
      .take('verdict', verdicts)
      .take('asked', asked, { on: { origin: 'verdict.origin' } })
      .read('lane', lanes, { on: { slot: { is: 0 } }, early: true })
      .put({ robots, policy: many(policies), entries: many(failedLog) }, ({ verdict, lane }, { now }) =>
        adopted(verdict, lane, settings, now),
      ),
    transition('expire_robots', { priority: 2 })
      .take('robots', robots)
      .put({}, () => ({})),
    // When an operator retries a URL, a robots.txt of its domain that could not be fetched is tried again too.
    transition('forget_unreachable', { priority: 1 })
      .read('order', retries)
      .take('robots', robots, { early: true })
      .guard('it could not be fetched', ({ robots }) => robots.error !== null)
      .put({}, () => ({})),
    // It only takes turns with `fetch`, so that a backlog does not pause the requests.
    transition('vet')
      .take('candidate', candidates)
      .read('robots', robots, { ...itsOrigin, early: true })
      .branch(
        { allowed: { target: targets }, denied: { page: pages.parsed } },
        ({ candidate, robots }, { to, now }) => {
          const error = scope.excludes(candidate)
            ? EXCLUDED
            : (robots.error ??
              (allows(robots.rules, candidate.url) ? (scope.trapOf(candidate, now) ?? null) : DISALLOWED));
          if (error !== null) return to.denied({ page: pageOf(candidate, now, { error }) });
          // The two origins are equal. Using the one from `robots` lets all targets share one string in memory.
          return to.allowed({ target: { allowedUntil: robots.until, ...candidate, origin: robots.origin } });
        },
      ),
  ];
  return { transitions, targets, verdicts };
}

/** The request for a robots.txt. It goes before every page, and is itself always allowed. */
function robotsTarget(origin: string, url: string, redirects: number): Target {
  const allowedUntil = Number.MAX_SAFE_INTEGER;
  return { kind: 'robots', origin, attempt: 0, rank: FIRST_RANK, allowedUntil, ...linkTo(url, 0, redirects) };
}

/** A Crawl-delay is put as a policy together with the rules, so that it already applies after the request for robots.txt. */
function adopted(
  { crawlDelayMs: asked, origin, domain, rules, error }: Frozen<Verdict>,
  lane: Lane,
  settings: Settings,
  now: number,
) {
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
}
