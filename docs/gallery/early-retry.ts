import { after, apart, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const pages = place('pages', z.object({ host: z.string(), path: z.string() }), { key: 'host' });
const turns = place('turns', z.object({ host: z.string() }), { key: 'host' });

const get = transition('get')
  .take('page', pages)
  .take('turn', turns)
  .effect(async ({ page }) => (await fetch(`https://${page.host}${page.path}`)).status)
  .branch({ ok: { turn: turns }, retry: { page: pages, turn: turns } }, ({ page, turn }, { result, to }) => {
    if (result.ok) return to.ok({ turn: after('1s', turn) });
    return to.retry({ page: after('1s', page), turn });
  });

export const twoPages = scenario({}, () => ({
  net: net('polite', { transitions: [get] }),
  marking: [
    tokens(
      pages,
      ['/a', '/b'].map((path) => ({ host: 'site.test', path })),
    ),
    tokens(turns, [{ host: 'site.test' }]),
  ],
  mocks: [
    mock(get, () => [
      { value: 200, takes: '200ms' },
      { error: 'reset', takes: '200ms' },
    ]),
  ],
  promises: { 'requests are a second apart': apart(get, '1s', { by: ({ page }) => page.host }) },
  done: (m) => m.all(pages).length === 0,
}));
