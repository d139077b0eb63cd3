/** The token browser. It reads when it is asked to, so that rows stay where they are. */
import type { Page } from '../../../../libs/admin/client/pages.js';
import { changed, go } from '../address.js';
import { query, segment } from '../api.js';
import { type Child, choicesOf, failure, faint, form, html, select, show, textInput, warning } from '../dom.js';
import { counted, moment } from '../format.js';
import type { Place, View, Watch } from '../watch.js';
import { misfit, spaceQuestion } from '../widgets/keys.js';
import { pager } from '../widgets/pager.js';
import { shownToken } from '../widgets/token.js';

const PER_PAGE = '50';

export function tokensView(watch: Watch, asked: URLSearchParams): View {
  const places = watch.outline.places.filter(({ external }) => !external);
  const name = asked.get('place') ?? places[0]?.name ?? '';
  const place = places.find((each) => each.name === name);
  const choice = select('Place', choicesOf(places), name);
  const key = textInput('Key', asked.get('key'), place?.key ? `Key (${place.key})` : 'A pool has no key');
  const where = textInput('field=value', asked.get('where'));
  const partition = textInput('Partition', asked.get('partition'));
  key.disabled = !place?.key;
  const submit = () =>
    go({
      tab: 'Tokens',
      place: choice.value,
      key: (watch.place(choice.value)?.key && key.value) || null,
      where: where.value || null,
      partition: partition.value || null,
    });
  choice.addEventListener('change', submit);
  // Each arrow key changes the place, and so makes this view anew.
  if (document.activeElement?.ariaLabel === choice.ariaLabel) choice.dataset.focus = '';
  const results = html('div', {}, place ? faint('Reading…') : warning(`This net has no place '${name}'.`));
  if (place) void list(watch, place, asked).then((parts) => show(results, ...parts));
  const filters = form(submit, choice, key, where, partition, html('button', {}, 'Show'));
  return { element: html('div', { class: 'page' }, filters, results), refresh() {} };
}

async function list(watch: Watch, place: Place, asked: URLSearchParams): Promise<Child[]> {
  const [key, where, partition, cursor] = ['key', 'where', 'partition', 'cursor'].map((name) => asked.get(name));
  const problem = key != null && misfit(key, place.keyTypes);
  if (problem) return [warning(problem)];
  const [, field, value] = /^([^=]+)=(.*)$/s.exec(where ?? '') ?? [];
  const fields = place.fields?.map(({ name }) => name);
  const doubts = [
    key && spaceQuestion(key, (key) => go(changed({ key, cursor: null }))),
    value && spaceQuestion(value, (value) => go(changed({ where: `${field}=${value}`, cursor: null }))),
    field &&
      fields?.includes(field) === false &&
      warning(`The colour of ${place.name} has no field '${field}'. It has ${fields.join(', ')}.`),
  ];
  try {
    const { tokens, next, missing } = await watch.call<Page>(
      `/places/${segment(place.name)}/tokens${query({ key, where, partition, cursor, limit: PER_PAGE })}`,
    );
    const none =
      next === null
        ? watch.unlessMissing('There are no such tokens.', missing)
        : 'None so far. There are more to look through.';
    return [
      ...doubts,
      missing.length > 0 && warning(`The tokens of ${missing.join(', ')} are missing from this list.`),
      faint(
        tokens.length > 0 ? `${counted(tokens.length, 'token')} on this page, read on ${moment(Date.now())}.` : none,
      ),
      html('ul', { class: 'tokens' }, ...tokens.map((token) => shownToken(watch, place, token).element)),
      pager(next),
    ];
  } catch (error) {
    return [...doubts, failure(error), pager(null)];
  }
}
