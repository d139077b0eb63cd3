/** Each site has a cookie jar of its own. Within it, tough-cookie applies RFC 6265. */
import { Cookie, CookieJar, MemoryCookieStore } from 'tough-cookie';
import { siteOf } from '../reading/scope.js';
import { CookieStore } from './cookie-store.js';

/** Of one Set-Cookie header. A larger one is ignored, as by browsers. */
const MAX_COOKIE_BYTES = 4096;
/** Beyond these, a site's oldest cookies go. Servers refuse a request whose headers are much larger. */
const MAX_SITE_COOKIES = 100;
const MAX_SITE_BYTES = 16 * 2 ** 10;
const MAX_AGE_MS = 400 * 86_400_000;

export class Cookies {
  private readonly store: CookieStore;

  constructor(file: string | undefined) {
    this.store = new CookieStore(file);
  }

  /** The Cookie header for a request. `own` is the user's, and wins over a site's cookie of the same name. */
  headerFor(url: string, redirected: boolean, own?: string): string | undefined {
    // The redirect may have set a cookie a moment ago, at a host of the same site that another worker crawls.
    this.store.refresh(redirected);
    const text = this.store.isEmpty ? undefined : this.store.get(siteOf(url));
    if (text === undefined) return own;
    const taken = new Set(own?.split(';').map((pair) => pair.split('=')[0]?.trim()));
    const found = jarOf(parse(text)).getCookiesSync(url, { sort: true });
    const pairs = found.filter(({ key }) => !taken.has(key)).map((cookie) => cookie.cookieString());
    return (own ? [own, ...pairs] : pairs).join('; ') || undefined;
  }

  /** Takes an answer's Set-Cookie headers. Returns whether a cookie is new, gone or has another value. */
  accept(url: string, headers: readonly string[]): boolean {
    let changed = false;
    this.store.update(siteOf(url), (text) => {
      const before = parse(text);
      const jar = jarOf(before);
      for (const header of headers.slice(-MAX_SITE_COOKIES)) {
        const cookie = header.length <= MAX_COOKIE_BYTES ? Cookie.parse(header, { loose: true }) : undefined;
        // A request could not carry a control character.
        if (cookie && /^[\t -~\x80-\xff]*$/.test(header))
          jar.setCookieSync(fixExpiry(cookie), url, { ignoreError: true });
      }
      const after = withinLimits(allOf(jar));
      changed = identityOf(before) !== identityOf(after);
      // The time of the last use is left out, so that a cookie that is set again as it was costs no write.
      return JSON.stringify(after.map((cookie) => ({ ...cookie.toJSON(), lastAccessed: undefined })));
    });
    return changed;
  }

  close(): void {
    this.store.close();
  }
}

function parse(text = '[]'): Cookie[] {
  return (JSON.parse(text) as unknown[]).flatMap((json) => Cookie.fromJSON(json) ?? []).filter(isLive);
}

function jarOf(cookies: readonly Cookie[]): CookieJar {
  const store = new MemoryCookieStore();
  for (const cookie of cookies) store.putCookie(cookie, () => {});
  return new CookieJar(store, { looseMode: true });
}

function allOf({ store }: CookieJar): Cookie[] {
  let all: Cookie[] = [];
  // The memory store calls back at once.
  store.getAllCookies((_, cookies) => {
    all = cookies ?? [];
  });
  return all.filter(isLive);
}

function isLive(cookie: Cookie): boolean {
  return cookie.TTL() > 0;
}

/** tough-cookie counts Max-Age from a cookie's last use, so one that is in use would never expire. */
function fixExpiry(cookie: Cookie): Cookie {
  if (cookie.maxAge === null) return cookie;
  cookie.expires = new Date(Date.now() + Math.max(-1, Math.min(cookie.TTL(), MAX_AGE_MS)));
  cookie.maxAge = null;
  return cookie;
}

/** The newest that fit, oldest first. */
function withinLimits(cookies: Cookie[]): Cookie[] {
  let bytes = 0;
  const fits = ({ key, value, path }: Cookie) => {
    bytes += key.length + value.length + (path?.length ?? 0);
    return bytes <= MAX_SITE_BYTES;
  };
  return cookies.slice(-MAX_SITE_COOKIES).reverse().filter(fits).reverse();
}

function identityOf(cookies: readonly Cookie[]): string {
  return JSON.stringify(cookies.map(({ domain, path, key, value }) => [domain, path, key, value]).sort());
}
