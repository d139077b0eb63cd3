/** A live list of incidents or of running firings: filtered, a page at a time, or only the one that the address names. */
import { go, link } from '../address.js';
import { type Fields, hasStatus, query } from '../api.js';
import { type Child, choicesOf, failure, faint, form, html, select, show, table, textInput, warning } from '../dom.js';
import type { View, Watch } from '../watch.js';
import { pager } from './pager.js';

const PER_PAGE = '25';
const LARGEST_PAGE = '1000';
const MAX_PAGES_SEARCHED = 10;

export interface Filter {
  readonly transition: string | null;
  readonly contains: string | null;
}

export interface WorkList<Item> {
  readonly tab: string;
  /** The route, and the field of its answer. */
  readonly route: 'incidents' | 'firings';
  readonly headings: readonly string[];
  /** What it says in place of the one that was asked for. */
  readonly gone: string;
  title(): string;
  rowOf(item: Item): Child[];
  tools(filter: Filter, shown: readonly Item[]): Child;
}

interface Found<Item> {
  readonly items: readonly Item[];
  readonly next: string | null;
  readonly missing: readonly string[];
}

export function workList<Item extends { readonly id: string }>(
  watch: Watch,
  asked: URLSearchParams,
  list: WorkList<Item>,
): View {
  const { tab, route } = list;
  const only = asked.get('id');
  const filter = { transition: asked.get('transition'), contains: asked.get('contains') };
  const transition = select(
    'Transition',
    [['', 'Every transition'], ...choicesOf(watch.outline.transitions)],
    filter.transition,
  );
  const contains = textInput('Text to look for', filter.contains);
  const apply = () => go({ tab, transition: transition.value || null, contains: contains.value || null });
  const title = html('h2');
  const results = html('div', {}, faint('Reading…'));

  async function read(fields: Fields): Promise<Found<Item>> {
    const page = await watch.call<Found<Item> & Record<typeof route, Item[]>>(
      `/${route}${query({ ...filter, ...fields })}`,
    );
    return { items: page[route], next: page.next, missing: page.missing };
  }

  async function find(id: string): Promise<Found<Item>> {
    let cursor: string | null = null;
    for (let pages = 1; ; pages++) {
      const { items, next, missing }: Found<Item> = await read({ limit: LARGEST_PAGE, cursor });
      const found = items.filter((item) => item.id === id);
      if (found.length > 0) return { items: found, next: null, missing: [] };
      if (next === null || pages === MAX_PAGES_SEARCHED) return { items: [], next, missing };
      cursor = next;
    }
  }

  function noneOf({ next, missing }: Found<Item>): string {
    if (next !== null) return 'None among those that were looked at. There are more.';
    if (only !== null) return watch.unlessMissing(list.gone, missing);
    if (asked.has('cursor')) return watch.unlessMissing('No more are left on this page.', missing);
    return watch.unlessMissing(filter.transition || filter.contains ? 'None matches.' : 'There are none.', missing);
  }

  async function refresh(): Promise<void> {
    show(title, list.title());
    try {
      const found = await (only === null ? read({ limit: PER_PAGE, cursor: asked.get('cursor') }) : find(only));
      const { items, next, missing } = found;
      // Each piece has a box of its own, so that one that comes or goes does not make the table anew.
      const pieces = [
        only === null ? list.tools(filter, items) : faint(`Only ${only} is shown. `, link('Show all', { tab })),
        missing.length > 0 && warning(`Those of ${missing.join(', ')} are missing from this list.`),
        table(
          list.headings,
          items.map(list.rowOf),
          noneOf(found),
          items.map(({ id }) => id),
        ),
        only === null && pager(next),
      ];
      show(results, ...pieces.map((piece) => html('div', {}, piece)));
    } catch (error) {
      // The address is at fault, and not the gateway.
      if (!hasStatus(error, 400, 404, 422)) throw error;
      show(results, failure(error), link('Show all', { tab }));
    }
  }

  const filters = form(apply, transition, contains, html('button', {}, 'Filter'));
  return { element: html('div', { class: 'page' }, title, filters, results), refresh };
}
