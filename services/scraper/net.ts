/** The crawler. Every lease, gap, retry and limit is an arc here; the effects only fetch and parse. */
import { after, configurable, type Frozen, many, type Net, net, tokens, transition } from 'petrimesh';
import { Fetcher } from './fetcher.js';
import { readPage } from './html.js';
import * as places from './places.js';
import { Settings } from './settings.js';
import { linksToFollow } from './urls.js';

const { admitted, announcedProxies, discovered, domains, failedLog, knownProxies, parsed } = places;
const { proxies, rawHtml, seen, stored, targets, validated } = places;

const PARSE_CONCURRENCY = 8;

export default configurable(Settings, crawler);

export function crawler(settings: Settings): Net {
  return crawlerParts(settings).net;
}

/** With the transitions that have effects, for a scenario to mock. */
export function crawlerParts(settings: Settings) {
  const fetcher = new Fetcher(settings);
  const [fetch, parse] = [fetchPage(settings, fetcher), parsePage(settings)];
  const whole = net('crawl', {
    transitions: [admit(settings), dropDuplicate, enrolProxy, dropKnownProxy, fetch, parse, validate, store],
    initial: [tokens(admitted, [{ count: 0 }])],
    inputs: [discovered, announcedProxies],
    setup: async () => () => fetcher.close(),
  });
  return { net: whole, fetch, parse };
}

/** A new URL becomes a target. Its domain token is absorbed if the domain has one, even one that is in use. */
function admit({ maxPages }: Settings) {
  const unseen = transition('admit')
    .take('link', discovered)
    .unless(seen, { on: { url: 'link.url' } });
  const arcs = { mark: seen, target: targets, domain: domains };
  const admission = (link: Frozen<places.Link>) => ({
    mark: { url: link.url, domain: link.domain },
    target: { ...link, attempt: 0 },
    domain: { domain: link.domain },
  });
  if (maxPages === undefined) return unseen.put(arcs, ({ link }) => admission(link));
  return unseen
    .take('pages', admitted)
    .guard('the page limit is not reached', ({ pages }) => pages.count < maxPages)
    .put({ ...arcs, pages: admitted }, ({ link, pages }) => ({
      ...admission(link),
      pages: { count: pages.count + 1 },
    }));
}

const dropDuplicate = transition('drop_duplicate')
  .take('link', discovered)
  .read('mark', seen, { on: { url: 'link.url' } })
  .put({}, () => ({}));

// Proxies are announced at every start, and join the pool once.
const sameProxy = { on: { address: 'proxy.address', slot: 'proxy.slot' } } as const;

const enrolProxy = transition('enrol_proxy')
  .take('proxy', announcedProxies)
  .unless(knownProxies, sameProxy)
  .put({ known: knownProxies, proxy: proxies }, ({ proxy }) => ({ known: proxy, proxy }));

const dropKnownProxy = transition('drop_known_proxy')
  .take('proxy', announcedProxies)
  .read('known', knownProxies, sameProxy)
  .put({}, () => ({}));

function fetchPage({ delayMs, attempts, backoffMs, timeoutMs }: Settings, fetcher: Fetcher) {
  const leases = { domain: domains, proxy: proxies };
  return (
    transition('fetch')
      .take('target', targets)
      .take('domain', domains)
      .take('proxy', proxies)
      .guard('the proxy is still listed', ({ proxy }) => fetcher.lists(proxy.address))
      // Not rerun after a crash: that would be a second request with no gap before it.
      .effect(({ target, proxy }, { signal }) => fetcher.fetch(target.url, proxy.address, signal), {
        timeout: timeoutMs,
        onInterrupt: 'fail',
      })
      .branch(
        {
          fetched: { ...leases, page: rawHtml },
          interrupted: { ...leases, again: targets },
          retry: { ...leases, again: targets, entry: failedLog },
          failed: { ...leases, page: parsed, entry: failedLog },
        },
        ({ target, domain, proxy }, { result, to }) => {
          const released = { domain: after(delayMs, domain), proxy };
          if (!result.ok && result.error.kind === 'interrupted') return to.interrupted({ ...released, again: target });
          const outcome = result.ok ? result.value : { reason: result.error.message, status: null, lasting: false };
          const tried = { ...target, attempt: target.attempt + 1 };
          if ('answer' in outcome) return to.fetched({ ...released, page: { ...tried, answer: outcome.answer } });
          const entry = { url: target.url, domain: target.domain, attempt: tried.attempt, reason: outcome.reason };
          if (outcome.lasting || tried.attempt >= attempts) {
            return to.failed({
              ...released,
              entry,
              page: pageOf(tried, { status: outcome.status, error: outcome.reason }),
            });
          }
          return to.retry({ ...released, entry, again: after(backoffMs * 2 ** target.attempt, tried) });
        },
      )
  );
}

function parsePage(settings: Settings) {
  return transition('parse')
    .take('raw', rawHtml)
    .effect(async ({ raw }) => readPage(raw.url, raw.answer), { concurrency: PARSE_CONCURRENCY })
    .put({ page: parsed, links: many(discovered) }, ({ raw }, { result }) => {
      const { status, contentType } = raw.answer;
      if (!result.ok) return { page: pageOf(raw, { status, contentType, error: result.error.message }), links: [] };
      const { links, error } = linksToFollow(raw, result.value, settings);
      const { title, links: found } = result.value;
      return { page: pageOf(raw, { status, contentType, title, links: found, error }), links };
    });
}

const validate = transition('validate')
  .take('page', parsed)
  .branch({ valid: { page: validated }, invalid: { page: validated, entry: failedLog } }, ({ page }, { to }) => {
    if (page.error !== null || (page.status ?? 0) < 400) return to.valid({ page });
    const { url, domain, attempts: attempt } = page;
    const reason = `HTTP ${page.status}`;
    return to.invalid({ page: { ...page, error: reason }, entry: { url, domain, attempt, reason } });
  });

const store = transition('store')
  .take('page', validated)
  .put({ page: stored }, ({ page }) => ({ page }));

function pageOf({ url, domain, depth, attempt }: Frozen<places.Target>, found: Partial<places.Page>): places.Page {
  const blank = { status: null, contentType: null, title: null, links: [], error: null };
  return { url, domain, depth, attempts: attempt, ...blank, ...found };
}
