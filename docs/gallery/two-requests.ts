import { mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Link = z.object({ domain: z.string(), path: z.string() });
const links = place('links', Link, { key: 'domain' });
const targets = place('targets', Link, { key: 'domain' });
const turns = place('turns', z.object({ domain: z.string() }), { key: 'domain' });

// A domain gets its turn token when its first link is found.
const admit = transition('admit')
  .take('link', links)
  .put({ target: targets, turn: turns }, ({ link }) => ({ target: link, turn: { domain: link.domain } }));

const fetchPage = transition('fetch')
  .take('target', targets)
  .take('turn', turns)
  .effect(async ({ target }) => (await fetch(`https://${target.domain}${target.path}`)).status)
  .put({ turn: turns }, ({ turn }) => ({ turn }));

const pages = ['/a', '/b'].map((path) => ({ domain: 'site.test', path }));

export const twoPages = scenario({}, () => ({
  net: net('crawler', { transitions: [admit, fetchPage], inputs: [links] }),
  marking: [tokens(links, pages)],
  mocks: [mock(fetchPage, () => [{ value: 200 }])],
  invariants: { 'one request to a domain at a time': (m) => m.running(fetchPage).length <= 1 },
  done: (m) => m.all(targets).length === 0,
}));
