/** raw_html → parsed → validated → stored. */
import { after, type Frozen, many, transition } from 'petrimesh';
import { isTransient } from '../fetching/fetcher.js';
import type { Extractor } from '../reading/extractor.js';
import { readPage } from '../reading/html.js';
import { linkTo, type Scope } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import type { Page } from './colours.js';
import { cooling, failedLog, offered, parsed, rawHtml, seen, stored, validated } from './places.js';
import { DISALLOWED, EXCLUDED } from './politeness.js';
import { pageOf } from './tokens.js';

/** This also bounds how many parsed pages share one commit. */
const PARSE_CONCURRENCY = 64;
const NOT_MODIFIED = 304;

export function pipeline(settings: Settings, scope: Scope, extractor: Extractor) {
  return [parse(settings, scope, extractor), validate(extractor), store(settings, scope)] as const;
}

function parse({ userAgent, timeoutMs, keepBodies, recrawlMs }: Settings, scope: Scope, extractor: Extractor) {
  return transition('parse')
    .take('raw', rawHtml, { on: { kind: { is: 'page' } } })
    .effect(
      async ({ raw: { url, answer } }) => ({
        content: readPage(url, answer, userAgent),
        extracted: await extractor.extract(url, answer),
      }),
      {
        concurrency: PARSE_CONCURRENCY,
        timeout: timeoutMs,
      },
    )
    .put({ page: parsed, links: many(seen) }, ({ raw }, { result, now }) => {
      const { status, contentType, headers, body } = raw.answer;
      const header = (wanted: string) => headers.find(([name]) => name === wanted)?.[1];
      const validators =
        status === NOT_MODIFIED ? raw.again : { etag: header('etag'), lastModified: header('last-modified') };
      const answered = {
        status,
        contentType,
        ...(keepBodies && { raw: { headers, body } }),
        ...(recrawlMs && { validators }),
      };
      if (!result.ok) return { page: pageOf(raw, now, { ...answered, error: result.error.message }), links: [] };
      const {
        content,
        extracted: { data, problem },
      } = result.value;
      const { links, error = problem ?? null, note = null } = scope.follow(raw, content);
      return {
        page: pageOf(raw, now, { title: content.title, links: content.links, error, note, data, ...answered }),
        links,
      };
    });
}

function validate(extractor: Extractor) {
  return transition('validate')
    .take('page', parsed)
    .branch({ valid: { page: validated }, invalid: { page: validated, entry: failedLog } }, ({ page }, { to }) => {
      if (page.error !== null) return to.valid({ page });
      const { data, problem: reason } =
        (page.status ?? 0) >= 400 ? { data: page.data, problem: `HTTP ${page.status}` } : extractor.check(page.data);
      if (reason === undefined) return to.valid({ page: data === page.data ? page : { ...page, data } });
      const { url, domain, attempts: attempt } = page;
      return to.invalid({ page: { ...page, error: reason }, entry: { url, domain, attempt, reason } });
    });
}

function store({ recrawlMs, offer }: Settings, scope: Scope) {
  const later = ({ url, depth, sitemap }: Frozen<Page>, again: Page['validators']) =>
    recrawlMs === undefined || sitemap
      ? []
      : [after(recrawlMs, { ...scope.candidateOf(linkTo(url, depth), 'page'), again })];
  return transition('store')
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
}
