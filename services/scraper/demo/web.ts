/** A small web, with flaky pages and real forward proxies. It keeps its own log of what it was asked. */
import { once } from 'node:events';
import { createServer, type RequestListener, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { HTML, replyTo, urlsOf } from './pages.js';

export interface WebOptions {
  readonly hosts: number;
  readonly pagesPerHost: number;
  readonly proxies: number;
  readonly latencyMs: number;
  /** Where to listen, the name in its URLs, and the first of its ports. By default any ports on loopback. */
  readonly at?: { readonly host: string; readonly name: string; readonly port: number };
}

export const DEMO_WEB = { hosts: 12, pagesPerHost: 40, proxies: 6, latencyMs: 30 };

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

export async function startWeb({ hosts, pagesPerHost, proxies, latencyMs, at }: WebOptions): Promise<Web> {
  const servers: Server[] = [];
  const origins: string[] = [];
  const visits: Visit[] = [];
  const visited = new Set<string>();
  const listen = async (listener: RequestListener) => {
    const server = createServer(listener).listen(at ? at.port + servers.length : 0, at?.host ?? '127.0.0.1');
    servers.push(server);
    await once(server, 'listening');
    return `http://${at?.name ?? '127.0.0.1'}:${(server.address() as AddressInfo).port}`;
  };
  const layout = { origins, pagesPerHost, odd: true };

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
      setTimeout(() => {
        visit.answered = performance.now();
        const reply = replyTo(layout, host, path, firstTime);
        if (!reply) return response.destroy();
        const { status, location, html } = reply;
        return response
          .writeHead(status, { ...(location && { location }), ...(html && { 'content-type': HTML }) })
          .end(html);
      }, latencyMs);
    };

  const proxy =
    (name: string): RequestListener =>
    (incoming, response) => {
      const url = URL.parse(incoming.url ?? '');
      // It asks for no password, so it must lead nowhere else.
      if (!url || !origins.includes(url.origin)) return void response.writeHead(403).end();
      request(url, { headers: { ...incoming.headers, via: `1.1 ${name}` }, agent: false }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
      })
        .on('error', () => response.destroy())
        .end();
    };

  for (let host = 0; host < hosts; host++) origins.push(await listen(site(host)));
  return {
    seeds: origins.map((origin) => `${origin}/`),
    proxies: await Promise.all(Array.from({ length: proxies }, (_, i) => listen(proxy(`proxy-${i + 1}`)))),
    urls: urlsOf(layout),
    visits,
    async close() {
      for (const server of servers) server.close().closeAllConnections();
    },
  };
}
