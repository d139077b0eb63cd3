/** Every count and rate, since the page was opened. */
import { link } from '../address.js';
import { faint, html, show, warning } from '../dom.js';
import { figure } from '../format.js';
import type { Series, View, Watch } from '../watch.js';
import { plot } from '../widgets/plot.js';

export function plotsView(watch: Watch): View {
  const element = html('div', { class: 'page' });
  const cards = (kind: string, all: readonly (readonly [string, Series])[]) => {
    const card = ([name, series]: readonly [string, Series]) =>
      html('div', { class: 'card' }, link(name, { [kind]: name }), ` ${figure(series.at(-1)?.[1])}`, plot(series));
    return html(
      'div',
      { class: 'cards wide' },
      ...all.filter(([, series]) => series.some(([, value]) => value > 0)).map(card),
    );
  };
  const { places, transitions } = watch.outline;
  const refresh = () =>
    show(
      element,
      html('h2', {}, 'Tokens'),
      watch.marking.missing.length > 0 &&
        warning(
          `No counts are plotted while ${watch.marking.missing.join(', ')} is down, and the rates are of the others.`,
        ),
      cards(
        'place',
        places.map(({ name }) => [name, watch.counts(name)]),
      ),
      html('h2', {}, 'Firings a second'),
      cards(
        'transition',
        transitions.map(({ name }) => [name, watch.rates(name)]),
      ),
      faint('Since this page was opened, for up to 15 minutes. What has stayed at zero is left out.'),
    );
  return { element, refresh };
}
