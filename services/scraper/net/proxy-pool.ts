/** How proxies join the pool, and come back to it from `benched` after a failure. */
import { transition } from 'petrimesh';
import { announcedProxies, benched, knownProxies, proxies } from './places.js';

// Proxies are announced at every start, and join the pool once.
const sameProxy = { on: { address: 'proxy.address', slot: 'proxy.slot' } } as const;

const enrol = transition('enrol_proxy')
  .take('proxy', announcedProxies)
  .unless(knownProxies, sameProxy)
  .put({ known: knownProxies, proxy: proxies }, ({ proxy }) => ({ known: proxy, proxy }));

/** A benched proxy that is announced again comes back at once, since its password may have been mended. */
const unbenchAnnounced = transition('pardon_proxy', { priority: 1 })
  .take('proxy', announcedProxies)
  .take('old', benched, { ...sameProxy, early: true })
  .put({ proxy: proxies }, ({ proxy }) => ({ proxy }));

const dropKnown = transition('drop_known_proxy')
  .take('proxy', announcedProxies)
  .read('known', knownProxies, sameProxy)
  .put({}, () => ({}));

const unbench = transition('unbench_proxy')
  .take('proxy', benched)
  .put({ proxy: proxies }, ({ proxy }) => ({ proxy }));

export const proxyPool = [enrol, unbenchAnnounced, dropKnown, unbench];
