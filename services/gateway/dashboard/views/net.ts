/** The drawing, and beside it the whole net in figures, or what has been chosen. */
import type { Measured } from '../../../../libs/partition/requests/requests.js';
import { go, link } from '../address.js';
import { faint, form, html, show, textInput, warning } from '../dom.js';
import { Drawing } from '../drawing/drawing.js';
import type { View, Watch } from '../watch.js';
import { roleNote } from '../widgets/action.js';
import { keyTypesOf, settleKey } from '../widgets/keys.js';
import { keyedPlacesOf, pauseButtons, pauseList } from '../widgets/pausing.js';
import { whyOf } from '../widgets/why.js';
import { aboutPlace, aboutTransition, overview } from './net-figures.js';

/** Kept, so that choosing something does not undo the operator's zoom. */
const drawings = new WeakMap<object, Drawing>();

export function netView(watch: Watch, asked: URLSearchParams): View {
  const drawing = drawings.get(watch.outline) ?? new Drawing(watch);
  drawings.set(watch.outline, drawing);
  const transition = watch.outline.transitions.find(({ name }) => name === asked.get('transition'));
  const place = transition ? undefined : watch.place(asked.get('place'));
  const focus = { place: place?.name, transition: transition?.name };
  const name = transition?.name ?? place?.name;
  const unknown = name === undefined && (asked.get('transition') ?? asked.get('place'));
  const pauses = html('div');
  const figures = html('div');
  const side = html(
    'aside',
    {},
    unknown && warning(`This net has no place or transition '${unknown}'.`),
    name !== undefined &&
      html('h2', { tabindex: -1, 'data-focus': '' }, name, ' ', link('✕', {}, { 'aria-label': 'The whole net' })),
    transition && toolsFor(watch, transition, asked),
    pauses,
    figures,
  );
  let isFramed = false;
  return {
    element: html('div', { class: 'split' }, drawing.element, side),
    async refresh() {
      if (!isFramed) drawing.zoomTo(focus);
      isFramed = true;
      drawing.refresh(focus);
      if (name === undefined) return show(figures, ...overview(watch));
      if (transition)
        show(
          pauses,
          pauseList(watch, (pause) => (pause.transition ?? name) === name && (transition.keyed || pause.key === null)),
        );
      const { partitions } = await watch.call<{ partitions: Measured[] }>('/measures');
      show(figures, ...(transition ? aboutTransition : aboutPlace)(watch, name, partitions));
    },
  };
}

function toolsFor(watch: Watch, { name, keyed }: Watch['outline']['transitions'][number], asked: URLSearchParams) {
  const input = textInput('Key', keyed ? asked.get('key') : null, 'Any key');
  const questions = html('div', { 'aria-live': 'polite' });
  const answer = html('div', { 'aria-live': 'polite' });
  const ask = () => {
    if (settleKey(input, keyTypesOf(keyedPlacesOf(watch, name)), questions, ask))
      go({ transition: name, key: input.value || null, why: 'true' });
  };
  if (asked.has('why')) {
    answer.append(faint('Asking…'));
    void whyOf(watch, { transition: name, key: input.value || null }).then((why) => answer.replaceChildren(why));
  }
  // An answer about one key must not stand beside another.
  input.addEventListener('input', () => {
    answer.replaceChildren();
    questions.replaceChildren();
  });
  return html(
    'div',
    {},
    form(ask, keyed && input, html('button', {}, 'Why is this waiting?')),
    html('div', { class: 'row' }, ...pauseButtons(watch, () => name, input, questions)),
    roleNote('pause or resume'),
    questions,
    answer,
  );
}
