/** The page's address says what it shows. It asks for the marking once a second, and only while it can be seen. */
import { askForToken, call } from './api.js';
import { figure, html, link, show } from './dom.js';
import { mendView } from './mend-view.js';
import { netView } from './net-view.js';
import { partitionsView } from './partitions-view.js';
import { plotsView } from './plots.js';
import { tokensView } from './tokens-view.js';
import { type View, Watch } from './watch.js';

const POLL_MS = 1000;

const TABS = new Map<string, (watch: Watch, asked: URLSearchParams) => View>([
  ['Net', (watch, asked) => netView(watch, { place: asked.get('place'), transition: asked.get('transition') })],
  ['Partitions', (watch, asked) => partitionsView(watch, asked.get('partition'))],
  ['Tokens', tokensView],
  ['Plots', plotsView],
  ['Mend', mendView],
]);

const byId = (id: string) => document.getElementById(id) as HTMLElement;
const main = document.querySelector('main') as HTMLElement;
const nets = byId('nets') as HTMLSelectElement;
let watch: Watch | undefined;
let shown: { readonly hash: string; readonly outline: unknown; readonly view: View } | undefined;
let wake = () => {};

async function follow(asked: URLSearchParams): Promise<Watch> {
  if (watch && watch.net === asked.get('net')) return watch;
  const names = (await call<{ nets: string[] }>('')).nets;
  const name = names.find((each) => each === asked.get('net')) ?? names[0];
  if (name === undefined) throw new Error('No net is deployed. Start a worker.');
  show(nets, ...names.map((each) => html('option', { value: each }, each)));
  nets.value = name;
  asked.set('net', name);
  history.replaceState(null, '', `#${asked}`);
  return new Watch(name);
}

async function render(current: Watch): Promise<void> {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [tab, open] = [...TABS].find(([name]) => name === (asked.get('tab') ?? 'Net')) ?? ['Plots', plotsView];
  const { status, incidents, running, missing, moving } = current.marking;
  show(byId('tabs'), ...[...TABS.keys()].map((name) => link(name, { tab: name }, { 'aria-current': name === tab })));
  show(
    byId('summary'),
    html('span', { class: status }, status),
    ` · ${figure(current.rate())} firings/s · ${figure(running)} running${moving ? ' · keys are moving' : ''} · `,
    link(
      `${figure(incidents)} incident${incidents === 1 ? '' : 's'}`,
      { tab: 'Mend' },
      { class: incidents > 0 ? 'stuck' : 'faint' },
    ),
  );
  showAlert(
    missing.length > 0
      ? `Down: ${missing.join(', ')}. Their tokens and firings are in no count. Start their workers, or remove them: nothing is lost either way.`
      : '',
  );
  if (shown?.hash !== location.hash || shown.outline !== current.outline) {
    shown = { hash: location.hash, outline: current.outline, view: open(current, asked) };
    main.replaceChildren(shown.view.element);
  }
  await shown.view.refresh();
}

function showAlert(text: string, stale = false): void {
  byId('alert').textContent = text;
  byId('alert').hidden = text === '';
  main.classList.toggle('stale', stale);
}

const fail = (error: Error) => showAlert(error.message, true);

nets.addEventListener('change', () => {
  location.hash = `#${new URLSearchParams({ net: nets.value })}`;
});
addEventListener('hashchange', () => {
  byId('notice').hidden = true;
  if (watch?.marking && watch.net === new URLSearchParams(location.hash.slice(1)).get('net')) render(watch).catch(fail);
  else wake();
});
askForToken(() => wake());

for (;;) {
  try {
    if (!document.hidden) {
      watch = await follow(new URLSearchParams(location.hash.slice(1)));
      await watch.poll();
      await render(watch);
    }
  } catch (error) {
    fail(error as Error);
  }
  await new Promise<void>((resolve) => {
    wake = resolve;
    setTimeout(resolve, POLL_MS);
  });
}
