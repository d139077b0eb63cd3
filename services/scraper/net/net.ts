/** The crawler, as six subnets. Every lease, gap, retry and limit is an arc; its two effects only fetch and parse. */
import { type Net, net } from 'petrimesh';
import type { z } from 'zod';
import { Fetcher } from '../fetching/fetcher.js';
import { HttpClient } from '../fetching/http-client.js';
import { Extractor } from '../reading/extractor.js';
import { Scope } from '../reading/scope.js';
import type { Sites } from '../reading/sites.js';
import { Settings } from '../settings.js';
import { frontierOf } from './frontier.js';
import { gateOf } from './gate.js';
import { pacingOf } from './pacing.js';
import { pagesOf } from './pages.js';
import { announcedProxies, offered, policies, retries, seeds } from './places.js';
import { proxyPoolOf } from './proxy-pool.js';
import { robotsOf } from './robots.js';

export function crawler(settings: z.input<typeof Settings> = {}): Net {
  return crawlerParts(Settings.parse(settings)).net;
}

/** With its subnets, for a scenario to mock and to look into. `sites` stands in for the setting of that name. */
export function crawlerParts(settings: Settings, sites?: Sites) {
  const http = new HttpClient(settings);
  const scope = new Scope(settings, sites);
  const extractor = new Extractor(settings);

  const pacing = pacingOf(settings);
  const pool = proxyPoolOf(settings.initialProxies ? http.slots : []);
  const frontier = frontierOf(settings, scope, pacing);
  const pages = pagesOf(settings, scope, extractor, frontier);
  const robots = robotsOf(settings, scope, { pacing, frontier, pages });
  const gate = gateOf(settings, new Fetcher(settings, http, scope), http, { pacing, pool, frontier, pages, robots });

  const whole = net('crawl', {
    transitions: [frontier, robots, pacing, pool, gate, pages],
    inputs: [seeds, retries, policies, announcedProxies],
    outputs: [offered],
    // Without a page limit, that place only has what an earlier run with one has left.
    silence: settings.maxPages === undefined ? ['never filled: discovered'] : [],
    async setup() {
      await extractor.load();
      return () => http.close();
    },
  });
  return { net: whole, pacing, pool, frontier, pages, gate };
}
