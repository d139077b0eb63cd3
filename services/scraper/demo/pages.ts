/** What the demo web answers. Its server and the crawler's scenario both go by this. */

export interface Layout {
  readonly origins: readonly string[];
  readonly pagesPerHost: number;
  /** Whether each host's first page links to a redirect, a dead link, and a page that never works. */
  readonly odd: boolean;
}

export interface Reply {
  readonly status: number;
  readonly location?: string;
  readonly html?: string;
}

export const HTML = 'text/html; charset=utf-8';
const ODD_PATHS = ['/moved', '/gone', '/broken'];

const pathOf = (page: number) => (page === 0 ? '/' : `/pages/${page}`);

/** Every URL that a whole crawl must find. */
export function urlsOf({ origins, pagesPerHost, odd }: Layout): string[] {
  const paths = [...Array.from({ length: pagesPerHost }, (_, page) => pathOf(page)), ...(odd ? ODD_PATHS : [])];
  return origins.flatMap((origin) => paths.map((path) => origin + path));
}

/** Undefined for a connection that is cut. */
export function replyTo(
  { origins, pagesPerHost, odd }: Layout,
  host: number,
  path: string,
  firstTime: boolean,
): Reply | undefined {
  const page = path === '/' ? 0 : Number(/^\/pages\/(\d+)$/.exec(path)?.[1]);
  if (path === '/moved') return { status: 301, location: '/' };
  if (path === '/broken') return { status: 500 };
  if (!(page < pagesPerHost)) return { status: 404 };
  if (firstTime && page % 7 === 3) return { status: 503 };
  if (firstTime && page % 11 === 5) return undefined;
  const children = [2 * page + 1, 2 * page + 2].filter((child) => child < pagesPerHost).map(pathOf);
  const links = [
    '/',
    ...children,
    origins[(host + 1) % origins.length] + pathOf(page),
    ...(odd && page === 0 ? ODD_PATHS : []),
  ];
  return {
    status: 200,
    html: `<title>Page ${page} of host ${host}</title>${links.map((link) => `<a href="${link}">link</a>`).join('')}`,
  };
}
