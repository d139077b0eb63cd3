/** The crawler. Every lease, gap, retry and limit is an arc of this net; its two effects only fetch and parse. */
import { type Net, net, tokens } from 'petrimesh';
import type { z } from 'zod';
import { HttpClient } from '../fetching/http-client.js';
import { Extractor } from '../reading/extractor.js';
import { Scope } from '../reading/scope.js';
import { Settings } from '../settings.js';
import { admission } from './admission.js';
import { fetchTransition } from './fetch.js';
import { pacing } from './pacing.js';
import { pipeline } from './pipeline.js';
import { admitted, announcedProxies, offered, policies, retries, seeds } from './places.js';
import { politeness } from './politeness.js';
import { proxyPool } from './proxy-pool.js';

export function crawler(settings: z.input<typeof Settings> = {}): Net {
  return crawlerParts(Settings.parse(settings)).net;
}

/** With the transitions that have effects, for a scenario to mock. */
export function crawlerParts(settings: Settings) {
  const http = new HttpClient(settings);
  const scope = new Scope(settings);
  const extractor = new Extractor(settings);
  const fetch = fetchTransition(settings, http, scope);
  const [parse, ...rest] = pipeline(settings, scope, extractor);
  const whole = net('crawl', {
    transitions: [
      ...admission(settings, scope),
      ...politeness(settings, scope),
      ...pacing(settings),
      ...proxyPool,
      fetch,
      parse,
      ...rest,
    ],
    initial: [tokens(admitted, [{ count: 0 }]), tokens(announcedProxies, http.slots)],
    inputs: [seeds, retries, policies, announcedProxies],
    outputs: [offered],
    async setup() {
      await extractor.load();
      return () => http.close();
    },
  });
  return { net: whole, fetch, parse };
}
