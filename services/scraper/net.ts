/** The crawler. Every lease, gap, retry and limit is an arc here, in `gate.ts` or in `politeness.ts`; the effects only fetch and parse. */
import { configurable, type Frozen, many, type Net, net, tokens, transition } from 'petrimesh';
import { Fetcher } from './fetcher.js';
import { gate } from './gate.js';
import { readPage } from './html.js';
import * as places from './places.js';
import { politeness } from './politeness.js';
import { Settings } from './settings.js';
import { candidateOf, linksToFollow, pageOf } from './urls.js';

const { admitted, announcedProxies, discovered, domains, failedLog, knownProxies, parsed } = places;
const { candidates, proxies, rawHtml, seen, stored, validated } = places;

const PARSE_CONCURRENCY = 8;

export default configurable(Settings, crawler);

export function crawler(settings: Settings): Net {
  return crawlerParts(settings).net;
}

/** With the transitions that have effects, for a scenario to mock. */
export function crawlerParts(settings: Settings) {
  const fetcher = new Fetcher(settings);
  const [fetch, parse] = [gate(settings, fetcher), parsePage(settings)];
  const whole = net('crawl', {
    transitions: [
      admit(settings),
      dropDuplicate,
      enrolProxy,
      dropKnownProxy,
      ...politeness(settings),
      fetch,
      parse,
      validate,
      store,
    ],
    initial: [tokens(admitted, [{ count: 0 }])],
    inputs: [discovered, announcedProxies],
    setup: async () => () => fetcher.close(),
  });
  return { net: whole, fetch, parse };
}

/** A new URL becomes a candidate. Its domain token is absorbed if the domain has one, even one that is in use. */
function admit({ maxPages }: Settings) {
  const unseen = transition('admit')
    .take('link', discovered)
    .unless(seen, { on: { url: 'link.url' } });
  const arcs = { mark: seen, candidate: candidates, domain: domains };
  const admission = (link: Frozen<places.Link>) => ({
    mark: { url: link.url, domain: link.domain },
    candidate: candidateOf(link, 'page'),
    domain: { domain: link.domain, crawlDelayMs: 0 },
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

function parsePage(settings: Settings) {
  return transition('parse')
    .take('raw', rawHtml, { on: { kind: { is: 'page' } } })
    .effect(async ({ raw }) => readPage(raw.url, raw.answer, settings.userAgent), { concurrency: PARSE_CONCURRENCY })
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
