/** What is paused, and a form to pause the net, a transition, a key, or a transition for a key. */
import { choicesOf, html, select, show, textInput } from '../dom.js';
import type { View, Watch } from '../watch.js';
import { roleNote } from '../widgets/action.js';
import { pauseButtons, pauseList } from '../widgets/pausing.js';

export function pausesView(watch: Watch): View {
  const transition = select('Transition', [['', 'Every transition'], ...choicesOf(watch.outline.transitions)]);
  const key = textInput('Key', null, 'Every key');
  const questions = html('div', { 'aria-live': 'polite' });
  const list = html('div');
  const buttons = pauseButtons(watch, () => transition.value || null, key, questions);
  return {
    element: html(
      'div',
      { class: 'page' },
      html('h2', {}, 'Pauses'),
      html('div', { class: 'row' }, transition, key, ...buttons),
      roleNote('pause or resume'),
      questions,
      list,
    ),
    refresh: () =>
      show(
        list,
        pauseList(watch, () => true, 'Nothing is paused.'),
      ),
  };
}
