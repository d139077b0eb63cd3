import { transition } from 'petrimesh';
import { announcedProxies, benched, knownProxies, proxies } from './places.js';

// Proxies are announced at every start, and join the pool once.
const sameProxy = { on: { address: 'proxy.address', slot: 'proxy.slot' } } as const;

const enrol = transition('enrol_proxy')
  .take('proxy', announcedProxies)
  .unless(knownProxies, sameProxy)
  .put({ known: knownProxies, proxy: proxies }, ({ proxy }) => ({ known: proxy, proxy }));

/** Whoever announces it again may have mended its password. */
const pardon = transition('pardon_proxy', { priority: 1 })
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

export const proxyPool = [enrol, pardon, dropKnown, unbench];
