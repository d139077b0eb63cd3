import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { startWeb } from '../../../services/scraper/demo/web.js';

export async function demoWeb(options) {
  const web = await startWeb({ hosts: 6, pagesPerHost: 25, proxies: 3, latencyMs: 10, ...options });
  onTestFinished(() => web.close());
  return web;
}

/** A site of one test's own. Returns its origin. */
export async function site(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The least time from one request to the next in each group, by the web's own log. */
export function leastGap(visits, groupOf, from = 'answered') {
  const last = new Map();
  let least = Infinity;
  for (const visit of visits) {
    least = Math.min(least, visit.arrived - (last.get(groupOf(visit))?.[from] ?? -Infinity));
    last.set(groupOf(visit), visit);
  }
  return least;
}

export const hostOf = ({ url }) => new URL(url).host;

/** Each URL of the demo web is in the output once, with the status that it ends with. */
export function expectWholeWeb(lines, web) {
  const statusOf = (url) => ({ moved: 301, gone: 404, broken: 500 })[url.split('/').at(-1)] ?? 200;
  expect(lines.map(({ url, status }) => [url, status]).sort()).toEqual(
    web.urls.map((url) => [url, statusOf(url)]).sort(),
  );
}

/** `pages` gives a body, or [status, headers, body], by path. A function is told how often the path has been asked for. */
export async function loggedSite(pages) {
  const visits = [];
  const origin = await site(async ({ url: path, headers }, response) => {
    visits.push({ path, headers, arrived: performance.now() });
    const page = pages()[path] ?? [404];
    const reply =
      typeof page === 'function' ? await page(visits.filter((each) => each.path === path).length, headers) : page;
    const [status, more, body] = Array.isArray(reply) ? reply : [200, {}, reply];
    response.writeHead(status, more).end(body);
  });
  return {
    origin,
    visits,
    paths: () => visits.map(({ path }) => path),
    leastGap: () => leastGap(visits, () => 0, 'arrived'),
  };
}
