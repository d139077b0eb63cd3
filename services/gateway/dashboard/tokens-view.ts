/** The token browser. It reads when it is asked to, so that rows stay where they are. */
import type { Page } from '../../../libs/admin/client/pages.js';
import type { TokenView } from '../../../libs/partition/requests/requests.js';
import { query, segment } from './api.js';
import { button, code, html, link, table } from './dom.js';
import type { View, Watch } from './watch.js';
import { whyOf } from './why.js';

const PAGE = '50';

export function tokensView(watch: Watch, asked: URLSearchParams): View {
  const places = watch.outline.places.filter(({ external }) => !external);
  const place = places.find(({ name }) => name === asked.get('place')) ?? places[0];
  const select = html(
    'select',
    { name: 'place', 'aria-label': 'Place' },
    ...places.map(({ name }) => html('option', { value: name }, name)),
  );
  select.value = place?.name ?? '';
  const field = (name: string, placeholder: string) =>
    html('input', { name, placeholder, 'aria-label': placeholder, value: asked.get(name) ?? '' });
  const form = html(
    'form',
    {},
    select,
    field('key', 'Key'),
    field('where', 'field=value'),
    field('partition', 'Partition'),
    html('button', {}, 'Show'),
  );
  const results = html('div');

  async function load(cursor?: string): Promise<void> {
    const [key, where, partition] = ['key', 'where', 'partition'].map((name) => asked.get(name));
    try {
      const page = await watch.call<Page>(
        `/places/${segment(select.value)}/tokens${query({ key, where, partition, cursor, limit: PAGE })}`,
      );
      const none = page.next === null ? 'There are no such tokens.' : 'None so far.';
      results.replaceChildren(table(['Value', 'State', 'Partition', ''], page.tokens.map(rowOf), none));
      if (page.missing.length > 0)
        results.prepend(html('p', { class: 'down' }, `The tokens of ${page.missing.join(', ')} are missing.`));
      if (page.next !== null)
        results.append(
          html(
            'p',
            {},
            button('Next page', page.next, () => load(page.next as string)),
          ),
        );
    } catch (error) {
      results.replaceChildren(html('p', { class: 'down' }, (error as Error).message));
    }
  }

  function rowOf({ id, value, state, partition }: TokenView) {
    const answers = html('div');
    const takers = watch.outline.transitions.filter(({ arcs }) =>
      arcs.some((arc) => arc.kind === 'take' && arc.place === place?.name),
    );
    const explain = async () => {
      // The token's key is the transition's only if it comes by the first keyed arc.
      const keyFor = ({ arcs }: (typeof takers)[number]) => {
        const first = arcs.find((arc) => watch.outline.places.find(({ name }) => name === arc.place)?.key);
        return place?.key && first?.place === place.name ? JSON.stringify(value[place.key]) : undefined;
      };
      answers.replaceChildren(...(await Promise.all(takers.map((taker) => whyOf(watch, taker.name, keyFor(taker))))));
    };
    return [
      html('div', { title: id }, code(value, true), answers),
      state,
      partition,
      takers.length > 0 && button('Why is this waiting?', id, explain),
    ];
  }

  const submit = () => {
    const given = [...new FormData(form)].filter(([, text]) => text !== '') as [string, string][];
    const { hash } = link('', { tab: 'Tokens', ...Object.fromEntries(given) });
    if (hash === location.hash) void load();
    else location.hash = hash;
  };
  select.addEventListener('change', submit);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    submit();
  });
  void load();
  return { element: html('div', { class: 'page' }, form, results), refresh() {} };
}
