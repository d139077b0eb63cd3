/** A small web on loopback, with flaky pages and real forward proxies. It keeps its own log of what it was asked. */
import { once } from 'node:events';
import { createServer, type RequestListener, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface WebOptions {
  readonly hosts: number;
  readonly pagesPerHost: number;
  readonly proxies: number;
  readonly latencyMs: number;
}

export interface Visit {
  readonly url: string;
  /** The proxy that forwarded it, if one did. */
  readonly via: string | undefined;
  readonly arrived: number;
  answered: number;
}

export interface Web {
  readonly seeds: readonly string[];
  readonly proxies: readonly string[];
  /** Every URL that a whole crawl must find. */
  readonly urls: readonly string[];
  readonly visits: readonly Visit[];
  close(): Promise<void>;
}

/** Linked from each host's first page: a redirect, a dead link, and a page that never works. */
const ODD_PATHS = ['/moved', '/gone', '/broken'];

export async function startWeb({ hosts, pagesPerHost, proxies, latencyMs }: WebOptions): Promise<Web> {
  const servers: Server[] = [];
  const origins: string[] = [];
  const visits: Visit[] = [];
  const visited = new Set<string>();
  const listen = async (listener: RequestListener) => {
    const server = createServer(listener).listen(0, '127.0.0.1');
    servers.push(server);
    await once(server, 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  };
  const pathOf = (page: number) => (page === 0 ? '/' : `/pages/${page}`);

  const site =
    (host: number): RequestListener =>
    (incoming, response) => {
      const path = incoming.url ?? '/';
      const visit = {
        url: origins[host] + path,
        via: incoming.headers.via,
        arrived: performance.now(),
        answered: Infinity,
      };
      const firstTime = !visited.has(visit.url);
      visits.push(visit);
      visited.add(visit.url);
      const page = path === '/' ? 0 : Number(/^\/pages\/(\d+)$/.exec(path)?.[1]);
      setTimeout(() => {
        visit.answered = performance.now();
        if (path === '/moved') return response.writeHead(301, { location: '/' }).end();
        if (path === '/broken') return response.writeHead(500).end();
        if (!(page < pagesPerHost)) return response.writeHead(404).end();
        if (firstTime && page % 7 === 3) return response.writeHead(503).end();
        if (firstTime && page % 11 === 5) return response.destroy();
        const children = [2 * page + 1, 2 * page + 2].filter((child) => child < pagesPerHost).map(pathOf);
        const links = ['/', ...children, origins[(host + 1) % hosts] + pathOf(page), ...(page === 0 ? ODD_PATHS : [])];
        const html = `<title>Page ${page} of host ${host}</title>${links.map((link) => `<a href="${link}">link</a>`).join('')}`;
        return response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(html);
      }, latencyMs);
    };

  const proxy =
    (name: string): RequestListener =>
    (incoming, response) => {
      const url = URL.parse(incoming.url ?? '');
      // It is open to this machine, so it must lead nowhere else.
      if (!url || !origins.includes(url.origin)) return void response.writeHead(403).end();
      request(url, { headers: { ...incoming.headers, via: `1.1 ${name}` }, agent: false }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
      })
        .on('error', () => response.destroy())
        .end();
    };

  for (let host = 0; host < hosts; host++) origins.push(await listen(site(host)));
  const paths = [...Array.from({ length: pagesPerHost }, (_, page) => pathOf(page)), ...ODD_PATHS];
  return {
    seeds: origins.map((origin) => `${origin}/`),
    proxies: await Promise.all(Array.from({ length: proxies }, (_, i) => listen(proxy(`proxy-${i + 1}`)))),
    urls: origins.flatMap((origin) => paths.map((path) => origin + path)),
    visits,
    async close() {
      for (const server of servers) server.close().closeAllConnections();
    },
  };
}
