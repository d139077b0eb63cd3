/** The one transition that makes requests. Whatever is asked for, it needs its domain's token and a proxy. */
import { after, transition } from 'petrimesh';
import type { Failure, Fetcher } from './fetcher.js';
import * as places from './places.js';
import type { Settings } from './settings.js';
import { pageOf, verdictFor } from './urls.js';

const { candidates, domains, failedLog, parsed, proxies, rawHtml, targets, verdicts } = places;

export function gate({ delayMs, attempts, backoffMs, timeoutMs }: Settings, fetcher: Fetcher) {
  const leases = { domain: domains, proxy: proxies };
  return (
    transition('fetch')
      .take('target', targets)
      .take('domain', domains)
      .take('proxy', proxies)
      .guard('the proxy is still listed', ({ proxy }) => fetcher.lists(proxy.address))
      // Not rerun after a crash: that would be a second request with no gap before it.
      .effect(({ target, proxy }, { signal }) => fetcher.fetch(target, proxy.address, signal), {
        timeout: timeoutMs,
        onInterrupt: 'fail',
      })
      .branch(
        {
          fetched: { ...leases, page: rawHtml },
          interrupted: { ...leases, again: targets },
          outdated: { ...leases, again: candidates },
          retry: { ...leases, again: targets, entry: failedLog },
          failed: { ...leases, page: parsed, entry: failedLog },
          unreachable: { ...leases, verdict: verdicts, entry: failedLog },
          abandoned: { ...leases, entry: failedLog },
        },
        ({ target, domain, proxy }, { result, to }) => {
          const resting = (ms = 0) => ({ domain: after(Math.max(delayMs, domain.crawlDelayMs, ms), domain), proxy });
          if (!result.ok && result.error.kind === 'interrupted') return to.interrupted({ ...resting(), again: target });
          const outcome = result.ok
            ? result.value
            : ({ reason: result.error.message, status: null, lasting: false } as Failure);
          if (outcome === 'outdated') return to.outdated({ domain, proxy, again: target });
          const tried = { ...target, attempt: target.attempt + 1 };
          if ('answer' in outcome) return to.fetched({ ...resting(), page: { ...tried, answer: outcome.answer } });

          const { reason, status, lasting } = outcome;
          const backoff = backoffMs * 2 ** target.attempt;
          const entry = { url: target.url, domain: target.domain, attempt: tried.attempt, reason };
          const ended = { ...resting(outcome.retryAfterMs ?? (status === 429 ? backoff : 0)), entry };
          if (!lasting && tried.attempt < attempts) return to.retry({ ...ended, again: after(backoff, tried) });
          if (target.kind === 'page') return to.failed({ ...ended, page: pageOf(tried, { status, error: reason }) });
          if (target.kind === 'sitemap') return to.abandoned(ended);
          const error = `Not fetched, since robots.txt could not be: ${reason}`;
          return to.unreachable({ ...ended, verdict: { ...verdictFor(target.origin), error } });
        },
      )
  );
}
