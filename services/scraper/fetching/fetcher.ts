/** One request and its answer. It follows no redirect and retries nothing: those are the net's to decide. */
import type { Frozen } from 'petrimesh';
import type { Answer, ProxySlot, Target } from '../net/colours.js';
import { type Scope, siteOf } from '../reading/scope.js';
import type { Settings } from '../settings.js';
import { isPrivate, PrivateAddress } from './addresses.js';
import { readBody } from './body.js';
import { StaleConnection } from './connections.js';
import type { Response } from './exchange.js';
import type { HttpClient } from './http-client.js';
import { type Blame, blameFor, isForwarded } from './proxies.js';

const HEADERS_READ = ['x-robots-tag', 'etag', 'last-modified', 'refresh'];
const HEADERS_WITH_CANONICAL = [...HEADERS_READ, 'link'];
const COOKIE_HEADERS = new Set(['set-cookie', 'set-cookie2']);
const ACCEPT = { page: 'text/html,*/*;q=0.5', sitemap: 'application/xml,*/*;q=0.5', robots: 'text/plain,*/*;q=0.5' };
const NOT_MODIFIED = 304;
const FORBIDDEN = 403;
const MAX_RETRY_AFTER_MS = 86_400_000;

export interface Failure {
  readonly reason: string;
  readonly status: number | null;
  /** Whether trying again would give the same. */
  readonly lasting: boolean;
  readonly byProxy?: Blame;
  /** It was sent on a kept connection that turned out to be closed, which need be no fault of the page. */
  readonly stale?: boolean;
  readonly retryAfterMs?: number | undefined;
}

/** `outdated` is for a request that was not made, since the robots.txt or the settings that allowed it no longer hold. */
export type Fetched = { answer: Answer } | Failure | 'outdated';

/** Whether an answer with this status, or the lack of one, may be different next time. */
export function isTransient(status: number | null): boolean {
  return status === null || status >= 500 || status === 408 || status === 429;
}

/** Whether a browser shows this answer's body as a page. It does so for a redirect that names no target. */
export function isShown(status: number, location: string | null): boolean {
  return status < 300 || (status < 400 && status !== NOT_MODIFIED && location === null);
}

export class Fetcher {
  private readonly ownHeaders: Record<string, string>;

  constructor(
    private readonly settings: Settings,
    private readonly http: HttpClient,
    private readonly scope: Scope,
  ) {
    const split = (text: string, at = text.indexOf(':')) => [
      text.slice(0, at).toLowerCase(),
      text.slice(at + 1).trim(),
    ];
    this.ownHeaders = Object.fromEntries(settings.headers.map((text) => split(text)));
  }

  async fetch(target: Frozen<Target>, proxy: ProxySlot, signal: AbortSignal): Promise<Fetched> {
    const { url, kind, allowedUntil, attempt } = target;
    if (Date.now() > allowedUntil || this.scope.excludes(target)) return 'outdated';
    const address = new URL(url);
    let response: Response | undefined;
    try {
      if (!this.settings.allowPrivate && isPrivate(address.hostname)) throw new PrivateAddress(address.hostname);
      response = await this.http.get(address, proxy, { headers: this.headersFor(target), signal });
      const fetched = await this.read(target, response, signal);
      // A 403 for robots.txt would allow everything, but through a proxy it may be the proxy's own refusal. So it is
      // believed only on the last try.
      const doubtful = kind === 'robots' && response.status === FORBIDDEN && isForwarded(address, proxy);
      if (!doubtful || attempt + 1 >= this.settings.attempts) return fetched;
      return { reason: `HTTP ${FORBIDDEN}`, status: FORBIDDEN, lasting: false, byProxy: 'perhaps' };
    } catch (error) {
      response?.cancel();
      const { message, code } = error as NodeJS.ErrnoException;
      const reason = (message || String(code)).toWellFormed();
      const byProxy = response ? undefined : blameFor(address, proxy, error);
      const failure = {
        status: null,
        lasting: error instanceof PrivateAddress,
        stale: error instanceof StaleConnection,
      };
      return byProxy ? { reason: `Proxy ${proxy.address}: ${reason}`, byProxy, ...failure } : { reason, ...failure };
    }
  }

  private headersFor({ url, kind, again, redirects }: Frozen<Target>): Record<string, string | undefined> {
    // The user's headers may be secret and a redirect may lead anywhere, so they go only to the seeds' sites.
    const { sites } = this.scope;
    const trusted = this.settings.headers.length > 0 && (sites.isEmpty || sites.has(siteOf(url)));
    const ownCookie = trusted ? this.ownHeaders.cookie : undefined;
    return {
      accept: ACCEPT[kind],
      ...(trusted && this.ownHeaders),
      cookie: this.http.cookies?.headerFor(url, redirects > 0, ownCookie) ?? ownCookie,
      'user-agent': this.settings.userAgent,
      // A long robots.txt is cut short, which a compressed one could not be.
      'accept-encoding': kind === 'robots' ? 'identity' : 'gzip, br',
      ...(again?.etag && { 'if-none-match': again.etag }),
      ...(again?.lastModified && { 'if-modified-since': again.lastModified }),
    };
  }

  private async read(target: Frozen<Target>, response: Response, signal: AbortSignal): Promise<Fetched> {
    const { status, headers } = response;
    const header = (name: string) => headers.get(name)?.[0] ?? null;
    const cookies = headers.get('set-cookie');
    const gotCookie = cookies && this.http.cookies?.accept(target.url, cookies);
    if (isTransient(status)) {
      // A server in trouble may never finish its body, and its Retry-After must not be lost to a time-out.
      response.cancel();
      const retryAfterMs = retryAfter(header('retry-after'), header('date'));
      return { reason: `HTTP ${status}`, status, lasting: false, retryAfterMs };
    }
    const kept = this.settings.keepBodies
      ? [...headers.keys()].filter((name) => !COOKIE_HEADERS.has(name))
      : this.settings.canonical
        ? HEADERS_WITH_CANONICAL
        : HEADERS_READ;
    const head = {
      status,
      contentType: header('content-type'),
      location: null,
      headers: kept.flatMap((name) => (headers.get(name) ?? []).map((value): [string, string] => [name, value])),
      ...(gotCookie && { gotCookie }),
    };
    if (isShown(status, header('location'))) {
      const content = await readBody(target, response, this.settings, signal);
      if ('body' in content) return { answer: Object.assign(head, content) };
      return { reason: `The page is larger than ${content.largerThan} bytes`, status, lasting: true };
    }
    await response.skip();
    const location = status < 400 ? header('location') : null;
    return { answer: { body: new Uint8Array(), ...head, location: location && escapeBytes(location) } };
  }
}

/**
 * Retry-After is in seconds, or a date. A date is compared with the server's Date header if there is one, since clocks
 * differ.
 */
function retryAfter(value: string | null, date: string | null): number | undefined {
  const timeOf = (text: string | null) =>
    text && /[a-z]{3}.*\d\d:\d\d/i.test(text) ? Date.parse(text.replace(/( GMT)?\s*$/, ' GMT')) : Number.NaN;
  const ms = /^\s*\d+\s*$/.test(value ?? '') ? Number(value) * 1000 : timeOf(value) - (timeOf(date) || Date.now());
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : undefined;
}

/** Header bytes arrive one to a character. Escaped as they are, a UTF-8 location keeps its meaning. */
function escapeBytes(text: string): string {
  return text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
}
