/** Every request passes here, and needs one of its domain's lanes and a proxy. What fails is tried again, or given up. */
import { after, many, place, subnet, transition } from 'petrimesh';
import { rateLimit } from 'petrimesh/parts';
import type { Failure, Fetched, Fetcher } from '../fetching/fetcher.js';
import type { HttpClient } from '../fetching/http-client.js';
import type { Settings } from '../settings.js';
import { DIRECT, type ProxySlot, Setback } from './colours.js';
import type { Frontier } from './frontier.js';
import { lanesOf, type Pacing, released } from './pacing.js';
import type { Pages } from './pages.js';
import { failedLog, PLAIN_NAMES, policies } from './places.js';
import { blamed, type ProxyPool, rested } from './proxy-pool.js';
import type { RobotsNet } from './robots.js';
import { pageOf, verdictFor } from './tokens.js';

/** A retry waits up to this share longer, so that what failed together does not come back together. */
const JITTER = 0.5;
const TOO_MANY_REQUESTS = 429;

type Ports = { pacing: Pacing; pool: ProxyPool; frontier: Frontier; pages: Pages; robots: RobotsNet };

export const gateOf = (settings: Settings, fetcher: Fetcher, http: HttpClient, ports: Ports) =>
  subnet('gate', () => contents(settings, fetcher, http, ports), PLAIN_NAMES);

function contents(
  settings: Settings,
  fetcher: Fetcher,
  http: HttpClient,
  { pacing, pool, frontier, pages, robots }: Ports,
) {
  const { attempts, backoffMs, timeoutMs, maxRate } = settings;
  const { targets } = robots;
  const setbacks = place('setbacks', Setback, { key: 'domain' });
  const leases = { domain: pacing.lanes, proxy: pool.proxies };
  const backoffOf = (tries: number) => backoffMs * 2 ** (tries - 1);

  const leasing = transition('fetch')
    .take('target', targets)
    .unless(policies)
    .unless(pacing.silences)
    .take('domain', pacing.lanes)
    .guard('the lane is open', ({ domain }) => domain.slot < lanesOf(domain, settings))
    .take('proxy', pool.proxies)
    .guard('the proxy is still listed', ({ proxy }) => !proxy.listed || http.lists(proxy));
  const fetch = (maxRate === undefined ? leasing : leasing.use(rateLimit('rate', { limit: maxRate, per: '1s' })))
    // Not rerun after a crash: that would be a second request with no gap before it.
    .effect(({ target, proxy }, { signal }) => timed(fetcher.fetch(target, proxy, signal)), {
      timeout: timeoutMs,
      onInterrupt: 'fail',
    })
    .branch(
      {
        fetched: { ...leases, page: pages.answers },
        failed: { ...leases, silence: many(pacing.silences), setback: setbacks },
        interrupted: { ...leases, again: targets },
        outdated: { ...leases, again: frontier.candidates },
        benched: { ...leases, proxy: pool.benched, again: targets, entry: failedLog },
      },
      ({ target, domain, proxy }, { result, to, now }) => {
        const back = (how = {}) => ({ domain: released(domain, settings, now, how), proxy: rested(proxy, settings) });
        if (!result.ok && result.error.kind === 'interrupted') return to.interrupted({ ...back(), again: target });
        const outcome: Timed = result.ok ? result.value : timedOut(result.error.message, proxy);
        // It goes ahead of candidates of the same rank, or robots.txt might expire again before its turn came.
        if (outcome === 'outdated') return to.outdated({ domain, proxy, again: { ...target, rank: target.rank - 1 } });
        const tried = { ...target, attempt: target.attempt + 1 };
        if ('answer' in outcome)
          return to.fetched({ page: { answer: outcome.answer, ...tried }, ...back({ tookMs: outcome.tookMs }) });

        const { reason, status, lasting, byProxy, stale } = outcome;
        // A stale connection says nothing about the page, so it earns one more try, which gets a new connection.
        const mostTries = stale ? attempts + 1 : attempts;
        const entry = { url: tried.url, domain: tried.domain, attempt: tried.attempt, reason };
        if (byProxy === 'surely')
          return to.benched({ ...back(), proxy: blamed(proxy, settings), again: target, entry });
        return to.failed({
          ...back({ hasFailed: !lasting }),
          // If the fault is unclear, the proxy waits and the page loses an attempt, so that neither can hold up the crawl for ever.
          ...(byProxy === 'perhaps' && { proxy: blamed(proxy, settings) }),
          silence: silenceAfter(outcome, tried.domain, backoffOf(tried.attempt)),
          setback: { ...tried, reason, status, isLast: lasting || tried.attempt >= mostTries },
        });
      },
    );

  const decide = transition('decide_retry')
    .take('setback', setbacks)
    .branch(
      {
        retry: { entry: failedLog, again: targets },
        failed: { entry: failedLog, page: pages.parsed },
        unreachable: { entry: failedLog, verdict: robots.verdicts },
      },
      ({ setback: { reason, status, isLast, ...target } }, { to, now, random }) => {
        const entry = { url: target.url, domain: target.domain, attempt: target.attempt, reason };
        if (!isLast)
          return to.retry({ entry, again: after(backoffOf(target.attempt) * (1 + JITTER * random()), target) });
        if (target.kind !== 'robots') return to.failed({ entry, page: pageOf(target, now, { status, error: reason }) });
        const error = `Not fetched, since robots.txt could not be: ${reason}`;
        return to.unreachable({ entry, verdict: { ...verdictFor(target.origin), error } });
      },
    );
  return { transitions: [fetch, decide], fetch };
}

type Timed = Exclude<Fetched, { answer: unknown }> | (Extract<Fetched, { answer: unknown }> & { tookMs?: number });

async function timed(request: Promise<Fetched>): Promise<Timed> {
  const began = performance.now();
  const fetched = await request;
  return fetched === 'outdated' ? fetched : { tookMs: performance.now() - began, ...fetched };
}

function timedOut(message: string, { address }: ProxySlot): Failure {
  const reason = address === DIRECT ? message : `${message}, through the proxy ${address}`;
  return { reason, status: null, lasting: false };
}

/** A 429 without a Retry-After stops the domain for the backoff time. */
function silenceAfter({ retryAfterMs, status }: Failure, domain: string, backoffMs: number) {
  const ms = retryAfterMs ?? (status === TOO_MANY_REQUESTS ? backoffMs : 0);
  return ms > 0 ? [after(ms, { domain })] : [];
}
