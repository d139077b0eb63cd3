/** Shows the view that the address names. It asks for the marking once a second, and only while it can be seen. */
import { address, go } from './address.js';
import { accessToken, hasStatus } from './api.js';
import { byId, html, show } from './dom.js';
import { clearHeader, showFailure, showState, showTabs } from './header.js';
import { demandToken, followSession, isSignedOut, readSession } from './session.js';
import { firingView } from './views/firing.js';
import { incidentsView } from './views/incidents.js';
import { netView } from './views/net.js';
import { partitionsView } from './views/partitions.js';
import { partsView } from './views/parts.js';
import { pausesView } from './views/pauses.js';
import { plotsView } from './views/plots.js';
import { putView } from './views/put.js';
import { runningView } from './views/running.js';
import { searchView } from './views/search.js';
import { tokensView } from './views/tokens.js';
import { type View, Watch } from './watch.js';
import { afterActions, clearNotice, isHoldingStill } from './widgets/action.js';

const POLL_MS = 1000;
/** After so long without an answer, the figures no longer pass for the present. */
const OVERDUE_MS = 10_000;

type Opener = (watch: Watch, asked: URLSearchParams) => View;

const TABS = new Map<string, Opener>([
  ['Net', netView],
  ['Tokens', tokensView],
  ['Put', putView],
  ['Incidents', incidentsView],
  ['Running', runningView],
  ['Pauses', pausesView],
  ['Parts', partsView],
  ['Partitions', partitionsView],
  ['Plots', plotsView],
]);
const VIEWS = new Map<string, Opener>([...TABS, ['Search', searchView], ['Firing', firingView]]);

const main = document.querySelector('main') as HTMLElement;
const nets = byId('nets') as HTMLSelectElement;
const search = byId('search').querySelector('input') as HTMLInputElement;
let watch: Watch | undefined;
let shown: { readonly outline: unknown; readonly view: View } | undefined;
let wake = () => {};
let isWanted = false;
/** From a failure until the marking has been read again. */
let isStale = false;

async function follow(): Promise<Watch> {
  if (watch && watch.net === address().get('net')) return watch;
  forgetNet();
  const names = (await readSession()).nets;
  const asked = address();
  const name = asked.get('net') ?? names[0];
  if (name === undefined) throw new Error('No net is deployed. Start a worker.');
  show(nets, ...names.map((each) => html('option', { value: each }, each)));
  nets.value = name;
  nets.hidden = false;
  if (!names.includes(name)) throw new Error(`This gateway has no net '${name}'. Choose one above.`);
  byId('search').hidden = false;
  asked.set('net', name);
  history.replaceState(null, '', `#${asked}`);
  return new Watch(name);
}

function forgetNet(): void {
  watch = undefined;
  shown = undefined;
  main.replaceChildren();
  byId('search').hidden = true;
}

async function render(current: Watch): Promise<void> {
  await current.openSubnets(address().getAll('open'));
  const asked = address();
  if (current !== watch || current.net !== asked.get('net')) return;
  // Addresses of the Mend tab, which had the incidents, are still about.
  const tab = asked.get('tab')?.replace(/^Mend$/, 'Incidents') ?? 'Net';
  showTabs([...TABS.keys()], VIEWS.has(tab) ? tab : 'Net');
  if (!isStale) showState(current);
  const before = shown;
  if (shown?.outline !== current.outline) {
    const hadFocus = main.contains(document.activeElement);
    shown = { outline: current.outline, view: (VIEWS.get(tab) ?? netView)(current, asked) };
    main.replaceChildren(shown.view.element);
    main.scrollTop = 0;
    if (tab === 'Search') search.value = asked.get('q') ?? '';
    // Otherwise the keyboard would start again from the top of the page.
    if (hadFocus) (main.querySelector<HTMLElement>('[data-focus]') ?? main).focus();
  }
  if (shown !== before || !isHoldingStill()) await shown.view.refresh();
  main.classList.toggle('stale', isStale);
}

function fail(error: Error): void {
  if (isSignedOut()) return;
  if (hasStatus(error, 401)) demandToken();
  else {
    isStale = true;
    showFailure(error, watch?.readAt);
    main.classList.add('stale');
  }
}

function pollSoon(): void {
  isWanted = true;
  wake();
}

nets.addEventListener('change', () => go({ net: nets.value, open: null }));
byId('search').addEventListener('submit', (event) => {
  event.preventDefault();
  go({ tab: 'Search', q: search.value });
});
addEventListener('hashchange', () => {
  clearNotice();
  shown = undefined;
  if (watch?.marking && watch.net === address().get('net')) render(watch).catch(fail);
  else pollSoon();
});
followSession(() => {
  forgetNet();
  clearHeader();
  clearNotice();
  nets.hidden = true;
  pollSoon();
});
afterActions(pollSoon);

for (;;) {
  const token = accessToken.get();
  const overdue = setTimeout(() => fail(new Error('The gateway is slow to answer.')), OVERDUE_MS);
  isWanted = false;
  try {
    if (!document.hidden && !isSignedOut()) {
      const current = await follow();
      watch = current;
      await current.poll();
      isStale = false;
      await render(current);
    }
  } catch (error) {
    // A refusal of the token before says nothing of the one that the operator has given since.
    if (token === accessToken.get()) fail(error as Error);
  }
  clearTimeout(overdue);
  await new Promise<void>((resolve) => {
    wake = resolve;
    setTimeout(resolve, isWanted ? 0 : POLL_MS);
  });
}
