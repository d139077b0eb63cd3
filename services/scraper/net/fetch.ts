/** The one transition that makes requests. Whatever is asked for, it needs one of its domain's lanes, and a proxy. */
import { after, many, transition } from 'petrimesh';
import { type Failure, Fetcher } from '../fetching/fetcher.js';
import type { HttpClient } from '../fetching/http-client.js';
import type { Scope } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import { gapOf, lanesOf } from './pacing.js';
import * as places from './places.js';
import { pageOf, verdictFor } from './tokens.js';

const { benched, candidates, domains, failedLog, parsed, policies, proxies, rawHtml, silences, targets, verdicts } =
  places;

/** A retry waits up to this share longer, so that what failed together does not come back together. */
const JITTER = 0.5;
const MAX_BENCH_MS = 600_000;

export function fetchTransition(settings: Settings, http: HttpClient, scope: Scope) {
  const fetcher = new Fetcher(settings, http, scope);
  const { attempts, backoffMs, timeoutMs, proxyDelayMs } = settings;
  const leases = { domain: domains, proxy: proxies };
  const failing = { ...leases, silence: many(silences), entry: failedLog };
  return (
    transition('fetch')
      .take('target', targets)
      .unless(policies)
      .unless(silences)
      .take('domain', domains)
      .guard('the lane is open', ({ domain }) => domain.slot < lanesOf(domain, settings))
      .take('proxy', proxies)
      .guard('the proxy is still listed', ({ proxy }) => !proxy.listed || http.lists(proxy))
      // Not rerun after a crash: that would be a second request with no gap before it.
      .effect(({ target, proxy }, { signal }) => fetcher.fetch(target, proxy, signal), {
        timeout: timeoutMs,
        onInterrupt: 'fail',
      })
      .branch(
        {
          fetched: { ...leases, page: rawHtml },
          interrupted: { ...leases, again: targets },
          outdated: { ...leases, again: candidates },
          benched: { domain: domains, proxy: benched, again: targets, entry: failedLog },
          retry: { ...failing, again: targets },
          failed: { ...failing, page: parsed },
          unreachable: { ...failing, verdict: verdicts },
        },
        ({ target, domain, proxy }, { result, to, now, random }) => {
          const returned = {
            domain: after(gapOf(domain, settings), { ...domain, endedAt: now }),
            proxy: after(proxy.delayMs ?? proxyDelayMs, proxy.failures > 0 ? { ...proxy, failures: 0 } : proxy),
          };
          if (!result.ok && result.error.kind === 'interrupted') return to.interrupted({ ...returned, again: target });
          const outcome = result.ok
            ? result.value
            : ({ reason: result.error.message, status: null, lasting: false } as Failure);
          // It goes ahead of candidates of the same rank, or robots.txt might expire again before its turn came.
          if (outcome === 'outdated')
            return to.outdated({ domain, proxy, again: { ...target, rank: target.rank - 1 } });
          const tried = { ...target, attempt: target.attempt + 1 };
          if ('answer' in outcome) return to.fetched({ page: { answer: outcome.answer, ...tried }, ...returned });

          const { reason, status, lasting } = outcome;
          const entry = { url: target.url, domain: target.domain, attempt: tried.attempt, reason };
          const benchMs = Math.min(MAX_BENCH_MS, backoffMs * 2 ** Math.min(30, proxy.failures));
          const proxyBlamed = { ...returned, proxy: after(benchMs, { ...proxy, failures: proxy.failures + 1 }) };
          if (outcome.byProxy === 'surely') return to.benched({ ...proxyBlamed, again: target, entry });
          const backoff = backoffMs * 2 ** target.attempt;
          const silentMs = outcome.retryAfterMs ?? (status === 429 ? backoff : 0);
          const silence = silentMs > 0 ? [after(silentMs, { domain: domain.domain })] : [];
          // If the fault is unclear, the proxy waits and the page loses an attempt, so that neither can hold up the
          // crawl for ever.
          const ended = { ...(outcome.byProxy === 'perhaps' ? proxyBlamed : returned), entry, silence };
          if (!lasting && tried.attempt < attempts)
            return to.retry({ ...ended, again: after(backoff * (1 + JITTER * random()), tried) });
          if (target.kind !== 'robots')
            return to.failed({ ...ended, page: pageOf(tried, now, { status, error: reason }) });
          const error = `Not fetched, since robots.txt could not be: ${reason}`;
          return to.unreachable({ ...ended, verdict: { ...verdictFor(target.origin), error } });
        },
      )
  );
}
