/** The part of the page's address after `#` says all that it shows, so that any view can be shared. */
import { type Fields, parameters } from './api.js';
import { type Attributes, type Child, html } from './dom.js';

export const address = () => new URLSearchParams(location.hash.slice(1));

/** Another view of the same net, with the same subnets open. */
export function hashOf(view: Fields): string {
  const now = address();
  return `#${parameters({ net: now.get('net'), open: now.getAll('open'), ...view })}`;
}

/** The present view, with some changes. */
export const changed = (changes: Fields): Fields => ({
  ...Object.fromEntries(address()),
  open: address().getAll('open'),
  ...changes,
});

/** Going to where the page is already reads that view again. */
export function go(view: Fields): void {
  const hash = hashOf(view);
  if (hash === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = hash;
}

export function link(label: Child, view: Fields, attributes: Attributes = {}): HTMLAnchorElement {
  return html('a', { href: hashOf(view), ...attributes }, label);
}
