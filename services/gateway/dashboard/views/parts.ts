/** Each part's limit and use, for its fullest keys. */
import type { PartsView } from '../../../../libs/admin/client/parts.js';
import { type Child, faint, html, show, table, warning } from '../dom.js';
import { counted, figure } from '../format.js';
import type { View, Watch } from '../watch.js';
import { keyLink } from '../widgets/keys.js';
import { code } from '../widgets/value.js';

type Part = PartsView['parts'][number];

export function partsView(watch: Watch): View {
  const element = html('div', { class: 'page' }, faint('Reading…'));
  async function refresh(): Promise<void> {
    const { parts, missing } = await watch.call<PartsView>('/parts');
    show(
      element,
      missing.length > 0 && warning(`The keys of ${missing.join(', ')} are missing from these lists.`),
      parts.length === 0 && faint('This net uses no parts that keep a state, such as a rate limit or a budget.'),
      ...parts.map((part) => sectionOf(watch, part, missing)),
    );
  }
  return { element, refresh };
}

function sectionOf(watch: Watch, { name, keyed, count, keys }: Part, missing: readonly string[]): HTMLElement {
  const shown = count > keys.length ? `, of which these are the ${keys.length} fullest` : '';
  const inUse = ` · ${missing.length > 0 ? '≥ ' : ''}${counted(count, 'key')} in use${shown}`;
  return html(
    'section',
    { class: 'part' },
    html('h2', {}, name, keyed && html('span', { class: 'faint' }, inUse)),
    table(
      ['Key', 'Use of its limit', 'Lets more start', 'State'],
      keys.map((each) => [
        keyed ? keyLink(each.key) : 'the whole net',
        useOf(each),
        each.open ? 'yes' : html('span', { class: 'down' }, 'no'),
        code(each.state),
      ]),
      watch.unlessMissing('Nothing uses it at present.', missing),
    ),
  );
}

function useOf({ used, limit }: Part['keys'][number]): Child {
  if (used === null || limit === null) return html('span', { class: 'faint' }, 'not a limit');
  const meter = html('meter', {
    value: used,
    max: limit,
    low: 0.7 * limit,
    high: 0.9 * limit,
    optimum: 0,
    'aria-hidden': true,
  });
  return html('span', {}, meter, ` ${figure(used)} of ${figure(limit)}`);
}
