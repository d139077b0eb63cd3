/** What becomes of an answer: a page is parsed, checked and stored, and what it leads to goes to the frontier. */
import { after, type Frozen, many, place, subnet, transition } from 'petrimesh';
import { isShown, isTransient } from '../fetching/fetcher.js';
import type { Extracted, Extractor } from '../reading/extractor.js';
import { type Content, readPage } from '../reading/html.js';
import { linkTo, type Scope } from '../reading/scope.js';
import { readSitemap } from '../reading/sitemap.js';
import type { Settings } from '../settings.js';
import { Answered, Page } from './colours.js';
import type { Frontier } from './frontier.js';
import { failedLog, offered, PLAIN_NAMES, stored } from './places.js';
import { redirectOf, refreshFrom } from './redirects.js';
import { DISALLOWED, EXCLUDED, pageOf } from './tokens.js';

/** How many pages may wait at each stage, in each partition, before the stage before it stops. */
const STAGE = { key: 'domain', capacity: 64 } as const;
/** This also bounds how many parsed pages share one commit. */
const PARSE_CONCURRENCY = 64;
const NOT_MODIFIED = 304;

const NOTHING = { links: [], requests: [], sitemaps: [], repeats: [] };
const NO_TARGET = 'It is a redirect that names no target';
const CUT_SHORT = 'Its compressed data stops short, so its end may be missing';
const LACKS_LINKS = 'Some of its links are left out, since they are too long or too many';

export type Pages = ReturnType<typeof pagesOf>;

export const pagesOf = (settings: Settings, scope: Scope, extractor: Extractor, frontier: Frontier) =>
  subnet('pages', () => contents(settings, scope, extractor, frontier), PLAIN_NAMES);

function contents(settings: Settings, scope: Scope, extractor: Extractor, frontier: Frontier) {
  const { userAgent, canonical, timeoutMs, recrawlMs, offer } = settings;
  const { seen, requests, repeats, sitemaps, cooling } = frontier;
  const answers = place('raw_html', Answered, STAGE);
  const parsed = place('parsed', Page, STAGE);
  const validated = place('validated', Page, STAGE);
  const ofPages = { on: { kind: { is: 'page' } } } as const;
  const onward = { links: many(seen), requests: many(requests) };
  // Most pages of most crawls need neither of the later stages, and are stored at once.
  const hasStages = settings.extractor !== undefined || offer || recrawlMs !== undefined;

  const parse = transition('parse')
    .take('raw', answers, ofPages)
    .guard('it is no redirect', ({ raw }) => raw.answer.location === null)
    .effect(
      async ({ raw: { url, answer, carried } }) => ({
        content: readPage(url, answer, userAgent, canonical),
        extracted: await extractor.extract(url, answer, carried),
      }),
      { concurrency: PARSE_CONCURRENCY, timeout: timeoutMs },
    )
    .put(
      { page: many(parsed), stored: many(stored), ...onward, sitemaps: many(sitemaps), repeats: many(repeats) },
      ({ raw }, { result, now }) => {
        const { about, ...found } = result.ok
          ? findingsOf(raw, result.value, settings, scope)
          : { ...NOTHING, about: { error: result.error.message } };
        const page = pageOf(raw, now, Object.assign(headOf(raw, settings), about));
        const isPlain = !hasStages && page.error === null && raw.answer.status < 300;
        return { page: isPlain ? [] : [page], stored: isPlain ? [page] : [], ...found };
      },
    );

  const followRedirect = transition('follow_redirect')
    .take('raw', answers, ofPages)
    .guard('it is a redirect', ({ raw }) => raw.answer.location !== null)
    .put({ page: parsed, ...onward, repeats: many(repeats) }, ({ raw }, { now }) => {
      const { target, error, ...onward } = redirectOf(raw, scope, userAgent);
      return { page: pageOf(raw, now, { links: target, error, ...headOf(raw, settings) }), ...onward };
    });

  const followSitemap = transition('read_sitemap')
    .take('raw', answers, { on: { kind: { is: 'sitemap' } } })
    .put({ links: many(seen), sitemaps: many(sitemaps), report: many(stored) }, ({ raw }, { now }) => {
      const { pages, sitemaps: more, error } = readSitemap(raw.url, raw.answer);
      return {
        links: scope.pagesListed(raw, pages),
        sitemaps: scope.sitemapsListed(raw, more),
        report: error || raw.again ? [pageOf(raw, now, { status: raw.answer.status, error })] : [],
      };
    });

  const validate = transition('validate')
    .take('page', parsed)
    .branch({ valid: { page: validated }, invalid: { page: validated, entry: failedLog } }, ({ page }, { to }) => {
      if (page.error !== null) return to.valid({ page });
      const { data, problem: reason } =
        (page.status ?? 0) >= 400 ? { data: page.data, problem: `HTTP ${page.status}` } : extractor.check(page.data);
      if (reason === undefined) return to.valid({ page: data === page.data ? page : { ...page, data } });
      const { url, domain, attempts: attempt } = page;
      return to.invalid({ page: { ...page, error: reason }, entry: { url, domain, attempt, reason } });
    });

  const later = ({ url, depth, sitemap }: Frozen<Page>, again: Page['validators']) =>
    recrawlMs === undefined || sitemap
      ? []
      : [after(recrawlMs, { ...scope.candidateOf(linkTo(url, depth), 'page'), again })];
  const store = transition('store')
    .take('page', validated)
    .branch(
      { stored: { page: stored, offer: many(offered), later: many(cooling) }, unchanged: { later: many(cooling) } },
      ({ page }, { to }) => {
        const { again, status, error, validators } = page;
        // A transient failure of a recrawl must not replace a good page. Its tries are in the failed log.
        const outage = validators?.sound && isTransient(status) && error !== DISALLOWED && error !== EXCLUDED;
        if (again && (status === NOT_MODIFIED || outage)) return to.unchanged({ later: later(page, validators ?? {}) });
        return to.stored({
          page,
          offer: offer && !page.sitemap ? [page] : [],
          later: later(page, error === null ? { ...validators, sound: true } : {}),
        });
      },
    );
  return { transitions: [parse, followRedirect, followSitemap, validate, store], parse, answers, parsed };
}

/** What a parsed page says of itself, and what it leads to. */
function findingsOf(
  raw: Frozen<Answered>,
  { content, extracted }: { content: Content; extracted: Extracted },
  { maxDepth }: Settings,
  scope: Scope,
) {
  const { listed, status, cut } = raw.answer;
  const leadsNowhere = status >= 300 && isShown(status, null) && content.links.length === 0;
  const {
    links: followed,
    error = extracted.problem ?? listed?.error ?? (leadsNowhere ? NO_TARGET : null),
    note = cut ? CUT_SHORT : content.lacksLinks ? LACKS_LINKS : null,
  } = scope.follow(raw, content);
  const { links, repeats } = refreshFrom(raw, content, followed);
  const wanted = new Map(raw.depth < maxDepth ? extracted.requests?.map(({ url, carried }) => [url, carried]) : []);
  return {
    about: { title: content.title, links: content.links, error, note, data: extracted.data },
    // A plain link to a page that is also requested would have it fetched twice.
    links: listed ? scope.pagesListed(raw, listed.pages) : links.filter(({ url }) => !wanted.has(url)),
    requests: Array.from(wanted, ([url, carried]) => ({ carried, ...linkTo(url, raw.depth + 1) })),
    sitemaps: listed ? scope.sitemapsListed(raw, listed.sitemaps) : [],
    repeats,
  };
}

/** What a page keeps of its answer, whatever the body holds. */
function headOf({ answer, again }: Frozen<Answered>, { keepBodies, recrawlMs }: Settings): Partial<Frozen<Page>> {
  const { status, contentType, headers, body } = answer;
  const header = (wanted: string) => headers.find(([name]) => name === wanted)?.[1];
  const validators = () =>
    status === NOT_MODIFIED ? again : { etag: header('etag'), lastModified: header('last-modified') };
  return {
    status,
    contentType,
    ...(keepBodies && { raw: { headers, body } }),
    ...(recrawlMs && { validators: validators() }),
  };
}
