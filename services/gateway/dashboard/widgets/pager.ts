/** Links to a list's other pages. The cursor is in the address, so that a page can be shared. */
import { address, changed, hashOf, link } from '../address.js';
import { type Child, html } from '../dom.js';

/** By a page's address: the cursor of the page before it, which is null for the first. */
const previous = new Map<string, string | null>();

export function pager(next: string | null): Child {
  const cursor = address().get('cursor');
  if (cursor === null && next === null) return undefined;
  const pageAt = (at: string | null) => changed({ cursor: at });
  if (next !== null) previous.set(hashOf(pageAt(next)), cursor);
  const before = previous.get(hashOf(pageAt(cursor)));
  return html(
    'nav',
    { class: 'row', 'aria-label': 'Pages' },
    cursor !== null && link('First page', pageAt(null)),
    before !== undefined && link('Previous page', pageAt(before)),
    next !== null && link('Next page', pageAt(next)),
  );
}
