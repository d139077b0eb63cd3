/** One page for a key or an id: where its tokens are now, why each waits, and what has happened to them. */
import { changed, go, link } from '../address.js';
import { type Fields, inTurns } from '../api.js';
import { button, type Child, type Choice, failure, faint, html, select, show, warning } from '../dom.js';
import { Path } from '../drawing/path.js';
import { moment } from '../format.js';
import type { View, Watch } from '../watch.js';
import { type Finding, findTokens, probesOf, type Sought } from '../widgets/finder.js';
import { HistoryReader } from '../widgets/history-reader.js';
import { keyTypesOf, misfit, readAs, spaceQuestion } from '../widgets/keys.js';
import { pauseList } from '../widgets/pausing.js';
import { type EntryToken, timeline } from '../widgets/timeline.js';
import { shownToken } from '../widgets/token.js';
import { besidePath } from './beside-path.js';

/** Each costs a call for every transition that could take it. The others have a button. */
const EXPLAINED_AT_ONCE = 12;

export function searchView(watch: Watch, asked: URLSearchParams): View {
  const sought = { text: asked.get('q') ?? '', keysOnly: asked.has('keys'), field: asked.get('field') };
  const { text } = sought;
  const isText = (value: unknown) => value != null && value === readAs(text, [typeof value]);
  const matters = ({ key, value }: EntryToken) => {
    if (sought.field !== null) return isText(value?.[sought.field]);
    return isText(key) || (!sought.keysOnly && Object.values(value ?? {}).some(isText));
  };
  const path = new Path(watch.net);
  const reader = new HistoryReader(watch.net, ...historyQueries(watch, sought));
  const pauses = html('div');
  const now = html('div', {}, faint('Reading…'));
  const timelineHeading = html('h2', { tabindex: -1 }, 'Timeline');
  const onRead = () => {
    path.add(reader.entries, matters);
    page.reframe();
  };
  const page = besidePath(
    watch,
    path,
    html(
      'div',
      { class: 'row' },
      html('h2', {}, text),
      scopeChoice(watch, sought),
      button('To the timeline', 'timeline', () => {
        timelineHeading.focus();
        timelineHeading.scrollIntoView();
      }),
      button('Read again', 'all', () => go(changed({}))),
    ),
    spaceQuestion(text, (q) => go(changed({ q }))),
    pauses,
    html('section', { 'aria-label': 'Now' }, html('h2', {}, 'Now'), now),
    html(
      'section',
      { 'aria-label': 'Timeline' },
      timelineHeading,
      timeline(reader, { none: 'The history has nothing of it. Older entries may have expired.', matters, onRead }),
    ),
  );
  showPresent(watch, sought, now, path).then(page.reframe, (error) => show(now, failure(error)));
  return {
    element: page.element,
    refresh() {
      page.refresh();
      show(
        pauses,
        pauseList(watch, ({ key }) => isText(key)),
      );
    },
  };
}

function historyQueries(watch: Watch, sought: Sought): Fields[] {
  const { text, keysOnly, field } = sought;
  if (field !== null) return [{ where: `${field}=${text}` }];
  if (keysOnly) return [{ key: text }];
  // `value` is read as a key is, but 1001 may be a string in one field and a number in another.
  const places = typeof readAs(text, null) === 'string' ? [] : watch.outline.places;
  const fields = places.flatMap((place) => probesOf(place, sought).map(({ field }) => field));
  return [{ value: text }, { firing: text }, ...Array.from(new Set(fields), (name) => ({ where: `${name}=${text}` }))];
}

function scopeChoice({ outline }: Watch, { text, keysOnly, field }: Sought): HTMLElement {
  const names = outline.places.flatMap(({ fields }) => fields?.map(({ name }) => name) ?? []);
  const fields = [...new Set([...names, ...(field === null ? [] : [field])])].sort();
  const choices: Choice[] = [
    ['any', 'in any key or field'],
    ['keys', 'in keys only'],
    ...fields.map((name): Choice => [`.${name}`, `in the field ${name}`]),
  ];
  const choice = select('Where to look', choices, field !== null ? `.${field}` : keysOnly ? 'keys' : 'any');
  choice.addEventListener('change', () => {
    const { value } = choice;
    go({
      tab: 'Search',
      q: text,
      keys: value === 'keys' ? 'true' : null,
      field: value.startsWith('.') ? value.slice(1) : null,
    });
  });
  // Each arrow key changes the choice, and so makes this view anew.
  if (document.activeElement?.ariaLabel === choice.ariaLabel) choice.dataset.focus = '';
  return choice;
}

async function showPresent(watch: Watch, sought: Sought, element: HTMLElement, path: Path): Promise<void> {
  const keyProblem = sought.keysOnly && misfit(sought.text, keyTypesOf(watch.outline.places));
  const { findings, sampled, missing } = await findTokens(watch, sought);
  // A token may match in two fields. An archive numbers its own tokens, so the id alone does not tell them apart.
  const found = new Map(
    findings.flatMap(({ place, tokens }) => tokens.map((token) => [`${place.name} ${token.id}`, { place, token }])),
  );
  const present = [...found.values()].sort((a, b) => Number(a.place.archive) - Number(b.place.archive));
  const shown = present.map(({ place, token }) => shownToken(watch, place, token));
  for (const { place } of present) path.addPresent(place.name);
  const gaps = gapsIn(findings, missing);
  const none = gaps.length > 0 ? 'No token was found in what could be read.' : 'No token has it now.';
  show(
    element,
    keyProblem && warning(keyProblem),
    ...gaps,
    faint(shown.length > 0 ? `Read on ${moment(Date.now())}.` : none),
    html('ul', { class: 'tokens' }, ...shown.map((token) => token.element)),
    sampled.length > 0 && faint(`In ${sampled.join(', ')}, only the fields that the first tokens have were searched.`),
  );
  void inTurns(shown.slice(0, EXPLAINED_AT_ONCE), (token) => token.explain());
}

function gapsIn(findings: readonly Finding[], missing: readonly string[]): Child[] {
  const partial = findings.filter(({ isPartial }) => isPartial);
  const browse = ({ place, field, filter }: Finding, i: number) => [
    i > 0 && ', ',
    link(`${place.name} by ${field}`, { tab: 'Tokens', place: place.name, ...filter }),
  ];
  const failed = Map.groupBy(
    findings.filter(({ error }) => error),
    ({ error }) => error?.message,
  );
  return [
    missing.length > 0 && warning(`The tokens of ${missing.join(', ')} are missing from this list.`),
    partial.length > 0 && warning('There may be more in ', ...partial.flatMap(browse), '.'),
    ...Array.from(failed, ([message, each]) => warning('Could not read ', ...each.flatMap(browse), `. ${message}`)),
  ].filter(Boolean);
}
