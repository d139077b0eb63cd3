/** A token that is in a place now, with the ways to its past and to why it waits. */
import type { TokenView } from '../../../../libs/partition/requests/requests.js';
import { link } from '../address.js';
import { button, faint, html } from '../dom.js';
import type { Place, Watch } from '../watch.js';
import { keyLink } from './keys.js';
import { code } from './value.js';
import { whyWaits } from './why.js';

export interface ShownToken {
  readonly element: HTMLElement;
  explain(): Promise<void>;
}

export function shownToken(watch: Watch, place: Place, token: TokenView): ShownToken {
  const { id, value, state, partition, madeBy } = token;
  const answers = html('div', { 'aria-live': 'polite' });
  const explain = async () => {
    if (state === 'archived') return;
    answers.replaceChildren(faint('Asking…'));
    answers.replaceChildren(...(await whyWaits(watch, place, token)));
  };
  const facts = html(
    'div',
    { class: 'row' },
    html('b', {}, link(place.name, { place: place.name })),
    place.key !== null && keyLink(value[place.key]),
    html('span', { class: `badge ${state}` }, state),
    html('span', { class: 'faint', title: `Token ${id}` }, `on ${partition}`),
    madeBy && link('What made it', { tab: 'Firing', id: madeBy }),
    state !== 'archived' && button('Why is this waiting?', id, explain),
  );
  return { element: html('li', { class: 'token' }, facts, code(value), answers), explain };
}
