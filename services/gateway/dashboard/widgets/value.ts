/** A token's value. A long one is folded, and can be opened and copied whole. */
import { about, button, html } from '../dom.js';
import { did, doubt, notify } from './action.js';

const SHORT = 160;

export function code(value: unknown): HTMLElement {
  const text = JSON.stringify(value) ?? '';
  if (text.length <= SHORT) return html('code', {}, text);
  const folded = html('details', {}, html('summary', {}, html('code', {}, `${text.slice(0, SHORT)}…`)));
  // Only on demand, since a list of large tokens is rebuilt every second.
  const unfold = () => {
    const whole = html('pre', { tabindex: 0 }, JSON.stringify(value, null, 2));
    folded.append(
      button('Copy', 'whole', () => copy(whole)),
      whole,
    );
  };
  folded.addEventListener('toggle', unfold, { once: true });
  return about(text, folded);
}

async function copy(whole: HTMLElement): Promise<void> {
  try {
    await navigator.clipboard.writeText(whole.textContent ?? '');
    notify(did('Copied the whole value.'));
  } catch {
    // Browsers give the clipboard only to pages from HTTPS or localhost.
    getSelection()?.selectAllChildren(whole);
    notify(doubt('The browser lets this page copy nothing. The whole value is selected, for you to copy.'));
  }
}
