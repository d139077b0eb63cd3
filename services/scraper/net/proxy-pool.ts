/** How proxies join the pool, and come back to it from `benched` after a failure. */
import { after, place, subnet, tokens, transition } from 'petrimesh';
import type { Settings } from '../settings.js';
import { ProxySlot } from './colours.js';
import { announcedProxies, PLAIN_NAMES } from './places.js';

const MAX_BENCH_MS = 600_000;

export type ProxyPool = ReturnType<typeof proxyPoolOf>;

export const proxyPoolOf = (listed: readonly ProxySlot[]) => subnet('proxies', () => contents(listed), PLAIN_NAMES);

function contents(listed: readonly ProxySlot[]) {
  const proxies = place('available_proxies', ProxySlot);
  /** Every proxy that has joined. `proxies` is lent between partitions, so it cannot be unique itself (S8). */
  const known = place('known_proxies', ProxySlot, { unique: ['address', 'slot'] });
  /** Those that wait after a failure. A background place, so that the crawl can finish while they wait. */
  const benched = place('benched_proxies', ProxySlot, { background: true });

  // Proxies are announced at every start, and join the pool once.
  const same = { on: { address: 'proxy.address', slot: 'proxy.slot' } } as const;
  const transitions = [
    transition('enrol_proxy')
      .take('proxy', announcedProxies)
      .unless(known, same)
      .put({ known, proxy: proxies }, ({ proxy }) => ({ known: proxy, proxy })),
    // One that is announced again comes back at once, since its password may have been mended.
    transition('pardon_proxy', { priority: 1 })
      .take('proxy', announcedProxies)
      .take('old', benched, { ...same, early: true })
      .put({ proxy: proxies }, ({ proxy }) => ({ proxy })),
    transition('drop_known_proxy')
      .take('proxy', announcedProxies)
      .read('known', known, same)
      .put({}, () => ({})),
    transition('unbench_proxy')
      .take('proxy', benched)
      .put({ proxy: proxies }, ({ proxy }) => ({ proxy })),
  ];
  return { transitions, initial: [tokens(announcedProxies, listed)], proxies, known, benched };
}

/** A proxy after a request that it is not to blame for. */
export function rested(proxy: ProxySlot, { proxyDelayMs }: Settings) {
  return after(proxy.delayMs ?? proxyDelayMs, proxy.failures > 0 ? { ...proxy, failures: 0 } : proxy);
}

export function blamed(proxy: ProxySlot, { backoffMs }: Settings) {
  const ms = Math.min(MAX_BENCH_MS, backoffMs * 2 ** Math.min(30, proxy.failures));
  return after(ms, { ...proxy, failures: proxy.failures + 1 });
}
