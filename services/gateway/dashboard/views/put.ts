/** Puts a token to an input, from a form that is made from its colour. */
import { go } from '../address.js';
import { segment } from '../api.js';
import { choicesOf, faint, form, html, select, warning } from '../dom.js';
import type { Place, View, Watch } from '../watch.js';
import { actionButton, did, roleNote } from '../widgets/action.js';
import { fieldsEditor, jsonEditor, type Schema } from '../widgets/colour-form.js';
import { keyLink } from '../widgets/keys.js';

export function putView(watch: Watch, asked: URLSearchParams): View {
  const inputs = watch.outline.places.filter(({ input }) => input);
  const name = asked.get('place') ?? inputs[0]?.name;
  const place = inputs.find((each) => each.name === name);
  const choice = select('Input', choicesOf(inputs), name);
  choice.addEventListener('change', () => go({ tab: 'Put', place: choice.value }));
  // Each arrow key changes the place, and so makes this view anew.
  if (document.activeElement?.ariaLabel === choice.ariaLabel) choice.dataset.focus = '';
  if (!place) choice.value = '';
  const element = html(
    'div',
    { class: 'page narrow' },
    html('div', { class: 'row' }, html('h2', {}, 'Put a token'), inputs.length > 0 && choice),
    name === undefined
      ? faint('This net has no inputs.')
      : place
        ? formFor(watch, place)
        : warning(`This net has no input '${name}'.`),
  );
  return { element, refresh() {} };
}

function formFor(watch: Watch, place: Place): HTMLElement {
  const json = jsonEditor();
  const fields = place.schema ? fieldsEditor(place.schema as Schema) : undefined;
  const asJson = html('input', { type: 'checkbox' });
  const editor = () => (fields && !asJson.checked ? fields : json);
  const holder = html('div', {}, editor().element);
  asJson.addEventListener('change', () => holder.replaceChildren(editor().element));
  const keyIn = (token: string): unknown => (place.key === null ? undefined : JSON.parse(token)?.[place.key]);
  const put = actionButton({
    label: 'Put',
    subject: place.name,
    role: 'write',
    submits: true,
    isReady() {
      if (editor().read() !== undefined) return true;
      holder.querySelector<HTMLElement>('[aria-invalid]')?.focus();
      return false;
    },
    question() {
      const key = keyIn(editor().read() as string);
      return (
        typeof key === 'string' &&
        key !== key.trim() &&
        `The key ${JSON.stringify(key)} begins or ends with a space. Put it so?`
      );
    },
    async run() {
      const token = editor().read() as string;
      await watch.call(`/places/${segment(place.name)}/tokens`, 'POST', `{"tokens":[${token}]}`);
      const key = keyIn(token);
      return did(`Put one token to ${place.name}.`, ...(key === undefined ? [] : [' Follow its key: ', keyLink(key)]));
    },
  });
  const whole = form(
    () => {},
    holder,
    html('div', { class: 'row' }, put, fields && html('label', {}, asJson, ' Write it as JSON')),
    roleNote('put', 'write'),
  );
  whole.className = 'column';
  return whole;
}
